// This module times the detection and the alerts against their SLAs.

import { CLOCK_SKEW_MS } from '../readings.js';
import { seconds } from '../text.js';
import type { AlertTrace, Rules, Span } from '../timeline.js';
import { isTurned } from './spans.js';

/** The injection window. The fault took effect between `faultAt`, where the SLA clocks start, and `sureAt`. */
export interface FaultWindow {
  injectAt: number;
  faultAt: number;
  sureAt: number;
  endAt: number;
}

export interface Timing {
  /** `open`: the evidence does not show whether the SLA was kept. */
  outcome: 'in_time' | 'late' | 'never' | 'open';
  elapsedMs: number | null;
  /** How much sooner the signal can have come. */
  resolutionMs?: number;
}

/** A quiet read this near the deadline shows that the signal had not come by then. */
export const DEADLINE_SLACK_MS = 500;

export const afterInject = (at: number, injectAt: number): string =>
  `${seconds(Math.max(0, at - injectAt) / 1000)} after the inject`;

/** `quietAt` is the latest moment before `seenAt` at which the signal is known to have been absent. */
function timingOf(seenAt: number | null, quietAt: number, window: FaultWindow, slaSeconds: number): Timing {
  const deadline = window.faultAt + slaSeconds * 1000;
  const missed = window.endAt >= deadline && quietAt >= deadline - DEADLINE_SLACK_MS;
  if (seenAt === null || seenAt > window.endAt) return { outcome: missed ? 'never' : 'open', elapsedMs: null };
  return {
    outcome: seenAt <= deadline ? 'in_time' : missed ? 'late' : 'open',
    elapsedMs: Math.max(0, seenAt - window.faultAt),
    resolutionMs: Math.max(0, seenAt - Math.max(quietAt, window.faultAt)),
  };
}

/** Only samples made after the inject began say anything about the fault. */
export const freshSpans = (spans: Span[], injectAt: number): Span[] =>
  spans.filter((span) => span.sampled_from !== null && span.sampled_from >= injectAt);

export const detectionSpan = (probe: Span[], injectAt: number): Span | undefined =>
  freshSpans(probe, injectAt).find(isTurned);

export const hasSampledFault = (probe: Span[], { sureAt }: FaultWindow): boolean =>
  probe.some((span) => (span.sampled_to ?? 0) >= sureAt);

export function detectionTiming(probe: Span[], window: FaultWindow, rules: Rules): Timing {
  const turned = detectionSpan(probe, window.injectAt);
  // A monitor that samples too rarely is late. One that never samples again is lost, which is another row.
  const ups = turned || hasSampledFault(probe, window) ? probe.filter(({ status }) => status === 'up') : [];
  const known = rules.version > 1 ? ups : freshSpans(probe, window.injectAt);
  const quiet = known.findLast((span) => !turned || span.from < turned.from);
  return timingOf(turned?.from ?? null, quiet?.to ?? -Infinity, window, rules.detect_sla_seconds);
}

export function alertTiming(trace: AlertTrace, window: FaultWindow, slaSeconds: number): Timing {
  // An alert's own time also shows that it was not there earlier.
  const quietAt = Math.max(trace.last_quiet_at ?? -Infinity, (trace.began_at ?? -Infinity) - DEADLINE_SLACK_MS);
  return timingOf(trace.seen_at, quietAt, window, slaSeconds);
}

/** The probe went back to `up` while the fault was still live. */
export function flapped(probe: Span[], window: FaultWindow): boolean {
  const turned = detectionSpan(probe, window.injectAt);
  return (
    turned !== undefined &&
    probe.some((span) => span.status === 'up' && span.from > turned.from && span.from < window.endAt)
  );
}

/** Whether a signal came before the fault can have: by Smith's own reading, or by its date. */
export const isBeforeFault = (seenAt: number, datedAt: number, faultAt: number): boolean =>
  seenAt < faultAt || datedAt < faultAt - CLOCK_SKEW_MS;

/** The probe had turned before the fault, so the fault cannot take the credit. */
export const turnedEarly = (probe: Span[], faultAt: number): boolean =>
  probe.some((span) => isTurned(span) && isBeforeFault(span.from, span.sampled_from ?? Infinity, faultAt));
