// This module is the claim that users are still served. The service is also the circuit breaker, so it is watched and
// held to its abort threshold whether or not a target expects failover.

import type { RunRecord } from '../evidence/record.js';
import { CLOCK_SKEW_MS } from '../shared/readings.js';
import { plural, seconds } from '../shared/text.js';
import {
  abort,
  type Claim,
  type Ended,
  failed,
  type Fact,
  type Issue,
  issue,
  type Judged,
  type Results,
  type Row,
  skipped,
} from './claim.js';
import { poll } from './polling.js';
import { inSeconds } from './signal.js';
import {
  afterInject,
  healthyAfterDetection,
  isTurned,
  longestPauseMs,
  lostIssues,
  lostOracle,
  ORACLE_LOST,
  pauseIssues,
  pauseLimitMs,
  provingFrom,
  type Start,
} from './spans.js';
import type { Rules, Span, Timeline, Traffic } from './timeline.js';

const SLOW = { times: 3, byMs: 250 };
/** The kinds with `isDirect`, whose samples Smith dates itself. Workflows load claims, so this cannot ask the kinds. */
const OWN_CHECKS = ['http', 'tcp', 'command'];

const BREACH: Row = {
  kind: 'blast_radius_exceeded',
  effect: 'abort',
  severity: 'high',
  route: ['niobe', 'switch'],
  advice: ({ target, rules, inject_action: fault }) =>
    rules.expects_failover
      ? {
          why: `${target} is claimed to be redundant, but its service failed under ${fault}. Either that part is a single point of failure, or traffic leaves it too slowly.`,
          actions: [
            'Check that a spare exists, is healthy and takes the traffic without anyone stepping in.',
            'If requests wait for a retry and are then served, shorten that wait. If users can bear it, set timeout_seconds in service_probe above it.',
          ],
        }
      : {
          why: `${target} claims no failover, but its service was out for longer than the target allows, so the run was cut short.`,
          actions: [
            'If the outage is expected, set failover_tolerance_seconds to how long it may last: long enough for the alert to come.',
            `If it is not, narrow ${fault}, or find what else depends on the part that it breaks.`,
          ],
        },
};

const BROKEN: Row = {
  kind: 'failover_broken',
  effect: 'fail',
  severity: 'high',
  route: ['niobe', 'switch'],
  advice: ({ target }) => ({
    why: `${target} is claimed to be redundant, but its users felt the loss of one part.`,
    actions: ['Check how fast traffic leaves the failed part, and that what remains can carry all of it.'],
  }),
};

const SLOWED: Row = {
  kind: 'service_slowed',
  effect: 'none',
  severity: 'medium',
  route: ['niobe', 'switch'],
  advice: ({ target }) => ({
    why: `The users of ${target} were served, but had to wait, and nothing counts that as an outage.`,
    actions: [
      'Find what requests wait for, such as a timeout before a retry. If the wait is acceptable, set max_latency_ms on the target to the most that is.',
    ],
  }),
};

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
export function outagesOf(spans: Span[], isOut: (span: Span) => boolean): Outage[] {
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

export const outagesAtThreshold = (service: Span[], rules: Rules): Outage[] =>
  outagesOf(service, (span) => (rules.abort_threshold === 'down' ? span.status === 'down' : isTurned(span)));

/** A failed sample stands for the time until the next good one. */
export const lengthOf = ({ from, seenUntil, overAt }: Outage, endAt: number): number =>
  (overAt ?? Math.max(endAt, seenUntil)) - from;

type Breach = Outage & { count: number };

/** The breaker's test: the outage in which the time at the abort threshold, added up, reached the tolerance. */
function breachOf(service: Span[], rules: Rules): Breach | undefined {
  let earlierMs = 0;
  for (const [index, outage] of outagesAtThreshold(service, rules).entries()) {
    const seenMs = earlierMs + outage.seenUntil - outage.from;
    if (seenMs >= rules.failover_tolerance_seconds * 1000) return { ...outage, count: index + 1 };
    earlierMs += lengthOf(outage, 0);
  }
  return undefined;
}

export interface Failover {
  /** `in_doubt`: it depends on when, between two samples, the outages began. */
  outcome: 'held' | 'broken' | 'in_doubt';
  outageMs: number;
}

const sum = (lengths: number[]): number => lengths.reduce((total, length) => total + length, 0);

function failoverOf(service: Span[], rules: Rules, injectAt: number, endAt: number): Failover {
  const outages = outagesOf(service, isTurned);
  if (outages.length === 0) return { outcome: 'held', outageMs: 0 };
  const toleranceMs = rules.failover_tolerance_seconds * 1000;
  const outageMs = sum(outages.map((outage) => lengthOf(outage, endAt)));
  if (outageMs >= toleranceMs) return { outcome: 'broken', outageMs };
  // A failed sample may also stand for the time since the last good one.
  const longestMs =
    outageMs + sum(outages.map(({ goodAt, from }) => Math.max(0, from - Math.max(goodAt ?? 0, injectAt))));
  return longestMs > toleranceMs ? { outcome: 'in_doubt', outageMs: longestMs } : { outcome: 'held', outageMs };
}

/** The longest that the monitoring may go without a new sample of the service. */
export const repeatLimitMs = (rules: Pick<Rules, 'poll_interval_seconds' | 'service_poll_interval_seconds'>): number =>
  pauseLimitMs(Math.max(rules.poll_interval_seconds, rules.service_poll_interval_seconds));

/** The longest that the monitoring had nothing new to say of the service. */
function longestRepeatMs(service: Span[], endAt: number): number {
  const last = service.findLast((span) => span.sampled_to !== null);
  const lagMs = last?.sampled_to ? Math.min(last.to, endAt) - last.sampled_to - CLOCK_SKEW_MS : 0;
  return Math.max(0, lagMs, ...service.map((span) => span.longest_repeat_ms));
}

const clockMarginMs = (rules: Rules): number => (rules.service_clock_margin_seconds ?? 0) * 1000;

/** A monitor whose clock is ahead dates a sample from before the fault inside it, so its samples prove only later. */
export const serviceStart = ({ injectAt, sureAt }: Start, rules: Rules): Start => ({
  injectAt,
  sureAt: sureAt + clockMarginMs(rules),
});

export function serviceTrips(service: Span[], breach: Breach | undefined, injectAt: number, rules: Rules): Issue[] {
  const lost = lostIssues('The service probe', lostOracle(service));
  if (!breach) return lost;
  const down = service.some((span) => span.status === 'down');
  const tolerance = `failover_tolerance_seconds (${seconds(rules.failover_tolerance_seconds)})`;
  const what = `The service was ${down ? 'down' : 'degraded'} ${afterInject(breach.from, injectAt)}`;
  const past =
    rules.failover_tolerance_seconds === 0
      ? `${tolerance} allows no failed sample`
      : `${breach.count > 1 ? `its ${breach.count} outages together` : 'the outage'} outlasted ${tolerance}`;
  const allowance = rules.expects_failover
    ? ''
    : ' This target claims no failover: to allow the outage, raise that key.';
  const sentence = `${what}${breach.why ? `: it ${breach.why}` : ''}. That is the abort threshold, and ${past}.${allowance}`;
  return [issue(BREACH, sentence, down && rules.expects_failover ? 'critical' : 'high'), ...lost];
}

/** For a service that stayed short of its abort threshold. */
export function outageIssues({ timeline, rules }: Ended, { outcome, outageMs }: Failover): Issue[] {
  if (!rules.expects_failover || outcome === 'held') return [];
  const [outage, tolerance] = [seconds(outageMs / 1000), seconds(rules.failover_tolerance_seconds)];
  if (outcome === 'in_doubt') {
    const sentence = `The service may have been out for as long as ${outage} (tolerance ${tolerance}), and its samples are too far apart to tell. Lower service_poll_interval_seconds.`;
    return [abort('interrupted', sentence)];
  }
  const why = timeline.service.find((span) => span.why)?.why;
  const sentence = `Failover did not hold: the service was not up for ${outage} in all (failover_tolerance_seconds is ${tolerance}).`;
  return [issue(BROKEN, why ? `${sentence} It ${why}.` : sentence)];
}

function slownessIssues({ traffic }: Timeline, { max_latency_ms: limit }: Rules): Issue[] {
  const [before, under] = [traffic?.baseline.p95_ms ?? Infinity, traffic?.fault.p95_ms ?? 0];
  if (limit !== undefined) {
    const sentence = `The service's p95 latency was ${under} ms under the fault, which is over max_latency_ms (${limit}).`;
    return under > limit ? [issue(SLOWED, sentence)] : [];
  }
  const sentence = `The service slowed down: its p95 latency went from ${before} ms to ${under} ms under the fault.`;
  return under >= SLOW.times * before && under >= before + SLOW.byMs ? [issue(SLOWED, sentence)] : [];
}

export const servicePauses = ({ timeline, window, rules }: Ended): Issue[] =>
  pauseIssues(
    'the service',
    longestPauseMs(timeline.service, window.injectAt, window.endAt),
    rules,
    ' A slow answer counts as a pause. To allow one, raise service_poll_interval_seconds.',
  );

/** Where the service was read all along, and still no sample speaks for it under the fault. */
export function unseenIssues({ timeline: { service, probe }, window, rules }: Ended, { outcome }: Failover): Issue[] {
  const repeatMs = longestRepeatMs(service, window.endAt);
  if (repeatMs > repeatLimitMs(rules)) {
    const sentence =
      `The monitoring made no new sample of the service for ${seconds(repeatMs / 1000)} ` +
      `(limit ${seconds(repeatLimitMs(rules) / 1000)}, three polls), so an outage would not have been seen.`;
    return [issue(ORACLE_LOST, sentence, 'high')];
  }
  const start = serviceStart(window, rules);
  const isSeen = rules.expects_failover
    ? outcome === 'broken' || healthyAfterDetection(service, probe, start)
    : service.some((span) => (span.sampled_to ?? 0) >= provingFrom(probe, start));
  return isSeen ? [] : [abort('interrupted', 'No good sample of the service was made after the fault was detected.')];
}

/** `measure` says what the outages came to. An inject that failed has no window, and may still have broken the service. */
export function serviceResults({ timeline, rules, isCovered }: Judged, measure = failoverOf): Partial<Results> {
  const { service, inject_at, restore, traffic, fault_remarks = [] } = timeline;
  const wasInjected = inject_at !== null && restore !== null;
  const outcome = wasInjected ? measure(service, rules, inject_at, restore.started_at).outcome : 'in_doubt';
  const wasTried = isCovered && !fault_remarks.includes('took_no_traffic');
  const held = outcome === 'broken' ? false : (wasTried && outcome === 'held') || null;
  return {
    failover: {
      claimed: rules.expects_failover,
      held: rules.expects_failover ? held : null,
      samples: sum(service.map((span) => (span.status === 'unknown' ? 0 : span.reads))),
      longest_gap_s: wasInjected ? inSeconds(longestPauseMs(service, inject_at, restore.started_at)) : null,
    },
    service: traffic,
  };
}

const failoverIn = ({ timeline, rules, window }: Ended): Failover =>
  failoverOf(timeline.service, rules, window.injectAt, window.endAt);

function failoverFact({ claimed, held, samples, longest_gap_s }: RunRecord['failover']): string {
  if (!claimed) return 'not claimed';
  if (held === null) return 'not judged';
  return `${held ? 'held' : 'did not hold'} (${plural(samples, 'sample')}, longest gap ${seconds(longest_gap_s ?? 0)})`;
}

const loadFact = ({ requests, failures, p50_ms, p95_ms }: Traffic['fault']): string =>
  `${plural(requests, 'request')}, ${failures} failed${p50_ms === null ? '' : `, p50 ${p50_ms} ms, p95 ${p95_ms} ms`}`;

export const failover = {
  keys: (field) => ({
    service_probe: field.serviceProbe.describe('The service, as users see it. Its failure ends the fault.'),
    expects_failover: field.flag.describe('Whether the service must stay up.'),
    service_poll_interval_seconds: field.interval.describe(
      'How often service_probe and must_deny are read. Default: 1, or a shorter poll.',
    ),
    abort_threshold: field
      .choice(['degraded', 'down'])
      .optional()
      .describe('The service status that trips the failsafe. Default: degraded.'),
    failover_tolerance_seconds: field.secondsOrNone.describe(
      'How long in all the service may be at the abort threshold. Default: 0.',
    ),
    max_latency_ms: field
      .integer({ min: 1, max: 86_400_000 })
      .optional()
      .describe(
        "The service's p95 latency above which a slowdown is a finding. Default: the service probe's, else 3 times the baseline's and 250 ms more.",
      ),
  }),
  rules: (card) => ({
    expects_failover: card.expects_failover,
    abort_threshold: card.abort_threshold,
    failover_tolerance_seconds: card.failover_tolerance_seconds,
    ...(card.max_latency_ms !== undefined && { max_latency_ms: card.max_latency_ms }),
    ...(!OWN_CHECKS.includes(card.service_probe_type) && { service_clock_margin_seconds: CLOCK_SKEW_MS / 1000 }),
  }),

  isMade: ({ drill }) => drill?.watches_service ?? true,

  async sample(run, pace, onNews) {
    const first = run.outside.sources().service;
    if (!first) return;
    await poll(run, {
      ...pace,
      finishesRead: true,
      read: () => (run.outside.sources().service ?? first).read(run.state.references.service),
      onRead: async (read) => {
        // A failsafe that was frozen and replaced has nothing new to say.
        if (run.state.failsafe?.writer === run.journal.writer) await run.note({ type: 'service', read });
        onNews();
        return false;
      },
    });
  },
  trips: ({ service }, injectAt, rules) => serviceTrips(service, breachOf(service, rules), injectAt, rules),
  hasSampleSince({ evidence, rules, sureAt }, since, now) {
    const { service, probe, injectAt } = evidence;
    // Where failover is broken or not claimed, any new sample shows that the breaker could see.
    const needsHealth = rules.expects_failover && failoverOf(service.spans, rules, injectAt, now).outcome !== 'broken';
    const last = service.spans.slice(-1).map((span) => (needsHealth ? span : { ...span, status: 'up' as const }));
    const start = serviceStart({ injectAt, sureAt }, rules);
    const patienceMs = repeatLimitMs(rules) + clockMarginMs(rules) + rules.failover_tolerance_seconds * 1000 + 1000;
    return ((last[0]?.to ?? 0) >= since && healthyAfterDetection(last, probe.spans, start)) || now > since + patienceMs;
  },

  rows: [BREACH, BROKEN, SLOWED],
  issues: (run) => [
    ...(breachOf(run.timeline.service, run.rules) ? [] : outageIssues(run, failoverIn(run))),
    ...slownessIssues(run.timeline, run.rules),
  ],
  gaps: (run) => [...servicePauses(run), ...unseenIssues(run, failoverIn(run))],
  results: (run) => serviceResults(run),

  terms: (card) => [['Failover', card.expects_failover ? 'claimed: the service stays up' : 'not claimed']],
  facts: ({ failover, service }) => [
    ['Failover', failoverFact(failover)],
    ...(service
      ? [['Service', `${loadFact(service.fault)} (baseline: ${loadFact(service.baseline)})`] satisfies Fact]
      : []),
  ],
  testCases({ failover: { claimed, held } }, { failure, aborted }) {
    const judged =
      held === null ? skipped('Failover was not judged.') : held ? undefined : failed('Failover did not hold.');
    const result = claimed ? (aborted ?? judged) : skipped('The target does not claim failover.');
    return [{ name: 'failover', result: failure ?? result }];
  },
} satisfies Claim;
