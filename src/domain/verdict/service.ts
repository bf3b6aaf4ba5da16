// This module measures the service's outages and the pauses in watching it.

import { CLOCK_SKEW_MS } from '../readings.js';
import { seconds } from '../text.js';
import type { Rules, Span } from '../timeline.js';
import { type Issue, issue } from './issues.js';
import { detectionSpan, type FaultWindow } from './signals.js';
import { isTurned } from './spans.js';

const atLeastTwoSeconds = (pollSeconds: number): number => Math.max(2000, 3 * pollSeconds * 1000);

/** The longest that Smith may go without reading the service. */
export const pauseLimitMs = (rules: Rules): number => atLeastTwoSeconds(rules.service_poll_interval_seconds);

/** The longest that the monitoring may go without a new sample of the service. */
export const repeatLimitMs = (rules: Pick<Rules, 'poll_interval_seconds' | 'service_poll_interval_seconds'>): number =>
  atLeastTwoSeconds(Math.max(rules.poll_interval_seconds, rules.service_poll_interval_seconds));

export interface Outage {
  /** The last sample before it that was good; null if there was none. */
  goodAt: number | null;
  from: number;
  /** The last read that showed it. */
  seenUntil: number;
  /** The first read that showed it over. */
  overAt: number | null;
  why: string | undefined;
}

/** An `unknown` in the middle of an outage does not end it. */
function outagesOf(spans: Span[], isOut: (span: Span) => boolean): Outage[] {
  const outages: Outage[] = [];
  let goodAt: number | null = null;
  for (const span of spans.filter(({ status }) => status !== 'unknown')) {
    const last = outages.at(-1);
    const open = last?.overAt === null ? last : undefined;
    if (isOut(span) && open) open.seenUntil = span.to;
    else if (isOut(span)) outages.push({ goodAt, from: span.from, seenUntil: span.to, overAt: null, why: span.why });
    else if (open) open.overAt = span.from;
    if (!isOut(span)) goodAt = span.sampled_to;
  }
  return outages;
}

const sum = (lengths: number[]): number => lengths.reduce((total, length) => total + length, 0);

/** The breaker's test: the outage in which the time at the abort threshold, added up, reached the tolerance. */
export function breachOf(service: Span[], rules: Rules): (Outage & { count: number }) | undefined {
  const atThreshold = (span: Span): boolean =>
    rules.abort_threshold === 'down' ? span.status === 'down' : isTurned(span);
  let earlierMs = 0;
  for (const [index, outage] of outagesOf(service, atThreshold).entries()) {
    const seenMs = earlierMs + outage.seenUntil - outage.from;
    if (seenMs >= rules.failover_tolerance_seconds * 1000) return { ...outage, count: index + 1 };
    if (rules.version > 1) earlierMs += (outage.overAt ?? outage.seenUntil) - outage.from;
  }
  return undefined;
}

export interface Failover {
  /** `in_doubt`: it depends on when, between two samples, the outages began. */
  outcome: 'held' | 'broken' | 'in_doubt';
  outageMs: number;
}

/** A failed sample stands for the time until the next good one. It may also stand for the time since the last. */
export function failoverOf(service: Span[], rules: Rules, injectAt: number, endAt: number): Failover {
  const outages = outagesOf(service, isTurned);
  if (outages.length === 0) return { outcome: 'held', outageMs: 0 };
  const toleranceMs = rules.failover_tolerance_seconds * 1000;
  const lengths = outages.map(({ from, seenUntil, overAt }) => (overAt ?? Math.max(endAt, seenUntil)) - from);
  const outageMs = rules.version > 1 ? sum(lengths) : Math.max(...lengths);
  if (outageMs >= toleranceMs) return { outcome: 'broken', outageMs };
  const longestMs =
    outageMs + sum(outages.map(({ goodAt, from }) => Math.max(0, from - Math.max(goodAt ?? 0, injectAt))));
  return rules.version > 1 && longestMs > toleranceMs
    ? { outcome: 'in_doubt', outageMs: longestMs }
    : { outcome: 'held', outageMs };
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

export function pauseIssues(what: string, pauseMs: number, rules: Rules): Issue[] {
  if (pauseMs <= pauseLimitMs(rules)) return [];
  const [pause, limit] = [seconds(pauseMs / 1000), seconds(pauseLimitMs(rules) / 1000)];
  return [issue('interrupted', `Sampling of ${what} paused for ${pause} (limit ${limit}), which hides what happened.`)];
}

/** The longest that the monitoring had nothing new to say of the service. */
export function longestRepeatMs(service: Span[], endAt: number): number {
  const last = service.findLast((span) => span.sampled_to !== null);
  const lagMs = last?.sampled_to ? Math.min(last.to, endAt) - last.sampled_to - CLOCK_SKEW_MS : 0;
  return Math.max(0, lagMs, ...service.map((span) => span.longest_repeat_ms));
}

type Start = Pick<FaultWindow, 'injectAt' | 'sureAt'>;

/** From when a sample speaks for a service under a fault that was surely in effect, and had been detected. */
export const provingFrom = (probe: Span[], window: Start): number =>
  Math.max(window.sureAt, detectionSpan(probe, window.injectAt)?.sampled_from ?? 0);

export const clockMarginMs = (rules: Rules): number => (rules.service_clock_margin_seconds ?? 0) * 1000;

/** A monitor whose clock is ahead dates a sample from before the fault inside it, so its samples prove only later. */
export const serviceStart = ({ injectAt, sureAt }: Start, rules: Rules): Start => ({
  injectAt,
  sureAt: sureAt + clockMarginMs(rules),
});

export const healthyAfterDetection = (spans: Span[], probe: Span[], window: Start): boolean =>
  spans.some((span) => span.status === 'up' && (span.sampled_to ?? 0) >= provingFrom(probe, window));
