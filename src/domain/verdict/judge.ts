// This module is the verdict table, as a pure function of what was recorded. Whatever the evidence does not show is no
// PASS. `rules.version` selects the rules that a record was written under.

import { CLOCK_SKEW_MS } from '../readings.js';
import type { RunRecord } from '../record.js';
import type { TargetCard } from '../target.js';
import type { AbortReason, Rules, Stop, Timeline } from '../timeline.js';
import { skewIssues } from './clock-issues.js';
import { denialGaps, denialResults } from './denial-issues.js';
import { type RoutingSlug, highestSeverity, type Issue, issue, routingOf, type Severity } from './issues.js';
import { lingeringNotes, resolveIssues, resolveResult } from './resolve.js';
import { alertResult, caveatsOf, failoverResult, signalResult } from './results.js';
import { breakerIssues, coverageIssues, failoverIssues, slownessIssues } from './service-issues.js';
import { alertIssues, detectionIssues } from './signal-issues.js';
import { alertTiming, detectionTiming, type FaultWindow, type Timing } from './signals.js';

export interface Judgement extends Pick<
  RunRecord,
  | 'verdict'
  | 'abort_reason'
  | 'detection'
  | 'alert'
  | 'failover'
  | 'must_deny'
  | 'resolve'
  | 'service'
  | 'restore_confirmed'
  | 'reasons'
> {
  /** The rows of the verdict table that the run matched, the deciding one first. */
  issues: Issue[];
  /** Null when the run raises no finding. */
  severity: Severity | null;
  suggested_next: RoutingSlug[];
}

/** The service probes whose samples Smith makes, and so dates, itself. */
const OWN_CHECKS = ['http', 'tcp', 'command'];

export function rulesOf(card: TargetCard): Rules {
  return {
    version: 2,
    detect_sla_seconds: card.detect_sla_seconds,
    alert_sla_seconds: card.alert_sla_seconds,
    ...(card.resolve_sla_seconds !== undefined && { resolve_sla_seconds: card.resolve_sla_seconds }),
    expects_failover: card.expects_failover,
    abort_threshold: card.abort_threshold,
    failover_tolerance_seconds: card.failover_tolerance_seconds,
    min_hold_seconds: card.min_hold_seconds,
    poll_interval_seconds: card.poll_interval_seconds,
    service_poll_interval_seconds: card.service_poll_interval_seconds,
    ...(!OWN_CHECKS.includes(card.service_probe_type) && { service_clock_margin_seconds: CLOCK_SKEW_MS / 1000 }),
    must_deny: card.must_deny_type !== null,
    network_path: card.network_path,
    attested_control: card.attested_control ?? null,
  };
}

const STOPS: Record<AbortReason, string> = {
  blast_radius_exceeded: 'The service reached the abort threshold.',
  failed_open: 'A request that must be denied got through.',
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

export function windowOf({ inject_at, fault_at, fault_sure_at, restore }: Timeline): FaultWindow | undefined {
  if (inject_at === null || fault_at === null || !restore) return undefined;
  return { injectAt: inject_at, faultAt: fault_at, sureAt: fault_sure_at ?? fault_at, endAt: restore.started_at };
}

/** The reason to abort that lies in the stop itself, if it is not the normal end of watching. */
function stopIssue({ reason, detail }: Stop, window: FaultWindow | undefined, rules: Rules): Issue | undefined {
  if (reason === 'observed') return window ? undefined : issue('interrupted', STOPS.interrupted);
  if (reason !== 'max_duration') return issue(reason, detail ?? STOPS[reason]);
  const longerSlaMs = Math.max(rules.detect_sla_seconds, rules.alert_sla_seconds) * 1000;
  if (!window || window.endAt < window.faultAt + longerSlaMs) return issue('timeout', STOPS.timeout);
  const isHoldCut = window.endAt < window.sureAt + rules.min_hold_seconds * 1000;
  return isHoldCut ? issue('timeout', 'The maximum duration came before min_hold_seconds had passed.') : undefined;
}

/** Aborts come first, then failures. Where the evidence shows what the run was stopped for, it says so in the stop's place. */
function ranked(tripped: Issue[], stopped: Issue | undefined, observed: Issue[]): Issue[] {
  const explanation = [...tripped, ...observed].find((found) => found.kind === stopped?.kind);
  const matched = [...new Set([...tripped, ...(stopped ? [explanation ?? stopped] : []), ...observed])];
  return (['abort', 'fail', 'none'] as const).flatMap((effect) => matched.filter((found) => found.effect === effect));
}

export function judge(timeline: Timeline, rules: Rules): Judgement {
  const { inject_at: injectAt, restore } = timeline;
  const window = windowOf(timeline);
  const detection = window ? detectionTiming(timeline.probe, window, rules) : NOT_SEEN;
  const alerts = timeline.alerts.map((trace) => ({
    trace,
    timing: window ? alertTiming(trace, window, rules.alert_sla_seconds) : NOT_SEEN,
  }));

  const stopped = stopIssue(timeline.stop, window, rules);
  const tripped = injectAt === null ? [] : breakerIssues(timeline, injectAt, rules);
  const finished = !stopped && tripped.length === 0;
  const uncovered =
    window && finished ? [...coverageIssues(timeline, window, rules), ...denialGaps(timeline, window, rules)] : [];
  const observed: Issue[] = [];
  if (window) {
    const skewed = skewIssues(timeline, window.faultAt);
    const isTimed = skewed.length === 0 && timeline.clock_steps.length === 0;
    observed.push(
      ...skewed,
      ...(isTimed ? detectionIssues(timeline.probe, detection, window, rules, finished) : []),
      ...(isTimed ? alertIssues(alerts, window, rules, finished) : []),
      ...failoverIssues(timeline.service, rules, window),
      ...slownessIssues(timeline),
      ...resolveIssues(timeline, rules, finished),
      ...(isTimed ? uncovered : []),
    );
  }
  if (finished && alerts.length === 0) observed.push(issue('interrupted', 'No alert source was read.'));

  const issues = ranked(tripped, stopped, observed);
  if (injectAt !== null && !restore?.confirmed) {
    issues.push(
      issue('restore_unconfirmed', `Recovery is NOT confirmed: ${restore?.detail ?? 'no restore was recorded'}.`),
    );
  }

  const [deciding] = issues;
  const verdict = ({ abort: 'ABORTED', fail: 'FAIL', none: 'PASS' } as const)[deciding?.effect ?? 'none'];
  const alert = alertResult(alerts);
  const resolve = finished && resolveResult(timeline, rules);
  return {
    verdict,
    abort_reason: deciding?.effect === 'abort' ? (deciding.kind as AbortReason) : null,
    detection: signalResult(detection),
    alert,
    failover: failoverResult(timeline, rules, finished && uncovered.length === 0),
    must_deny: denialResults(timeline, finished ? window : undefined, rules),
    ...(resolve && { resolve }),
    service: timeline.traffic,
    restore_confirmed: injectAt === null ? null : (restore?.confirmed ?? false),
    reasons: [
      ...issues.map((found) => found.sentence),
      ...caveatsOf(timeline, verdict === 'PASS', alert.delivery_checked),
      ...lingeringNotes(timeline, rules),
    ],
    issues,
    severity: highestSeverity(issues),
    suggested_next: routingOf(issues, rules),
  };
}
