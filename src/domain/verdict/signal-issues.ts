// This module finds the rows of the verdict table that concern the detection and the alerts.

import type { Unknown } from '../readings.js';
import { seconds } from '../text.js';
import type { AlertTrace, Dismissal, Rules, Span } from '../timeline.js';
import { type Issue, issue } from './issues.js';
import {
  type FaultWindow,
  flapped,
  freshSpans,
  hasSampledFault,
  isBeforeFault,
  type Timing,
  turnedEarly,
} from './signals.js';
import { lostOracle } from './spans.js';

const DISMISSALS: Record<Dismissal, string> = {
  silenced: 'A matching alert fired, but it was silenced.',
  inhibited: 'A matching alert fired, but another alert inhibited it.',
  muted: 'A matching alert fired, but it was muted.',
  unrouted: 'A matching alert fired, but its route tells nobody.',
  rule_error: 'The rule could not be evaluated, and its error is no alert.',
  unrecognised: 'A message named the target, but it was no firing alert.',
  pending: 'A matching alert was pending and never fired.',
  resolved: 'A matching alert was seen only as resolved.',
  began_before_inject: 'A matching alert was firing, but it began before the inject.',
  began_in_future: 'A matching alert was dated in the future; check the clocks.',
  undated: 'A matching alert had no time, so it cannot be tied to this fault.',
};

export function lostIssue(what: string, { cause, detail }: Unknown): Issue {
  const sentence = `${what} was lost: three times in a row it ${detail}.`;
  return issue('oracle_lost', sentence, cause === 'unreadable' ? undefined : 'high');
}

const beforeFault = ({ injectAt, faultAt }: FaultWindow): string =>
  faultAt > injectAt ? 'while fault_check still saw no fault' : 'before the inject';

function lateness({ elapsedMs }: Timing, slaSeconds: number): string {
  const elapsed = (elapsedMs ?? 0) / 1000;
  return `after ${seconds(elapsed)}, ${seconds(elapsed - slaSeconds)} past its SLA of ${seconds(slaSeconds)}`;
}

function watched(window: FaultWindow, slaSeconds: number): string {
  return `during the ${seconds((window.endAt - window.faultAt) / 1000)} that the fault was live (SLA ${seconds(slaSeconds)})`;
}

/** `finished`: the run watched to the end, so an open question is itself a reason to abort. */
export function detectionIssues(
  probe: Span[],
  timing: Timing,
  window: FaultWindow,
  rules: Rules,
  finished: boolean,
): Issue[] {
  const sla = rules.detect_sla_seconds;
  const issues: Issue[] = [];
  const lost = lostOracle(probe);
  if (lost) issues.push(lostIssue('The probe', lost));
  // Version 1 started its clocks at the inject's end, and so held signals only against the inject's start.
  if (turnedEarly(probe, rules.version > 1 ? window.faultAt : window.injectAt)) {
    const early = issue(
      'unhealthy_baseline',
      `The probe had turned ${beforeFault(window)}, so this run proves nothing about it.`,
    );
    if (rules.version > 1) return [...issues, early];
    issues.push(early);
  }
  if (timing.outcome === 'late') issues.push(issue('detection_late', `The probe turned ${lateness(timing, sla)}.`));
  if (timing.outcome === 'never')
    issues.push(issue('detection_missing', `The probe never turned ${watched(window, sla)}.`));
  if (timing.outcome === 'open' && finished && !lost) {
    const hasSampled =
      rules.version > 1 ? hasSampledFault(probe, window) : freshSpans(probe, window.injectAt).length > 0;
    const frozen = probe.some((span) => span.reads > 1) && !hasSampled;
    issues.push(
      frozen
        ? issue(
            'oracle_lost',
            'The monitoring still answered, but made no new sample of the probe under the fault.',
            'high',
          )
        : issue('interrupted', 'A pause in sampling hides whether the probe turned within its SLA.'),
    );
  }
  if (flapped(probe, window))
    issues.push(issue('probe_flapped', 'The probe flapped: it went back to up while the fault was live.'));
  return issues;
}

export function alertIssues(
  alerts: { trace: AlertTrace; timing: Timing }[],
  window: FaultWindow,
  rules: Rules,
  finished: boolean,
): Issue[] {
  const sla = rules.alert_sla_seconds;
  const firedUpstream = alerts.some(({ trace, timing }) => !trace.shows_delivery && timing.elapsedMs !== null);
  return alerts.flatMap(({ trace, timing }): Issue[] => {
    const where = `the ${trace.source} source`;
    const why = trace.dismissed.map((dismissal) => ` ${DISMISSALS[dismissal]}`).join('');
    if (trace.lost) return [lostIssue(`The ${trace.source} alert source`, { ...trace.lost, cause: 'unreadable' })];
    if (
      rules.version > 1 &&
      trace.seen_at !== null &&
      isBeforeFault(trace.seen_at, trace.began_at ?? Infinity, window.faultAt)
    )
      return [
        issue(
          'alert_already_firing',
          `The alert in ${where} began ${beforeFault(window)}, so the fault did not cause it.`,
        ),
      ];
    const ended =
      trace.ended_at === null
        ? []
        : [issue('alert_ended', `The alert in ${where} ended while the fault was still live.`)];
    switch (timing.outcome) {
      case 'in_time':
        return ended;
      case 'late':
        return [issue('alert_late', `The alert reached ${where} ${lateness(timing, sla)}.${why}`), ...ended];
      case 'never': {
        const what =
          trace.shows_delivery && firedUpstream
            ? `The alert fired, but it did not reach ${where}`
            : `Smith saw no alert for this fault in ${where}`;
        return [issue('alert_missing', `${what} ${watched(window, sla)}.${why}`)];
      }
      case 'open':
        return finished
          ? [issue('interrupted', `A pause in sampling hides whether the alert reached ${where} in time.`)]
          : [];
    }
  });
}
