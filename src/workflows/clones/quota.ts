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
import { type Clone, emptyQuota, type Turn } from '../../domain/clones/quota-state.js';
import { nextSweepInMs } from '../../domain/clones/quota-teardown.js';
import { decide, scopesNamedBy } from '../../domain/clones/quota.js';
import { clone } from './clone.js';
import { cloneCard, cloneSummary, quotaPage } from './pages.js';
import { type Desk, listen } from './quota-desk.js';

// Retried for ever: the quota does nothing that it could not write down.
const { loadQuota, surveyQuota, commitQuota } = proxyActivities<QuotaActivities>({
  startToCloseTimeout: '20s',
  retry: { initialInterval: '200ms', maximumInterval: '10s' },
});

const MAX_BATCH = 100;
const REPLIES_CARRIED_OVER = 100;

export interface QuotaCarryOver extends Pick<Desk, 'state' | 'answered'> {
  commands: Command[];
}

const newId: Turn['newId'] = (prefix) => `${prefix}-${uuid4().slice(0, 8)}`;

/** A clone that cannot be started or reached has gone, and the next survey frees its slot. */
function unlessGone(error: unknown): void {
  if (isCancellation(error)) throw error;
}

async function startClone(desk: Desk, { id, scope, role, trigger }: Clone): Promise<void> {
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
  const sweepNow = (): void => void desk.inbox.push({ command: { request: 'list' } });
  child.result().then(sweepNow, sweepNow);
}

/** Turns never overlap, which is all that keeps the count right: look, decide, write it down, act, answer. */
async function takeTurn(desk: Desk): Promise<void> {
  const letters = desk.inbox.splice(0, MAX_BATCH);
  const commands = letters.map((letter) => letter.command);
  const facts = await surveyQuota(scopesNamedBy(commands), desk.state.clones);
  const { state, audit, spawned, news, replies } = decide(desk.state, facts, commands, newId);

  if (audit.length > 0 || JSON.stringify(state) !== JSON.stringify(desk.state)) await commitQuota(state, audit);
  await Promise.all(spawned.map((born) => startClone(desk, born).catch(unlessGone)));
  await Promise.all(
    [...news].map(([id, item]) => getExternalWorkflowHandle(id).signal(CLONE.news, item).catch(unlessGone)),
  );

  desk.state = state;
  desk.sweepInMs = nextSweepInMs(state, facts.policy, facts.now);
  setCurrentDetails(quotaPage(state, facts.policy, audit));
  replies.forEach((reply, index) => letters[index]?.answer?.(reply));
}

/** Counts the clones, starts and reaps them, and passes each the events of its scope. It never ends. */
export async function quota(carried?: QuotaCarryOver): Promise<never> {
  const { state = emptyQuota(), answered = [], commands = [] } = carried ?? {};
  const inbox = commands.map((command) => ({ command }));
  const desk: Desk = { state, answered, inbox, busy: true, renewing: false, sweepInMs: undefined };
  listen(desk);
  // After a terminate, or on a new engine, this takes up the clones, caps and requests of the quota before it.
  if (!carried) desk.state = await loadQuota();

  const canRenew = (): boolean => desk.renewing && allHandlersFinished();
  const hasWork = (): boolean => desk.inbox.length > 0 || canRenew();
  do {
    desk.busy = true;
    await takeTurn(desk);
    desk.busy = false;
    desk.renewing ||= workflowInfo().continueAsNewSuggested;
    if (!hasWork()) await (desk.sweepInMs === undefined ? condition(hasWork) : condition(hasWork, desk.sweepInMs));
  } while (!canRenew());
  return continueAsNew<typeof quota>({
    state: desk.state,
    answered: desk.answered.slice(-REPLIES_CARRIED_OVER),
    commands: desk.inbox.map((letter) => letter.command),
  });
}
