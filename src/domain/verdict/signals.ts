import { CLOCK_SKEW_MS } from '../readings.js';
import type { AlertTrace, Span } from '../timeline.js';
import { isTurned } from './spans.js';

/** The injection window, and the start of the SLA clocks within it. */
export interface FaultWindow {
  injectAt: number;
  faultAt: number;
  endAt: number;
}

/** `open`: the evidence does not show whether the SLA was kept. */
export type Timing = { outcome: 'in_time' | 'late' | 'never' | 'open'; elapsedMs: number | null };

/** A quiet read this near the deadline shows that the signal had not come by then. */
const DEADLINE_SLACK_MS = 500;

interface Sighting {
  seenAt: number | null;
  /** The latest moment before `seenAt` at which the signal is known to have been absent. */
  quietAt: number | null;
}

function timingOf({ seenAt, quietAt }: Sighting, window: FaultWindow, slaSeconds: number): Timing {
  const deadline = window.faultAt + slaSeconds * 1000;
  const missed = window.endAt >= deadline && quietAt !== null && quietAt >= deadline - DEADLINE_SLACK_MS;
  if (seenAt === null || seenAt > window.endAt) return { outcome: missed ? 'never' : 'open', elapsedMs: null };
  const elapsedMs = Math.max(0, seenAt - window.faultAt);
  if (seenAt <= deadline) return { outcome: 'in_time', elapsedMs };
  return { outcome: missed ? 'late' : 'open', elapsedMs };
}

/** Only samples made after the inject began say anything about the fault. */
export const freshSpans = (spans: Span[], injectAt: number): Span[] =>
  spans.filter((span) => span.sampled_from !== null && span.sampled_from >= injectAt);

export const detectionSpan = (probe: Span[], injectAt: number): Span | undefined =>
  freshSpans(probe, injectAt).find(isTurned);

export function detectionTiming(probe: Span[], window: FaultWindow, slaSeconds: number): Timing {
  const turned = detectionSpan(probe, window.injectAt);
  const quiet = freshSpans(probe, window.injectAt).findLast((span) => !turned || span.from < turned.from);
  return timingOf({ seenAt: turned?.from ?? null, quietAt: quiet?.to ?? null }, window, slaSeconds);
}

export function alertTiming(trace: AlertTrace, window: FaultWindow, slaSeconds: number): Timing {
  // An alert's own time also shows that it was not there earlier.
  const quietAt = Math.max(trace.last_quiet_at ?? -Infinity, (trace.began_at ?? -Infinity) - DEADLINE_SLACK_MS);
  return timingOf({ seenAt: trace.seen_at, quietAt }, window, slaSeconds);
}

/** The probe went back to `up` while the fault was still live. */
export function flapped(probe: Span[], window: FaultWindow): boolean {
  const turned = detectionSpan(probe, window.injectAt);
  return (
    turned !== undefined &&
    probe.some((span) => span.status === 'up' && span.from > turned.from && span.from < window.endAt)
  );
}

/** The probe had turned before the inject, so the fault cannot take the credit. */
export const turnedEarly = (probe: Span[], injectAt: number): boolean =>
  probe.some((span) => isTurned(span) && span.sampled_from !== null && span.sampled_from < injectAt - CLOCK_SKEW_MS);
