// This module holds the quota workflow's handlers, which put each message in its inbox.
import {
  ApplicationFailure,
  condition,
  currentUpdateInfo,
  defineQuery,
  defineSignal,
  defineUpdate,
  setDefaultSignalHandler,
  setHandler,
} from '@temporalio/workflow';
import { type Command, parseCapAnswer, parseEvent, parseQuotaRequest } from '../../domain/clones/quota-commands.js';
import { QUOTA, type QuotaStatus, RENEWING } from '../../domain/clones/quota-protocol.js';
import type { QuotaState, QuotaReply } from '../../domain/clones/quota-state.js';

/** Past this many waiting messages, events are dropped. They are best effort, and memory is not. */
const MAX_INBOX = 1000;
/** How long the answer to a teardown waits for the clones to have gone. */
const DEPARTURE_WAIT = '10s';

/** What the quota's handlers and its loop share. Handlers only add to the inbox: every decision is the loop's. */
export interface QuotaInbox {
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

export function listen(shared: QuotaInbox): void {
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
