// This module is the quota workflow. It is the parent of every clone, so one place has the count.
import {
  allHandlersFinished,
  condition,
  continueAsNew,
  getExternalWorkflowHandle,
  isCancellation,
  proxyActivities,
  setCurrentDetails,
  startChild,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { QuotaActivities } from '../../activities/clones/quota.js';
import type { Command } from '../../domain/clones/quota-commands.js';
import { CLONE } from '../../domain/clones/quota-protocol.js';
import { type Clone, emptyQuota, type QuotaTurn } from '../../domain/clones/quota-state.js';
import { nextSweepInMs } from '../../domain/clones/quota-teardown.js';
import { decide, scopesNamedBy } from '../../domain/clones/quota.js';
import { clone } from './clone.js';
import { cloneCard, cloneSummary, quotaPage } from './pages.js';
import { type QuotaInbox, listen } from './quota-inbox.js';

// Retried for ever: the quota does nothing that it could not write down.
const { loadQuota, surveyQuota, commitQuota } = proxyActivities<QuotaActivities>({
  startToCloseTimeout: '20s',
  retry: { initialInterval: '200ms', maximumInterval: '10s' },
});

const MAX_BATCH = 100;
const REPLIES_CARRIED_OVER = 100;

export interface QuotaCarryOver extends Pick<QuotaInbox, 'state' | 'answered'> {
  commands: Command[];
}

const newId: QuotaTurn['newId'] = (prefix) => `${prefix}-${uuid4().slice(0, 8)}`;

/** A clone that cannot be started or reached has gone, and the next survey frees its slot. */
function unlessGone(error: unknown): void {
  if (isCancellation(error)) throw error;
}

async function startClone(shared: QuotaInbox, { id, scope, role, trigger }: Clone): Promise<void> {
  const child = await startChild(clone, {
    workflowId: id,
    args: [{ scope, role, opening: trigger === 'manual' }],
    // The clone's activities take its rights from here, and not from what it tells them.
    memo: { scope, role },
    // Continue-as-new counts as closing, and would otherwise terminate every clone.
    parentClosePolicy: 'ABANDON',
    staticSummary: cloneSummary({ scope, role }),
    staticDetails: cloneCard({ id, scope, role, trigger }),
  });
  const sweepNow = (): void => void shared.inbox.push({ command: { request: 'list' } });
  child.result().then(sweepNow, sweepNow);
}

/** Turns never overlap, which is all that keeps the count right: look, decide, write it down, act, answer. */
async function takeTurn(shared: QuotaInbox): Promise<void> {
  const letters = shared.inbox.splice(0, MAX_BATCH);
  const commands = letters.map((letter) => letter.command);
  const facts = await surveyQuota(scopesNamedBy(commands), shared.state.clones);
  const { state, audit, spawned, news, replies } = decide(shared.state, facts, commands, newId);

  if (audit.length > 0 || JSON.stringify(state) !== JSON.stringify(shared.state)) await commitQuota(state, audit);
  await Promise.all(spawned.map((born) => startClone(shared, born).catch(unlessGone)));
  await Promise.all(
    [...news].map(([id, item]) => getExternalWorkflowHandle(id).signal(CLONE.news, item).catch(unlessGone)),
  );

  shared.state = state;
  shared.sweepInMs = nextSweepInMs(state, facts.policy, facts.now);
  setCurrentDetails(quotaPage(state, facts.policy, audit));
  replies.forEach((reply, index) => letters[index]?.answer?.(reply));
}

/** Counts the clones, starts and reaps them, and passes each the events of its scope. It never ends. */
export async function quota(carried?: QuotaCarryOver): Promise<never> {
  const { state = emptyQuota(), answered = [], commands = [] } = carried ?? {};
  const inbox = commands.map((command) => ({ command }));
  const shared: QuotaInbox = { state, answered, inbox, busy: true, renewing: false, sweepInMs: undefined };
  listen(shared);
  // After a terminate, or on a new engine, this takes up the clones, caps and requests of the quota before it.
  if (!carried) shared.state = await loadQuota();

  const canRenew = (): boolean => shared.renewing && allHandlersFinished();
  const hasWork = (): boolean => shared.inbox.length > 0 || canRenew();
  do {
    shared.busy = true;
    await takeTurn(shared);
    shared.busy = false;
    shared.renewing ||= workflowInfo().continueAsNewSuggested;
    if (!hasWork()) await (shared.sweepInMs === undefined ? condition(hasWork) : condition(hasWork, shared.sweepInMs));
  } while (!canRenew());
  return continueAsNew<typeof quota>({
    state: shared.state,
    answered: shared.answered.slice(-REPLIES_CARRIED_OVER),
    commands: shared.inbox.map((letter) => letter.command),
  });
}
