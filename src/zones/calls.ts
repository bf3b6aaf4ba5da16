// This module is all that passes between control and a zone: signed calls, and signed replies. Whoever carries them is
// not trusted, and may read, change, hold back or repeat any.
//
// A reply names the hash of its call, which holds a nonce. A call holds a ticket from an earlier reply, which is a moment
// on the zone's own clock. So each end knows that a message is fresh, and the two clocks need not agree.

import { type KeyObject, randomBytes, sign, verify } from 'node:crypto';
import type { Stop } from '../claims/timeline.js';
import type { Check } from '../doctor/check.js';
import type { ZoneEvidence } from '../evidence/record-schema.js';
import type { ZoneProgress } from '../journal/entries.js';
import type { Clock } from '../journal/state.js';
import { parseJson, sha256 } from '../platform/digest.js';
import type { ZoneServer } from '../rules/coverage/read-coverage.js';
import type { Way } from '../rules/delivery/deliver.js';
import type { ScanResult } from '../rules/scan/result.js';
import type { GateResult } from '../run/run-request.js';
import { safeMessage, SmithError } from '../shared/errors.js';
import { isFields } from '../shared/json.js';
import type { EarlierFault } from '../sources/quiet.js';
import type { Keys } from './keys.js';

/** Names a target as control has it. The zone acts only on its own entry and scripts, and only if they are the same. */
export interface Subject {
  target: string;
  entry_hash: string;
  script_digests: string[];
}

export interface Grant extends Subject {
  run_id: string;
  /** Control's wall clock. It tells how far the clocks differ, and nothing about freshness. */
  at: number;
  earlier_faults: EarlierFault[];
}

/** Control's word on a run that it granted. Each one renews the run's lease. */
export interface Order {
  run_id: string;
  /** Control has written down that the fault may be live, so the zone may inject. */
  go: boolean;
  stop: Stop | null;
  /** The zone holds its reply for a moment, unless it has more to say than this. */
  seen: ZoneProgress | null;
}

export interface News {
  progress: ZoneProgress;
  /** Once the run is over there. */
  evidence: ZoneEvidence | null;
}

/** The hash of each entry that names the zone, by its id. */
export type Entries = Record<string, string>;

/** Each with its argument and its answer. */
export interface Topics {
  hello: [null, null];
  entries: [null, Entries];
  gates: [Subject & { live: boolean }, GateResult[]];
  grant: [Grant, { offsetMs: number }];
  order: [Order, News];
  recover: [runId: string, { confirmed: boolean; detail: string | null }];
  doctor: [Subject & { watchSeconds?: number }, Check[]];
  scan: [Entries, { result: ScanResult; ways: Way[][] }];
  rules: [Entries, ZoneServer[]];
}

export type Topic = keyof Topics;
export type Ask = <T extends Topic>(topic: T, argument: Topics[T][0]) => Promise<Topics[T][1]>;
export type Answers = { [T in Topic]: (argument: Topics[T][0]) => Topics[T][1] | Promise<Topics[T][1]> };

export interface Signed {
  body: string;
  signature: string;
}

interface Ticket {
  boot: string;
  monotonicMs: number;
  wallMs: number;
}

interface Call {
  zone: string;
  version: string;
  nonce: string;
  ticket: Ticket | undefined;
  topic: Topic;
  argument: unknown;
}

type Reply = { to: string; version: string; ticket: Ticket } & ({ answer: unknown } | { refusal: string });

/** A zone acts on a call for this long after it gave out the call's ticket. */
export const FRESH_MS = 15_000;
/** Control asks for a new ticket sooner, to leave the call time to travel. */
const REUSE_MS = 3000;
/** Under Temporal's limit for one result. */
const MAX_REPLY_BYTES = 1_900_000;

/** A run that is under way must be seen to its end, though one side is upgraded meanwhile. */
const IN_ANY_VERSION: Topic[] = ['hello', 'entries', 'order', 'recover'];

const bytesOf = (purpose: 'call' | 'reply', body: string): Buffer => Buffer.from(`smith zone ${purpose}\n${body}`);

function signed(purpose: 'call' | 'reply', key: KeyObject, value: Call | Reply): Signed {
  const body = JSON.stringify(value);
  return { body, signature: sign(null, bytesOf(purpose, body), key).toString('base64') };
}

/** Undefined unless the holder of `key` signed it. Nothing of it is parsed before that. */
function opened(purpose: 'call' | 'reply', key: KeyObject, message: unknown): unknown {
  if (!isFields(message) || typeof message.body !== 'string' || typeof message.signature !== 'string') return undefined;
  const isSigned = verify(null, bytesOf(purpose, message.body), key, Buffer.from(message.signature, 'base64'));
  return isSigned ? parseJson(message.body) : undefined;
}

/** What either end needs to speak. */
export interface End {
  zone: string;
  version: string;
  clock: Clock;
  keys(): Keys;
}

/** Takes a call to the zone, and gives whatever comes back. It throws if nothing does. */
export type Carrier = (call: Signed, topic: Topic) => Promise<unknown>;

/** Control's end. Its calls throw a `SmithError` that says what to do, and on which host. */
export function caller(end: End, carry: Carrier, onHeard: (version: string) => void = () => undefined): Ask {
  const { zone, version, clock } = end;
  let last: { ticket: Ticket; heardAt: number } | undefined;

  async function send(topic: Topic, argument: unknown): Promise<unknown> {
    const nonce = randomBytes(16).toString('hex');
    const call = signed('call', end.keys().own, { zone, version, nonce, ticket: last?.ticket, topic, argument });
    const answered = await carry(call, topic);
    const reply = opened('reply', end.keys().other, answered) as Reply | undefined;
    if (reply?.to !== sha256(call.body))
      throw new SmithError(
        `What answered for the zone ${zone} did not sign with zones/${zone}.pub. If its key was replaced, commit that file on its host and pull it at control. If not, find out who else polls its queue.`,
      );
    last = { ticket: reply.ticket, heardAt: clock.monotonicMs() };
    onHeard(reply.version);
    if ('refusal' in reply) throw new SmithError(reply.refusal);
    return reply.answer;
  }

  return async <T extends Topic>(topic: T, argument: Topics[T][0]): Promise<Topics[T][1]> => {
    if (topic !== 'hello' && (!last || clock.monotonicMs() - last.heardAt > REUSE_MS)) await send('hello', null);
    return (await send(topic, argument)) as Topics[T][1];
  };
}

/** A zone's end. It signs a refusal for whatever is no fresh call of control's, and does nothing else with it. */
export function answerer(end: End, answers: Omit<Answers, 'hello'>): (message: unknown) => Promise<Signed> {
  const { zone, version, clock } = end;
  const taken = new Map<string, Ticket>();

  // The monotonic clock stands still while a host is suspended, so the wall clock is asked too.
  const isFresh = ({ boot, monotonicMs, wallMs }: Ticket): boolean =>
    boot === clock.boot && Math.max(clock.monotonicMs() - monotonicMs, clock.wallMs() - wallMs) <= FRESH_MS;

  function answer(call: Call | undefined): unknown {
    if (call?.zone !== zone)
      throw new SmithError(
        `The zone ${zone} does not know the key that signed this call. Commit zones/control.pub at control, and pull it on the host of ${zone}.`,
      );
    const { nonce, ticket, topic, argument } = call;
    if (call.version !== version && !IN_ANY_VERSION.includes(topic))
      throw new SmithError(
        `The zone ${zone} runs Smith ${version}, and control runs ${call.version}. Install the same version on both hosts, and restart their workers.`,
      );
    if (topic === 'hello') return null;
    if (!ticket || !isFresh(ticket) || taken.has(nonce))
      throw new SmithError(`A call reached the zone ${zone} too late, or a second time, and was ignored. Try again.`);
    for (const [old, { monotonicMs }] of taken) if (clock.monotonicMs() - monotonicMs > FRESH_MS) taken.delete(old);
    taken.set(nonce, ticket);
    return (answers[topic] as (argument: unknown) => unknown)(argument);
  }

  return async (message) => {
    const keys = end.keys();
    const to = sha256(isFields(message) && typeof message.body === 'string' ? message.body : '');
    let said: { answer: unknown } | { refusal: string };
    try {
      said = { answer: await answer(opened('call', keys.other, message) as Call | undefined) };
      if (Buffer.byteLength(JSON.stringify(JSON.stringify(said))) > MAX_REPLY_BYTES)
        said = {
          refusal: `The answer of the zone ${zone} is too large for Temporal. On its host, name the server with --prometheus.`,
        };
    } catch (error) {
      said = { refusal: safeMessage(error) };
    }
    const ticket = { boot: clock.boot, monotonicMs: clock.monotonicMs(), wallMs: clock.wallMs() };
    return signed('reply', keys.own, { to, version, ticket, ...said });
  };
}
