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
import { type Command, parseAnswer, parseEvent, parseRequest } from '../../domain/clones/quota-commands.js';
import { QUOTA, type QuotaStatus, RENEWING } from '../../domain/clones/quota-protocol.js';
import type { QuotaState, Reply } from '../../domain/clones/quota-state.js';

/** Past this many waiting messages, events are dropped. They are best effort, and memory is not. */
const MAX_INBOX = 1000;
/** How long the answer to a teardown waits for the clones to have gone. */
const DEPARTURE_WAIT = '10s';

/** What the quota's handlers and its loop share. Handlers only add to the inbox: every decision is the loop's. */
export interface Desk {
  state: QuotaState;
  inbox: { command: Command; answer?: (reply: Reply) => void }[];
  /** Temporal knows a repeated update only within one run, and a client's retry can reach the next. */
  answered: { id: string | undefined; reply: Reply }[];
  busy: boolean;
  renewing: boolean;
  /** Undefined while there is nothing to sweep. */
  sweepInMs: number | undefined;
}

function listenToSignals(desk: Desk): void {
  const post = (command: Command): void => void desk.inbox.push({ command });
  const handlers = new Map<string, (payload: unknown) => void>([
    [QUOTA.approve, (payload) => post(parseAnswer('approve', payload))],
    [QUOTA.decline, (payload) => post(parseAnswer('decline', payload))],
    [QUOTA.kill, () => post({ request: 'kill' })],
    [QUOTA.renew, () => (desk.renewing = true)],
    [QUOTA.coldStart, () => post({ request: 'cold_start' })],
    [QUOTA.event, (payload) => desk.inbox.length < MAX_INBOX && post(parseEvent(payload))],
  ]);
  // Signals that are waiting already reach a default handler in the order of their arrival. Named handlers would take
  // them name by name, and a cold start could then reap a clone that came after it. The names are for Temporal's UI.
  setDefaultSignalHandler((name, payload) => void handlers.get(name)?.(payload));
  for (const [name, handler] of handlers) setHandler(defineSignal<[unknown]>(name), (payload) => void handler(payload));
}

async function serve(desk: Desk, payload: unknown): Promise<Reply> {
  const id = currentUpdateInfo()?.id;
  const earlier = desk.answered.find((entry) => entry.id === id);
  if (earlier) return earlier.reply;

  const reply = await new Promise<Reply>((answer) => desk.inbox.push({ command: parseRequest(payload), answer }));
  if (reply.outcome !== 'listed') desk.answered.push({ id, reply });
  if (reply.outcome === 'torn_down' || reply.outcome === 'cap_changed') {
    const haveGone = (): boolean =>
      !reply.clones.some((told) => desk.state.clones.some((clone) => clone.id === told.id));
    if (!haveGone()) await condition(haveGone, DEPARTURE_WAIT);
  }
  return reply;
}

export function listen(desk: Desk): void {
  listenToSignals(desk);
  setHandler(defineQuery<QuotaStatus>(QUOTA.status), () => {
    const { clones, requests } = desk.state;
    return { busy: desk.busy || desk.inbox.length > 0, clones, requests };
  });
  // Without this, a steady stream of requests would put off continue-as-new until the history is too long.
  const validator: (payload: unknown) => void = () => {
    if (desk.renewing) throw ApplicationFailure.create({ type: RENEWING, message: 'Ask again in a moment.' });
  };
  setHandler(defineUpdate<Reply, [unknown]>(QUOTA.request), (payload) => serve(desk, payload), { validator });
}
