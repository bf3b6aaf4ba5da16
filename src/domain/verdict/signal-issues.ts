import type { Unknown } from '../readings.js';
import { seconds } from '../text.js';
import type { AlertTrace, Dismissal, Rules, Span } from '../timeline.js';
import { type Issue, issue } from './issues.js';
import { type FaultWindow, flapped, freshSpans, type Timing, turnedEarly } from './signals.js';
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

function lateness({ elapsedMs }: Timing, slaSeconds: number): string {
  const elapsed = (elapsedMs ?? 0) / 1000;
  return `after ${seconds(elapsed)}, ${seconds(elapsed - slaSeconds)} past its SLA of ${seconds(slaSeconds)}`;
}

function watched(window: FaultWindow, slaSeconds: number): string {
  return `in ${seconds((window.endAt - window.faultAt) / 1000)} of fault (SLA ${seconds(slaSeconds)})`;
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
  if (turnedEarly(probe, window.injectAt)) {
    issues.push(
      issue('unhealthy_baseline', 'The probe had turned before the inject, so this run proves nothing about it.'),
    );
  }
  if (timing.outcome === 'late') issues.push(issue('detection_late', `The probe turned ${lateness(timing, sla)}.`));
  if (timing.outcome === 'never')
    issues.push(issue('detection_missing', `The probe never turned ${watched(window, sla)}.`));
  if (timing.outcome === 'open' && finished && !lost) {
    const frozen = probe.some((span) => span.reads > 1) && freshSpans(probe, window.injectAt).length === 0;
    issues.push(
      frozen
        ? issue(
            'oracle_lost',
            'The monitoring still answered, but made no new sample of the probe after the inject.',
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
    switch (timing.outcome) {
      case 'in_time':
        return [];
      case 'late':
        return [issue('alert_late', `The alert reached ${where} ${lateness(timing, sla)}.${why}`)];
      case 'never': {
        const what =
          trace.shows_delivery && firedUpstream
            ? 'The alert fired but was not delivered to'
            : 'No alert that counts reached';
        return [issue('alert_missing', `${what} ${where} ${watched(window, sla)}.${why}`)];
      }
      case 'open':
        return finished
          ? [issue('interrupted', `A pause in sampling hides whether the alert reached ${where} in time.`)]
          : [];
    }
  });
}
