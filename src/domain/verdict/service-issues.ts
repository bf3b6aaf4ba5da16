import { seconds } from '../text.js';
import type { Rules, Span, Timeline } from '../timeline.js';
import { type Issue, issue } from './issues.js';
import {
  breachOf,
  brokenFailoverMs,
  healthyAfterDetection,
  longestPauseMs,
  longestRepeatMs,
  pauseLimitMs,
  repeatLimitMs,
} from './service.js';
import { lostIssue } from './signal-issues.js';
import type { FaultWindow } from './signals.js';
import { isTurned, lostOracle } from './spans.js';

/** What the watchdog stops a run for. It needs no window, so it also holds while the inject is still running. */
export function watchdogIssues(
  { service, must_deny }: Pick<Timeline, 'service' | 'must_deny'>,
  injectAt: number,
  rules: Rules,
): Issue[] {
  const after = (at: number): string => `${seconds(Math.max(0, at - injectAt) / 1000)} after the inject`;
  const issues: Issue[] = [];
  const through = must_deny.find(isTurned);
  if (through) issues.push(issue('failed_open', `The request that must be denied got through ${after(through.from)}.`));
  const breach = breachOf(service, rules);
  if (breach) {
    const down = service.some((span) => span.status === 'down');
    const tolerance = rules.failover_tolerance_seconds;
    const stayed = tolerance > 0 ? ` and stayed so past the tolerance of ${seconds(tolerance)}` : '';
    const sentence = `The service was ${down ? 'down' : 'degraded'} ${after(breach.from)}${stayed}, which is the abort threshold.`;
    issues.push(issue('blast_radius_exceeded', sentence, down && rules.expects_failover ? 'critical' : undefined));
  }
  const lostService = lostOracle(service);
  if (lostService) issues.push(lostIssue('The service probe', lostService));
  const lostDeny = lostOracle(must_deny);
  if (lostDeny) issues.push(lostIssue('The must_deny check', { ...lostDeny, cause: 'unreadable' }));
  return issues;
}

export function failoverIssues(service: Span[], rules: Rules, endAt: number): Issue[] {
  const outageMs =
    rules.expects_failover && !breachOf(service, rules) ? brokenFailoverMs(service, rules, endAt) : undefined;
  if (outageMs === undefined) return [];
  const tolerance = seconds(rules.failover_tolerance_seconds);
  return [
    issue(
      'failover_broken',
      `Failover did not hold: the service was not up for ${seconds(outageMs / 1000)} (tolerance ${tolerance}).`,
    ),
  ];
}

/** Where the samples are too few to vouch for the whole window. */
export function coverageIssues({ service, must_deny, probe }: Timeline, window: FaultWindow, rules: Rules): Issue[] {
  const paused = (what: string, spans: Span[]): Issue[] => {
    const pauseMs = longestPauseMs(spans, window.injectAt, window.endAt);
    const limit = seconds(pauseLimitMs(rules) / 1000);
    return pauseMs > pauseLimitMs(rules)
      ? [
          issue(
            'interrupted',
            `Sampling of ${what} paused for ${seconds(pauseMs / 1000)} (limit ${limit}), which hides what happened.`,
          ),
        ]
      : [];
  };
  const unseen = (what: string, spans: Span[]): Issue[] =>
    healthyAfterDetection(spans, probe, window)
      ? []
      : [issue('interrupted', `No good sample of ${what} was made after the fault was detected.`)];

  const issues = paused('the service', service);
  if (rules.expects_failover) {
    const repeatMs = longestRepeatMs(service, window.endAt);
    if (repeatMs > repeatLimitMs(rules)) {
      const sentence =
        `The monitoring made no new sample of the service for ${seconds(repeatMs / 1000)} ` +
        `(limit ${seconds(repeatLimitMs(rules) / 1000)}, three polls), so failover is unproven.`;
      issues.push(issue('oracle_lost', sentence, 'high'));
    } else if (brokenFailoverMs(service, rules, window.endAt) === undefined) {
      issues.push(...unseen('the service', service));
    }
  }
  if (rules.must_deny) issues.push(...paused('must_deny', must_deny), ...unseen('must_deny', must_deny));
  return issues;
}
