// This module is the quota workflow. It is the parent of every clone, so one place has the count.

import {
  allHandlersFinished,
  ApplicationFailure,
  condition,
  continueAsNew,
  currentUpdateInfo,
  defineQuery,
  defineSignal,
  defineUpdate,
  getExternalWorkflowHandle,
  isCancellation,
  proxyActivities,
  setCurrentDetails,
  setDefaultSignalHandler,
  setHandler,
  startChild,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { QuotaActivities } from '../activities/clone-quota.js';
import {
  CLONE,
  type Command,
  parseCapAnswer,
  parseEvent,
  parseQuotaRequest,
  QUOTA,
  type QuotaStatus,
  RENEWING,
} from '../clones/quota-messages.js';
import { nextSweepInMs } from '../clones/quota-rules.js';
import {
  type CapRequest,
  type Clone,
  emptyQuota,
  type Policy,
  type QuotaAuditEvent,
  type QuotaReply,
  type QuotaState,
  type QuotaTurn,
} from '../clones/quota-state.js';
import { decide, scopesNamedBy } from '../clones/quota-turn.js';
import { type Charter, needsRiskClass, ROLE_SUMMARIES, type Trigger } from '../clones/roles.js';
import { codeSpan } from '../shared/markup.js';
import { clone } from './clone.js';

const CAUSES: Record<Trigger, string> = {
  manual: 'a person asked for it',
  run_burst: 'the squad started a burst of runs',
  risky_run: 'a run is on prod or has a high blast radius',
  guarded_refusal: 'a run was refused by `hard_deny` or `owner_signoff`',
  anomaly: 'a run raised an anomaly',
};

const cloneSummary = ({ scope, role }: Charter): string => `Smith ${role} on ${codeSpan(scope, 80)}`;

function cloneCard({ id, scope, role, trigger }: Pick<Clone, 'id' | 'scope' | 'role' | 'trigger'>): string {
  return [
    `A read-only **${role}** on ${codeSpan(scope)}. It ${ROLE_SUMMARIES[role]}.`,
    `It was spawned because ${CAUSES[trigger]}. To end it: ${codeSpan(`smith replicate --teardown --clone ${id}`)}.`,
  ].join('\n\n');
}

function requestLine({ id, scope, cap, by, reason }: CapRequest): string {
  const payload = JSON.stringify({ id, by: 'your name', risk: needsRiskClass(scope) ? 'medium' : undefined });
  const why = reason ? ` (${codeSpan(reason)})` : '';
  return `- ${codeSpan(by)} asks for a cap of ${cap} on ${codeSpan(scope)}${why}. Send the signal \`approve\` or \`decline\` with ${codeSpan(payload)}.`;
}

function quotaPage({ clones, requests, caps }: QuotaState, policy: Policy, audit: QuotaAuditEvent[]): string {
  const section = (heading: string, lines: string[]): string[] => (lines.length > 0 ? [heading, lines.join('\n')] : []);
  const refusals = audit.flatMap((line) => (line.event === 'clone_refused' ? [`- ${codeSpan(line.reason)}`] : []));
  return [
    `**${clones.length} of ${policy.global_ceiling} clones**, at most ${policy.scope_cap} a scope.`,
    requests.length > 0 ? '**Awaiting a decision:**' : 'Awaiting events and requests. Nothing needs a decision.',
    requests.map(requestLine).join('\n'),
    ...section('**Just refused:**', refusals.slice(-3)),
    ...section(
      '**Clones:**',
      clones.map(
        ({ id, role, scope, leaving }) =>
          `- ${codeSpan(id)}: ${role} on ${codeSpan(scope)}${leaving ? ', leaving' : ''}`,
      ),
    ),
    ...section(
      '**Changed caps:**',
      Object.entries(caps).map(([scope, cap]) => `- ${codeSpan(scope)}: ${cap}`),
    ),
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** Past this many waiting messages, events are dropped. They are best effort, and memory is not. */
const MAX_INBOX = 1000;
/** How long the answer to a teardown waits for the clones to have gone. */
const DEPARTURE_WAIT = '10s';

/** What the quota's handlers and its loop share. Handlers only add to the inbox: every decision is the loop's. */
interface QuotaInbox {
  state: QuotaState;
  inbox: { command: Command; answer?: (reply: QuotaReply) => void }[];
  /** Temporal knows a repeated update only within one run, and a client's retry can reach the next. */
  answered: { id: string | undefined; reply: QuotaReply }[];
  busy: boolean;
  renewing: boolean;
  /** Undefined while there is nothing to sweep. */
  sweepInMs: number | undefined;
}

function listenToSignals(shared: QuotaInbox): void {
  const post = (command: Command): void => void shared.inbox.push({ command });
  const handlers = new Map<string, (payload: unknown) => void>([
    [QUOTA.approve, (payload) => post(parseCapAnswer('approve', payload))],
    [QUOTA.decline, (payload) => post(parseCapAnswer('decline', payload))],
    [QUOTA.kill, () => post({ request: 'kill' })],
    [QUOTA.renew, () => (shared.renewing = true)],
    [QUOTA.coldStart, () => post({ request: 'cold_start' })],
    [QUOTA.event, (payload) => shared.inbox.length < MAX_INBOX && post(parseEvent(payload))],
  ]);
  // Signals that are waiting already reach a default handler in the order of their arrival. Named handlers would take
  // them name by name, and a cold start could then reap a clone that came after it. The names are for Temporal's UI.
  setDefaultSignalHandler((name, payload) => void handlers.get(name)?.(payload));
  for (const [name, handler] of handlers) setHandler(defineSignal<[unknown]>(name), (payload) => void handler(payload));
}

async function serve(shared: QuotaInbox, payload: unknown): Promise<QuotaReply> {
  const id = currentUpdateInfo()?.id;
  const earlier = shared.answered.find((entry) => entry.id === id);
  if (earlier) return earlier.reply;

  const reply = await new Promise<QuotaReply>((answer) =>
    shared.inbox.push({ command: parseQuotaRequest(payload), answer }),
  );
  if (reply.outcome !== 'listed') shared.answered.push({ id, reply });
  if (reply.outcome === 'torn_down' || reply.outcome === 'cap_changed') {
    const haveGone = (): boolean =>
      !reply.clones.some((told) => shared.state.clones.some((clone) => clone.id === told.id));
    if (!haveGone()) await condition(haveGone, DEPARTURE_WAIT);
  }
  return reply;
}

function listen(shared: QuotaInbox): void {
  listenToSignals(shared);
  setHandler(defineQuery<QuotaStatus>(QUOTA.status), () => {
    const { clones, requests } = shared.state;
    return { busy: shared.busy || shared.inbox.length > 0, clones, requests };
  });
  // Without this, a steady stream of requests would put off continue-as-new until the history is too long.
  const validator: (payload: unknown) => void = () => {
    if (shared.renewing) throw ApplicationFailure.create({ type: RENEWING, message: 'Ask again in a moment.' });
  };
  setHandler(defineUpdate<QuotaReply, [unknown]>(QUOTA.request), (payload) => serve(shared, payload), { validator });
}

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
