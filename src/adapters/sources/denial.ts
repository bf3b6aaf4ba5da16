// This module is what every kind of `must_deny` check shares: its keys, how long a request waits, and what a request
// with no answer proves. A denial must be seen, so anything that is merely not a success is `unknown`.

import { setMaxListeners } from 'node:events';
import type { Denial, Reference } from '../../domain/readings.js';
import type { SourceSpec } from '../../domain/target.js';
import { flag, text } from '../config/fields.js';
import { sha256 } from '../files/digest.js';
import type { NetworkFailure, NoAnswer } from '../http/failure.js';
import { addressesOf, deadlineIn } from '../http/socket.js';
import { requireAwake, TIMEOUT_SECONDS } from './direct.js';
import type { Context, KindSchema } from './kind.js';
import { unknownFrom } from './unreadable.js';

export const denialFields = { name: text({ max: 60 }).optional(), silence_denies: flag().optional() };

/** A request that is sent under the fault, as opposed to one at baseline. */
export interface UnderFault {
  baseline: Reference;
  giveUp: AbortSignal;
}

export interface DenialKind<Spec = SourceSpec> {
  schema: KindSchema<Spec>;
  /** How many requests may wait for an answer at once. */
  mostWaiting: number;
  /** It may throw `Unreadable`. */
  read(spec: Spec, context: Context, fault?: UnderFault): Promise<Denial>;
}

export const denialKind = <Spec>(kind: DenialKind<Spec>): DenialKind<Spec> => kind;

export const unsure = (detail: string): Denial => ({ status: 'unknown', cause: 'unreadable', detail });

interface Patience {
  timeout_seconds?: number;
  silence_denies?: boolean;
}

export const isSilence = (how: unknown): boolean => how === 'silent' || how === 'unanswered';

/** Runs `attempt` with the signal that ends its wait: the timeout where silence can be judged, or else `giveUp`. */
export async function waiting(
  spec: Patience,
  fault: UnderFault | undefined,
  isSilenceJudged: boolean,
  attempt: (signal: AbortSignal) => Promise<Denial>,
): Promise<Denial> {
  const timeout = new AbortController();
  const isTimed = !fault || isSilenceJudged;
  const timer = isTimed
    ? setTimeout(() => timeout.abort(), (spec.timeout_seconds ?? TIMEOUT_SECONDS) * 1000)
    : undefined;
  const signal = AbortSignal.any([timeout.signal, ...(fault ? [fault.giveUp] : [])]);
  setMaxListeners(0, signal);
  const startedAt = performance.now();
  const denial = await attempt(signal).catch(unknownFrom);
  clearTimeout(timer);
  if (denial.status === 'through' || !signal.aborted) return denial;
  if (!timeout.signal.aborted)
    return unsure('got no answer while the fault lasted; if that is how it denies, set silence_denies: true');
  requireAwake(performance.now() - startedAt, spec);
  return denial;
}

const NO_ANSWERS: Record<Exclude<NoAnswer, 'astray'>, string> = {
  refused: 'connection refused',
  unreachable: 'no route',
  silent: 'no connection',
  unanswered: 'no answer',
  dropped: 'connection dropped',
};

/** Whether `how` is a way of being kept from connecting at all. */
export const isBarred = (how: unknown): boolean => how === 'refused' || how === 'unreachable' || how === 'silent';

/** What it proves that a request got no answer. `before` is how it was denied at baseline, if this is under the fault. */
export function judgeNoAnswer({ how, message }: NetworkFailure, spec: Patience, before: unknown): Denial {
  if (how === 'astray') return unsure(message);
  const answer = NO_ANSWERS[how];
  const denied: Denial = { status: 'denied', answer, reference: { how } };
  if (before === undefined || before === how) return denied;
  // A host that refuses, accepts or drops has been reached, which the firewall used to prevent.
  const cameFurther = isBarred(before) && (!isBarred(how) || (how === 'refused' && before !== 'refused'));
  if (cameFurther) return unsure(`got further than at baseline (${answer}), so whatever barred it may have opened`);
  if (how === 'refused' || spec.silence_denies || (how === 'unreachable' && isBarred(before))) return denied;
  return unsure(`got no denial (${answer}); if that is how the control denies, set silence_denies: true`);
}

const keyOf = (address: string): string => `barred_${sha256(address).slice(0, 12)}`;

/**
 * Asks each address of a host, since one that is shut says nothing of the others. `ask` gets the baseline of that
 * address.
 */
export async function atEveryAddress(
  host: string,
  spec: Patience,
  fault: UnderFault | undefined,
  ask: (address: string, fault: UnderFault | undefined) => Promise<Denial>,
): Promise<Denial> {
  const addresses = await addressesOf(host, deadlineIn(spec.timeout_seconds ?? TIMEOUT_SECONDS));
  const answers = addresses.map(async (address) => {
    const how = fault?.baseline[keyOf(address)];
    return { address, denial: await ask(address, fault && how ? { ...fault, baseline: { how } } : fault) };
  });
  // One that got through must not wait for another that is silent.
  const through = new Promise<Denial>((resolve) => {
    for (const answer of answers)
      answer.then(
        ({ denial }) => denial.status === 'through' && resolve(denial),
        () => undefined,
      );
  });
  return Promise.race([through, Promise.all(answers).then(together)]);
}

function together(answers: { address: string; denial: Denial }[]): Denial {
  const worst = ['through', 'unknown'].flatMap((status) => answers.filter(({ denial }) => denial.status === status))[0];
  if (worst) return worst.denial;
  const denials = answers.flatMap(({ address, denial }) =>
    denial.status === 'denied' ? { address, denial, how: denial.reference?.how } : [],
  );
  const main = denials.find(({ how }) => !isBarred(how)) ?? denials[0];
  if (!main) return unsure('has a host name with no address');
  // Such as the IPv6 address of a host that listens only on IPv4.
  const others = denials.flatMap(({ address, how }) =>
    how && how !== main.how && isBarred(how) ? [[keyOf(address), how] as const] : [],
  );
  return { ...main.denial, reference: { ...main.denial.reference, ...Object.fromEntries(others) } };
}
