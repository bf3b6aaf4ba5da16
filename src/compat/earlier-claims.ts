// This module holds the claims as earlier releases judged them, by the version of their records, so that a stored
// verdict always follows from its timeline. Each is today's claim, with what differed.

import { alert, arrivalIssues } from '../claims/alert.js';
import type { Claim, Ended, FaultWindow } from '../claims/claim.js';
import { clearing } from '../claims/clearing.js';
import { checkTrips, denial, neverDenied } from '../claims/denial.js';
import { detection, earlyTurnIssues, turnIssues } from '../claims/detection.js';
import {
  type Failover,
  failover,
  lengthOf,
  type Outage,
  outageIssues,
  outagesAtThreshold,
  outagesOf,
  servicePauses,
  serviceResults,
  serviceTrips,
  unseenIssues,
} from '../claims/failover.js';
import { NOT_SEEN, signalResult, type Timing, timingOf } from '../claims/signal.js';
import {
  detectionSpan,
  freshSpans,
  healthyAfterDetection,
  isTurned,
  longestPauseMs,
  lostIssues,
  lostOracle,
  pauseIssues,
} from '../claims/spans.js';
import type { Rules, Span } from '../claims/timeline.js';

/** Any sample that was made under the fault showed that the probe had not turned. */
function timing010(probe: Span[], window: FaultWindow, rules: Rules): Timing {
  const turned = detectionSpan(probe, window.injectAt);
  const quiet = freshSpans(probe, window.injectAt).findLast((span) => !turned || span.from < turned.from);
  return timingOf(turned?.from ?? null, quiet?.to ?? -Infinity, window, rules.detect_sla_seconds);
}

/** The clocks started at the inject's end, so a signal was held only against the inject's start. */
const detection010: Claim = {
  ...detection,
  issues(run) {
    const { timeline, window, rules } = run;
    const { probe } = timeline;
    return [
      ...lostIssues('The probe', lostOracle(probe)),
      ...earlyTurnIssues(probe, { ...window, faultAt: window.injectAt }),
      ...turnIssues(run, timing010(probe, window, rules), freshSpans(probe, window.injectAt).length > 0),
    ];
  },
  results: ({ timeline, window, rules }) => ({
    detection: signalResult(window ? timing010(timeline.probe, window, rules) : NOT_SEEN),
  }),
};

const alert010: Claim = {
  ...alert,
  issues: (run) => run.timeline.alerts.flatMap((trace) => arrivalIssues(trace, run)),
};

const breach010 = (service: Span[], rules: Rules): Outage | undefined =>
  outagesAtThreshold(service, rules).find(
    ({ from, seenUntil }) => seenUntil - from >= rules.failover_tolerance_seconds * 1000,
  );

function longestOutage(service: Span[], rules: Rules, _injectAt: number, endAt: number): Failover {
  const outageMs = Math.max(...outagesOf(service, isTurned).map((outage) => lengthOf(outage, endAt)));
  return { outcome: outageMs >= rules.failover_tolerance_seconds * 1000 ? 'broken' : 'held', outageMs };
}

const longestIn = ({ timeline, rules, window }: Ended): Failover =>
  longestOutage(timeline.service, rules, window.injectAt, window.endAt);

/** Each outage was held against the tolerance by itself. */
const failover010: Claim = {
  ...failover,
  trips({ service }, injectAt, rules) {
    const breach = breach010(service, rules);
    return serviceTrips(service, breach && { ...breach, count: 1 }, injectAt, rules);
  },
  issues: (run) => (breach010(run.timeline.service, run.rules) ? [] : outageIssues(run, longestIn(run))),
  gaps: (run) => [...servicePauses(run), ...(run.rules.expects_failover ? unseenIssues(run, longestIn(run)) : [])],
  results: (run) => serviceResults(run, longestOutage),
};

/** The answers were kept as spans, in which `up` is denied. */
const denial010: Claim = {
  ...denial,
  trips({ must_deny }, injectAt) {
    const at = must_deny.find(isTurned)?.from;
    const through = at === undefined ? null : { sent_at: at, answered_at: at, answer: 'a success' };
    return checkTrips({ name: 'must_deny', through, lost: lostOracle(must_deny) ?? null }, injectAt);
  },
  gaps: ({ timeline: { must_deny, probe }, window, rules }) => [
    ...pauseIssues('must_deny', longestPauseMs(must_deny, window.injectAt, window.endAt), rules),
    ...(healthyAfterDetection(must_deny, probe, window) ? [] : [neverDenied('must_deny')]),
  ],
};

export const EARLIER_CLAIMS: Partial<Record<Rules['version'], Claim[]>> = {
  1: [detection010, alert010, failover010, denial010],
  // Release 0.2.0 took it on trust that the fault lasted.
  2: [detection, alert, clearing, failover, denial],
};
