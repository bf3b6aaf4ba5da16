// This module finds the rows of the verdict table that concern the service and the breaker.

import { seconds } from '../text.js';
import type { Rules, Span, Timeline } from '../timeline.js';
import { stepIssues } from './clock-issues.js';
import { denialTrips } from './denial-issues.js';
import { type Issue, issue } from './issues.js';
import {
  breachOf,
  failoverOf,
  healthyAfterDetection,
  longestPauseMs,
  longestRepeatMs,
  pauseIssues,
  provingFrom,
  repeatLimitMs,
  serviceStart,
} from './service.js';
import { lostIssue } from './signal-issues.js';
import { afterInject, type FaultWindow } from './signals.js';
import { lostOracle } from './spans.js';

const SLOW = { times: 3, byMs: 250 };

function breachIssues(service: Span[], injectAt: number, rules: Rules): Issue[] {
  const breach = breachOf(service, rules);
  if (!breach) return [];
  const down = service.some((span) => span.status === 'down');
  const tolerance = `failover_tolerance_seconds (${seconds(rules.failover_tolerance_seconds)})`;
  const what = `The service was ${down ? 'down' : 'degraded'} ${afterInject(breach.from, injectAt)}`;
  const past =
    rules.failover_tolerance_seconds === 0
      ? `${tolerance} allows no failed sample`
      : `${breach.count > 1 ? `its ${breach.count} outages together` : 'the outage'} outlasted ${tolerance}`;
  const sentence = `${what}${breach.why ? `: it ${breach.why}` : ''}. That is the abort threshold, and ${past}.`;
  return [issue('blast_radius_exceeded', sentence, down && rules.expects_failover ? 'critical' : undefined)];
}

/** What the failsafe ends a fault for. It needs no window, so it also holds while the inject is still running. */
export function breakerIssues(
  signals: Pick<Timeline, 'service' | 'must_deny' | 'denials' | 'clock_steps'>,
  injectAt: number,
  rules: Rules,
): Issue[] {
  const { through, lost } = denialTrips(signals, injectAt, rules);
  const lostService = lostOracle(signals.service);
  return [
    ...through,
    ...breachIssues(signals.service, injectAt, rules),
    ...stepIssues(signals.clock_steps, injectAt),
    ...(lostService ? [lostIssue('The service probe', lostService)] : []),
    ...lost,
  ];
}

export function failoverIssues(service: Span[], rules: Rules, window: FaultWindow): Issue[] {
  if (!rules.expects_failover || breachOf(service, rules)) return [];
  const { outcome, outageMs } = failoverOf(service, rules, window.injectAt, window.endAt);
  const [outage, tolerance] = [seconds(outageMs / 1000), seconds(rules.failover_tolerance_seconds)];
  const why = service.find((span) => span.why)?.why;
  if (outcome === 'broken') {
    const sentence = `Failover did not hold: the service was not up for ${outage} in all (failover_tolerance_seconds is ${tolerance}).`;
    return [issue('failover_broken', why ? `${sentence} It ${why}.` : sentence)];
  }
  const doubt = `The service may have been out for as long as ${outage} (tolerance ${tolerance}), and its samples are too far apart to tell. Lower service_poll_interval_seconds.`;
  return outcome === 'in_doubt' ? [issue('interrupted', doubt)] : [];
}

export function slownessIssues({ traffic }: Timeline): Issue[] {
  const [before, under] = [traffic?.baseline.p95_ms ?? Infinity, traffic?.fault.p95_ms ?? 0];
  if (under < SLOW.times * before || under < before + SLOW.byMs) return [];
  return [
    issue(
      'service_slowed',
      `The service slowed down: its p95 latency went from ${before} ms to ${under} ms under the fault.`,
    ),
  ];
}

function unseenIssues({ service, probe }: Timeline, window: FaultWindow, rules: Rules): Issue[] {
  if (!rules.expects_failover && rules.version === 1) return [];
  const repeatMs = longestRepeatMs(service, window.endAt);
  if (repeatMs > repeatLimitMs(rules)) {
    const sentence =
      `The monitoring made no new sample of the service for ${seconds(repeatMs / 1000)} ` +
      `(limit ${seconds(repeatLimitMs(rules) / 1000)}, three polls), so an outage would not have been seen.`;
    return [issue('oracle_lost', sentence, 'high')];
  }
  const start = serviceStart(window, rules);
  const isSeen = rules.expects_failover
    ? failoverOf(service, rules, window.injectAt, window.endAt).outcome === 'broken' ||
      healthyAfterDetection(service, probe, start)
    : service.some((span) => (span.sampled_to ?? 0) >= provingFrom(probe, start));
  return isSeen ? [] : [issue('interrupted', 'No good sample of the service was made after the fault was detected.')];
}

/** Where the service's samples are too few to vouch for the whole window. */
export const coverageIssues = (timeline: Timeline, window: FaultWindow, rules: Rules): Issue[] => [
  ...pauseIssues('the service', longestPauseMs(timeline.service, window.injectAt, window.endAt), rules),
  ...unseenIssues(timeline, window, rules),
];
