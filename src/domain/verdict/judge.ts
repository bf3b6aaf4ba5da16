import type { AlertResult, RunRecord, SignalResult } from '../record.js';
import type { TargetCard } from '../target.js';
import type { AbortReason, Rules, Stop, Timeline } from '../timeline.js';
import { type Agent, highestSeverity, type Issue, issue, routingOf, type Severity } from './issues.js';
import { coverageIssues, failoverIssues, watchdogIssues } from './service-issues.js';
import { brokenFailoverMs, longestPauseMs } from './service.js';
import { alertIssues, detectionIssues } from './signal-issues.js';
import { alertTiming, detectionTiming, type FaultWindow, type Timing } from './signals.js';

export interface Judgement extends Pick<
  RunRecord,
  'verdict' | 'abort_reason' | 'detection' | 'alert' | 'failover' | 'restore_confirmed' | 'reasons'
> {
  /** The rows of the verdict table that the run matched, the deciding one first. */
  issues: Issue[];
  /** Null when the run raises no finding. */
  severity: Severity | null;
  suggested_next: Agent[];
}

export function rulesOf(card: TargetCard): Rules {
  return {
    detect_sla_seconds: card.detect_sla_seconds,
    alert_sla_seconds: card.alert_sla_seconds,
    expects_failover: card.expects_failover,
    abort_threshold: card.abort_threshold,
    failover_tolerance_seconds: card.failover_tolerance_seconds,
    poll_interval_seconds: card.poll_interval_seconds,
    service_poll_interval_seconds: card.service_poll_interval_seconds,
    must_deny: card.must_deny_type !== null,
    network_path: card.network_path,
    attested_control: card.attested_control ?? null,
  };
}

const STOPS: Record<AbortReason, string> = {
  blast_radius_exceeded: 'The service reached the abort threshold.',
  failed_open: 'The request that must be denied got through.',
  unhealthy_baseline: 'The baseline was not healthy.',
  alert_already_firing: 'A matching alert was firing before the inject.',
  inject_failed: 'The inject action failed.',
  fault_not_effective: 'The inject action succeeded, but fault_check never saw the fault.',
  oracle_lost: 'A source could no longer be read.',
  kill_switch: 'The kill switch stopped the run.',
  cancelled: 'The run was cancelled.',
  blackout: 'A blackout stopped the run.',
  timeout: 'The maximum duration came before both SLAs had passed.',
  interrupted: 'The run was interrupted.',
};

const NOT_SEEN: Timing = { outcome: 'open', elapsedMs: null };

/** The reason to abort that lies in the stop itself, if it is not the normal end of watching. */
function stopIssue({ reason, detail }: Stop, window: FaultWindow | undefined, rules: Rules): Issue | undefined {
  if (reason === 'observed') return window ? undefined : issue('interrupted', STOPS.interrupted);
  if (reason !== 'max_duration') return issue(reason, detail ?? STOPS[reason]);
  const longerSlaMs = Math.max(rules.detect_sla_seconds, rules.alert_sla_seconds) * 1000;
  return window && window.endAt >= window.faultAt + longerSlaMs ? undefined : issue('timeout', STOPS.timeout);
}

const resultOf = ({ outcome, elapsedMs }: Timing): SignalResult => ({
  fired: elapsedMs !== null,
  within_sla: outcome === 'in_time',
  elapsed_s: elapsedMs === null ? null : Math.round(elapsedMs) / 1000,
});

/** Every source must fire in time, so the slowest one speaks for the list. */
function alertResult(sources: AlertResult[], deliveryChecked: boolean): RunRecord['alert'] {
  const fired = sources.length > 0 && sources.every((source) => source.fired);
  return {
    fired,
    within_sla: fired && sources.every((source) => source.within_sla),
    source: sources.map(({ source }) => source).join(', '),
    elapsed_s: fired ? Math.max(...sources.map((source) => source.elapsed_s ?? 0)) : null,
    sources,
    delivery_checked: deliveryChecked,
  };
}

function failoverResult(timeline: Timeline, rules: Rules, proven: boolean): RunRecord['failover'] {
  const { service, inject_at, restore } = timeline;
  const broken = restore !== null && brokenFailoverMs(service, rules, restore.started_at) !== undefined;
  const held = broken ? false : proven || null;
  return {
    claimed: rules.expects_failover,
    held: rules.expects_failover ? held : null,
    samples: service.reduce((sum, span) => sum + (span.status === 'unknown' ? 0 : span.reads), 0),
    longest_gap_s:
      inject_at !== null && restore ? Math.round(longestPauseMs(service, inject_at, restore.started_at)) / 1000 : null,
  };
}

function caveatsOf({ restore }: Timeline, passed: boolean, deliveryChecked: boolean): string[] {
  return [
    passed && 'Every claimed signal came within its SLA.',
    passed && !deliveryChecked && 'Alert delivery not checked: the source shows only that the alert fired.',
    restore?.confirmed && !restore.witnessed && 'The probe could not witness the recovery, since it never turned.',
  ].filter((sentence) => typeof sentence === 'string');
}

/** The verdict table, as a pure function of what was recorded. Whatever the evidence does not show is no PASS. */
export function judge(timeline: Timeline, rules: Rules): Judgement {
  const { inject_at: injectAt, fault_at: faultAt, restore } = timeline;
  const window =
    injectAt !== null && faultAt !== null && restore ? { injectAt, faultAt, endAt: restore.started_at } : undefined;
  const detection = window ? detectionTiming(timeline.probe, window, rules.detect_sla_seconds) : NOT_SEEN;
  const alerts = timeline.alerts.map((trace) => ({
    trace,
    timing: window ? alertTiming(trace, window, rules.alert_sla_seconds) : NOT_SEEN,
  }));

  const stopped = stopIssue(timeline.stop, window, rules);
  const tripped = injectAt === null ? [] : watchdogIssues(timeline, injectAt, rules);
  const finished = !stopped && tripped.length === 0;
  const uncovered = window && finished ? coverageIssues(timeline, window, rules) : [];
  const observed = window
    ? [
        ...detectionIssues(timeline.probe, detection, window, rules, finished),
        ...alertIssues(alerts, window, rules, finished),
        ...failoverIssues(timeline.service, rules, window.endAt),
        ...uncovered,
      ]
    : [];
  if (finished && alerts.length === 0) observed.push(issue('interrupted', 'No alert source was read.'));

  // Where the evidence shows what the run was stopped for, it says so better than the stop does.
  const explanation = [...tripped, ...observed].find((found) => found.kind === stopped?.kind);
  const matched = [...new Set([...tripped, ...(stopped ? [explanation ?? stopped] : []), ...observed])];
  const issues = (['abort', 'fail', 'none'] as const).flatMap((effect) =>
    matched.filter((found) => found.effect === effect),
  );
  if (injectAt !== null && !restore?.confirmed) {
    issues.push(
      issue('restore_unconfirmed', `Recovery is NOT confirmed: ${restore?.detail ?? 'no restore was recorded'}.`),
    );
  }

  const [deciding] = issues;
  const verdict = ({ abort: 'ABORTED', fail: 'FAIL', none: 'PASS' } as const)[deciding?.effect ?? 'none'];
  const deliveryChecked = timeline.alerts.some((trace) => trace.shows_delivery);
  return {
    verdict,
    abort_reason: deciding?.effect === 'abort' ? (deciding.kind as AbortReason) : null,
    detection: resultOf(detection),
    alert: alertResult(
      alerts.map(({ trace, timing }) => ({ source: trace.source, ...resultOf(timing) })),
      deliveryChecked,
    ),
    failover: failoverResult(timeline, rules, finished && uncovered.length === 0),
    restore_confirmed: injectAt === null ? null : (restore?.confirmed ?? false),
    reasons: [...issues.map((found) => found.sentence), ...caveatsOf(timeline, verdict === 'PASS', deliveryChecked)],
    issues,
    severity: highestSeverity(issues),
    suggested_next: routingOf(issues, rules),
  };
}
