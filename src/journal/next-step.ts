// This module says what is due next in a run: when the workflow has seen enough, and when the failsafe must act.

import type { Live } from '../claims/claim.js';
import { claimsIn } from '../claims/claims.js';
import { serviceStart } from '../claims/failover.js';
import { maxDurationAt } from '../claims/hold.js';
import { rulesOf, tripsOf } from '../claims/judge.js';
import { provingFrom } from '../claims/spans.js';
import type { AbortReason, Rules, Stop } from '../claims/timeline.js';
import { cardOf } from '../shared/target.js';
import { type Evidence, signalsOf } from './observations.js';
import { isLeaseExpired, isUndone, type JournalState } from './state.js';

/** Keeps a record, and the history that carries it, small however long the fault lasts. */
const MAX_SPANS = 500;
/** Whoever stops a run in order to restore it claims the turn within this, unless it has died in between. */
const CLAIM_MS = 1000;

/** They are asked for at every tick, and a run's never change. */
const knownRules = new WeakMap<JournalState, Rules>();

export function rulesIn(state: JournalState): Rules {
  const rules = knownRules.get(state) ?? rulesOf(cardOf(state.pinned.target));
  knownRules.set(state, rules);
  return rules;
}

/** Undefined until the fault is sure. */
function liveIn(state: JournalState): Live | undefined {
  const { evidence, pinned } = state;
  return evidence?.sureAt
    ? { target: pinned.target, rules: rulesIn(state), evidence, sureAt: evidence.sureAt }
    : undefined;
}

/** When the last claim had its answer. Infinity until then. */
export function answeredAt(state: JournalState): number {
  const live = liveIn(state);
  return live ? Math.max(...claimsIn(live.rules).map((claim) => claim.answeredAt?.(live) ?? 0)) : Infinity;
}

function hasSeenEnough(state: JournalState, now: number): boolean {
  const live = liveIn(state);
  if (!live) return false;
  const { evidence, rules, sureAt } = live;
  // A probe whose clock is a little ahead dates its detection after Smith read it, and the verdict goes by that date.
  const provenAt = provingFrom(evidence.probe.spans, serviceStart({ injectAt: evidence.injectAt, sureAt }, rules));
  const since = Math.max(answeredAt(state), provenAt);
  return now >= since && claimsIn(rules).every((claim) => claim.hasSampleSince?.(live, since, now) ?? true);
}

/** The reason for which the workflow ends the fault now, if there is one. */
export function normalStop(state: JournalState, now: number): Stop | undefined {
  const { evidence } = state;
  if (!evidence) return undefined;
  if (claimsIn(rulesIn(state)).some((claim) => claim.isLost?.(signalsOf(evidence)))) return { reason: 'oracle_lost' };
  return hasSeenEnough(state, now) ? { reason: 'observed' } : undefined;
}

function breach(state: JournalState, evidence: Evidence): Stop | undefined {
  const signals = signalsOf(evidence);
  const [tripped] = tripsOf(signals, evidence.injectAt, rulesIn(state));
  if (tripped) return { reason: tripped.kind as AbortReason, detail: tripped.sentence };
  if (Math.max(signals.probe.length, signals.service.length + signals.must_deny.length) <= MAX_SPANS) return undefined;
  return {
    reason: 'interrupted',
    detail: `A probe changed its status over ${MAX_SPANS} times, which is more than a run records.`,
  };
}

function emergency(state: JournalState, now: number, veto: Stop | undefined): Stop | undefined {
  const { evidence, stop } = state;
  const { failsafe_seconds } = state.pinned.target;
  // The normal end is the workflow's to restore, and so is any whose writer is about to. Once a restore has begun, the
  // failsafe waits in line behind it.
  const graceMs = stop?.stop.reason === 'observed' ? failsafe_seconds * 1000 : stop?.willRestore ? CLAIM_MS : 0;
  if (stop && (state.restorer || Math.abs(now - stop.at) >= graceMs)) return stop.stop;
  const urgent = (evidence && breach(state, evidence)) ?? veto;
  if (urgent) return urgent;
  if (evidence && now >= maxDurationAt(state.pinned.target, evidence)) return { reason: 'max_duration' };
  return isLeaseExpired(state, now) ? { reason: 'interrupted' } : undefined;
}

export type FailsafeStep = { step: 'watch' | 'record' | 'leave' } | { step: 'restore'; stop: Stop };

/** `veto` is the kill switch or a blackout. */
export function failsafeStep(state: JournalState, now: number, veto: Stop | undefined): FailsafeStep {
  if (state.closed) return { step: 'leave' };
  if (isUndone(state)) return { step: isLeaseExpired(state, now) ? 'record' : 'watch' };
  const stop = emergency(state, now, veto);
  return stop ? { step: 'restore', stop } : { step: 'watch' };
}
