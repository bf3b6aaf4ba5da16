// This module says what is due next in a run: when the workflow has seen enough, and when the failsafe must act.

import { cardOf } from '../target.js';
import type { AbortReason, Stop } from '../timeline.js';
import { rulesOf } from '../verdict/judge.js';
import { breakerIssues } from '../verdict/service-issues.js';
import {
  clockMarginMs,
  failoverOf,
  healthyAfterDetection,
  provingFrom,
  repeatLimitMs,
  serviceStart,
} from '../verdict/service.js';
import { detectionSpan } from '../verdict/signals.js';
import { lostOracle } from '../verdict/spans.js';
import type { Evidence } from './evidence.js';
import { isLeaseExpired, isUndone } from './questions.js';
import type { JournalState } from './state.js';
import { signalsOf } from './timeline-of.js';

/** Keeps a record, and the history that carries it, small however long the fault lasts. */
const MAX_SPANS = 500;
/** Whoever stops a run in order to restore it claims the turn within this, unless it has died in between. */
const CLAIM_MS = 1000;

/** From here on, a read that does not show a signal means that it never came. */
export const giveUpAt = ({ pinned }: JournalState, evidence: Evidence, slaSeconds: number): number =>
  evidence.earliestAt + (slaSeconds + pinned.target.late_grace_seconds) * 1000;

/** When the last signal came or ran out of grace, and the fault had been held for long enough. Undefined until then. */
export function answeredAt(state: JournalState): number | undefined {
  const { evidence } = state;
  const { detect_sla_seconds, alert_sla_seconds, min_hold_seconds } = state.pinned.target;
  if (!evidence || evidence.sureAt === null) return undefined;
  const answer = (seenAt: number | null, quietAt: number | null, slaSeconds: number): number => {
    const lastChance = giveUpAt(state, evidence, slaSeconds);
    return seenAt ?? (quietAt !== null && quietAt >= lastChance ? lastChance : Infinity);
  };
  const { spans } = evidence.probe;
  const lastKnown = spans.findLast(({ status }) => status !== 'unknown');
  const at = Math.max(
    evidence.sureAt + min_hold_seconds * 1000,
    answer(detectionSpan(spans, evidence.injectAt)?.from ?? null, lastKnown?.to ?? null, detect_sla_seconds),
    ...evidence.alerts.map(({ trace }) => answer(trace.seen_at, trace.last_quiet_at, alert_sla_seconds)),
  );
  return at === Infinity ? undefined : at;
}

/** Once the signals are in, the fault stays until the service has been seen again and every open request is answered. */
function hasSeenEnough(state: JournalState, evidence: Evidence, now: number): boolean {
  const { service, probe } = signalsOf(evidence);
  const rules = rulesOf(cardOf(state.pinned.target));
  const window = serviceStart({ injectAt: evidence.injectAt, sureAt: evidence.sureAt ?? now }, rules);
  // A probe whose clock is a little ahead dates its detection after Smith read it, and the verdict goes by that date.
  const since = Math.max(answeredAt(state) ?? Infinity, provingFrom(probe, window));
  if (now < since || !evidence.denials.every(({ trace }) => (trace.denied_until ?? 0) >= since)) return false;
  // Where failover is broken or not claimed, any new sample shows that the breaker could see.
  const needsHealth = rules.expects_failover && failoverOf(service, rules, window.injectAt, now).outcome !== 'broken';
  const last = service.slice(-1).map((span) => (needsHealth ? span : { ...span, status: 'up' as const }));
  const isVouchedFor = (last[0]?.to ?? 0) >= since && healthyAfterDetection(last, probe, window);
  const patienceMs = repeatLimitMs(rules) + clockMarginMs(rules) + rules.failover_tolerance_seconds * 1000 + 1000;
  return isVouchedFor || now > since + patienceMs;
}

/** The reason for which the workflow ends the fault now, if there is one. */
export function normalStop(state: JournalState, now: number): Stop | undefined {
  const { evidence } = state;
  if (!evidence) return undefined;
  if (lostOracle(evidence.probe.spans) || evidence.alerts.some(({ trace }) => trace.lost))
    return { reason: 'oracle_lost' };
  return hasSeenEnough(state, evidence, now) ? { reason: 'observed' } : undefined;
}

function breach(state: JournalState, evidence: Evidence): Stop | undefined {
  const signals = signalsOf(evidence);
  const [tripped] = breakerIssues(signals, evidence.injectAt, rulesOf(cardOf(state.pinned.target)));
  if (tripped) return { reason: tripped.kind as AbortReason, detail: tripped.sentence };
  if (Math.max(signals.probe.length, signals.service.length + signals.must_deny.length) <= MAX_SPANS) return undefined;
  return {
    reason: 'interrupted',
    detail: `A probe changed its status over ${MAX_SPANS} times, which is more than a run records.`,
  };
}

function emergency(state: JournalState, now: number, veto: Stop | undefined): Stop | undefined {
  const { evidence, stop } = state;
  const { max_duration_seconds, failsafe_seconds } = state.pinned.target;
  // The normal end is the workflow's to restore, and so is any whose writer is about to. Once a restore has begun, the
  // failsafe waits in line behind it.
  const graceMs = stop?.stop.reason === 'observed' ? failsafe_seconds * 1000 : stop?.willRestore ? CLAIM_MS : 0;
  if (stop && (state.restorer || Math.abs(now - stop.at) >= graceMs)) return stop.stop;
  const urgent = (evidence && breach(state, evidence)) ?? veto;
  if (urgent) return urgent;
  if (evidence && now >= evidence.injectAt + max_duration_seconds * 1000) return { reason: 'max_duration' };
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
