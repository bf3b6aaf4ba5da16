// This module holds the questions that several claims ask of a source's reads.

import { CLOCK_SKEW_MS, type Unknown } from '../shared/readings.js';
import { seconds } from '../shared/text.js';
import { abort, type FaultWindow, type Issue, issue, type Row } from './claim.js';
import type { Rules, Span } from './timeline.js';

/** This many unknown or unreadable answers in a row, and the source counts as lost. */
export const LOST_AFTER_READS = 3;

export const ORACLE_LOST: Row = {
  kind: 'oracle_lost',
  effect: 'abort',
  severity: null,
  route: ['niobe'],
  advice: ({ target }) => ({
    why: `The monitoring of ${target} went quiet with the fault, so a real failure would look like no data, not like an outage.`,
    actions: ['Probe from outside the part that fails, and alert on data that is absent or stale.'],
  }),
};

export const lostOracle = (spans: Span[]): Unknown | undefined =>
  spans.find((span) => span.reads >= LOST_AFTER_READS && span.unknown)?.unknown;

export function lostIssues(what: string, lost: Unknown | null | undefined): Issue[] {
  if (!lost) return [];
  const sentence = `${what} was lost: three times in a row it ${lost.detail}.`;
  return [issue(ORACLE_LOST, sentence, lost.cause === 'unreadable' ? null : 'high')];
}

export const afterInject = (at: number, injectAt: number): string =>
  `${seconds(Math.max(0, at - injectAt) / 1000)} after the inject`;

export const isTurned = (span: Span): boolean => span.status === 'degraded' || span.status === 'down';

/** Reads that repeat a sample are usual. They raise a doubt only of a probe that was never seen to turn. */
export const mayBeStuck = (probe: Span[]): boolean => !probe.some(isTurned);

/** Only samples made after the inject began say anything about the fault. */
export const freshSpans = (spans: Span[], injectAt: number): Span[] =>
  spans.filter((span) => span.sampled_from !== null && span.sampled_from >= injectAt);

export const detectionSpan = (probe: Span[], injectAt: number): Span | undefined =>
  freshSpans(probe, injectAt).find(isTurned);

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

export type Start = Pick<FaultWindow, 'injectAt' | 'sureAt'>;

/** From when a sample speaks for a fault that was surely in effect, and had been detected. */
export const provingFrom = (probe: Span[], window: Start): number =>
  Math.max(window.sureAt, detectionSpan(probe, window.injectAt)?.sampled_from ?? 0);

export const healthyAfterDetection = (spans: Span[], probe: Span[], window: Start): boolean =>
  spans.some((span) => span.status === 'up' && (span.sampled_to ?? 0) >= provingFrom(probe, window));

/** The longest that Smith may go without a read, at this poll interval. */
export const pauseLimitMs = (pollSeconds: number): number => Math.max(2000, 3 * pollSeconds * 1000);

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

export function pauseIssues(what: string, pauseMs: number, rules: Rules, advice = ''): Issue[] {
  const limitMs = pauseLimitMs(rules.service_poll_interval_seconds);
  if (pauseMs <= limitMs) return [];
  const [pause, limit] = [seconds(pauseMs / 1000), seconds(limitMs / 1000)];
  return [
    abort(
      'interrupted',
      `Sampling of ${what} paused for ${pause} (limit ${limit}), which hides what happened.${advice}`,
    ),
  ];
}
