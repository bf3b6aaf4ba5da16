import { CLOCK_SKEW_MS } from '../readings.js';
import type { Rules, Span } from '../timeline.js';
import { detectionSpan, type FaultWindow } from './signals.js';
import { isTurned } from './spans.js';

const atLeastTwoSeconds = (pollSeconds: number): number => Math.max(2000, 3 * pollSeconds * 1000);

/** The longest that Smith may go without reading the service. */
export const pauseLimitMs = (rules: Rules): number => atLeastTwoSeconds(rules.service_poll_interval_seconds);

/** The longest that the monitoring may go without a new sample of the service. */
export const repeatLimitMs = (rules: Pick<Rules, 'poll_interval_seconds' | 'service_poll_interval_seconds'>): number =>
  atLeastTwoSeconds(Math.max(rules.poll_interval_seconds, rules.service_poll_interval_seconds));

export interface Outage {
  from: number;
  /** The last read that showed it. */
  seenUntil: number;
  /** The first read that showed it over. */
  overAt: number | null;
}

/** An `unknown` in the middle of an outage does not end it. */
function outagesOf(spans: Span[], isOut: (span: Span) => boolean): Outage[] {
  const outages: Outage[] = [];
  for (const span of spans) {
    const last = outages.at(-1);
    const open = last?.overAt === null ? last : undefined;
    if (isOut(span) && open) open.seenUntil = span.to;
    else if (isOut(span)) outages.push({ from: span.from, seenUntil: span.to, overAt: null });
    else if (open && span.status !== 'unknown') open.overAt = span.from;
  }
  return outages;
}

/** The watchdog's test: the service was seen at the abort threshold for the whole tolerance. */
export function breachOf(service: Span[], rules: Rules): Outage | undefined {
  const atThreshold = (span: Span): boolean =>
    rules.abort_threshold === 'down' ? span.status === 'down' : isTurned(span);
  return outagesOf(service, atThreshold).find(
    (outage) => outage.seenUntil - outage.from >= rules.failover_tolerance_seconds * 1000,
  );
}

/** How long the worst outage may have lasted, if that is past the tolerance. The doubt counts against the claim. */
export function brokenFailoverMs(service: Span[], rules: Rules, endAt: number): number | undefined {
  const lengths = outagesOf(service, isTurned).map(
    ({ from, seenUntil, overAt }) => (overAt ?? Math.max(endAt, seenUntil)) - from,
  );
  const longest = Math.max(-1, ...lengths);
  return longest >= rules.failover_tolerance_seconds * 1000 ? longest : undefined;
}

/** The longest stretch of the window with no readable sample. */
export function longestPauseMs(spans: Span[], injectAt: number, endAt: number): number {
  let longest = 0;
  let coveredUntil = injectAt;
  for (const span of spans.filter(({ status }) => status !== 'unknown')) {
    longest = Math.max(longest, span.from - coveredUntil, span.longest_pause_ms);
    coveredUntil = span.to;
  }
  return Math.max(longest, endAt - coveredUntil);
}

/** The longest that the monitoring had nothing new to say of the service. */
export function longestRepeatMs(service: Span[], endAt: number): number {
  const last = service.findLast((span) => span.sampled_to !== null);
  const lagMs = last?.sampled_to ? Math.min(last.to, endAt) - last.sampled_to - CLOCK_SKEW_MS : 0;
  return Math.max(0, lagMs, ...service.map((span) => span.longest_repeat_ms));
}

/** Whether `spans` hold a healthy sample that was made once the fault was in effect and had been detected. */
export function healthyAfterDetection(spans: Span[], probe: Span[], window: Omit<FaultWindow, 'endAt'>): boolean {
  const since = Math.max(window.faultAt, detectionSpan(probe, window.injectAt)?.sampled_from ?? 0);
  return spans.some((span) => span.status === 'up' && span.sampled_to !== null && span.sampled_to >= since);
}
