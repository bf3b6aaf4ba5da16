// This module is the claim that the alert comes: in every source, within its SLA, and caused by the fault.

import type { RunRecord } from '../evidence/record.js';
import type { Run } from '../run/open-run.js';
import { CLOCK_SKEW_MS } from '../shared/readings.js';
import { iso, plural, seconds } from '../shared/text.js';
import { abort, type Claim, type Ended, type FaultWindow, type Issue, issue, type Live, type Row } from './claim.js';
import { lossOf, sendsEvents } from './drill.js';
import { maxDurationAt } from './hold.js';
import {
  beforeFault,
  DEADLINE_SLACK_MS,
  lateBy,
  lateness,
  missedAt,
  NOT_SEEN,
  type Sighting,
  signalAnsweredAt,
  signalCase,
  signalFact,
  signalResult,
  type Timing,
  timingOf,
  type Until,
  watchSignal,
  whileLive,
} from './signal.js';
import { isBeforeFault, lostIssues, ORACLE_LOST } from './spans.js';
import type { AlertTrace, Dismissal } from './timeline.js';

/** The reads that follow a notice must fit into the maximum duration too. */
const LAST_READS_MS = 2000;

/** Why a matching alert did not count, and what to do about it in that source. */
const DISMISSALS: Record<Dismissal, [what: string, fix: (source: string) => string]> = {
  silenced: [
    'A matching alert fired, but it was silenced.',
    (source) => `Find the silence in ${source} that covers this alert, and expire or narrow it.`,
  ],
  inhibited: [
    'A matching alert fired, but another alert inhibited it.',
    (source) => `Find the inhibition rule in ${source} that hid this alert, and narrow it.`,
  ],
  muted: [
    'A matching alert fired, but it was muted.',
    (source) => `Lift or narrow the mute or downtime in ${source} that covers this alert.`,
  ],
  unrouted: [
    'A matching alert fired, but its route tells nobody.',
    (source) => `Route the alert in ${source} to a receiver that tells somebody.`,
  ],
  unacknowledged: [
    'A matching alert fired, but nobody acknowledged it.',
    (source) => `Check in ${source} who is on call, how they are notified, and how soon the alert escalates.`,
  ],
  rule_error: [
    'The rule could not be evaluated, and its error is no alert.',
    (source) => `Mend the rule in ${source}: it could not be evaluated while the fault was live.`,
  ],
  unrecognised: [
    'A message named the target, but it was no firing alert.',
    (source) => `Have ${source} give the alert a state that Smith knows, such as "firing".`,
  ],
  pending: [
    'A matching alert was pending and never fired.',
    () => 'The rule matched but never left pending. Shorten the time that it waits before it fires.',
  ],
  resolved: [
    'A matching alert was seen only as resolved.',
    () => 'The alert resolved while the fault was live. Make the rule hold for as long as the fault does.',
  ],
  ended_unsent: [
    'A matching alert fired, but it ended before its notice was due.',
    () => 'Make the rule hold for as long as the fault does, so that its alert outlasts group_wait.',
  ],
  began_before_inject: [
    'A matching alert was firing, but it began before the inject.',
    (source) => `Clear the older alert in ${source}: a new failure adds nothing to it.`,
  ],
  began_in_future: [
    'A matching alert was dated in the future; check the clocks.',
    (source) => `Synchronise the clocks of ${source} and Smith's worker.`,
  ],
  undated: [
    'A matching alert had no time, so it cannot be tied to this fault.',
    (source) => `Have ${source} report the time at which each alert began.`,
  ],
};

/** A drill that skips the rules can be lost only between Alertmanager and a person. */
const drillFixes = ({ timeline, rules }: RunRecord, guess: string): string[] | undefined => {
  const fixes = timeline.drill?.causes.map(({ fix }) => fix) ?? [];
  return fixes.length > 0 ? fixes : rules.drill?.skips_rule ? [guess] : undefined;
};

function missingAlertFixes(trace: AlertTrace, record: RunRecord): string[] {
  const { timeline, detection, inject_action } = record;
  if (trace.dismissed.length > 0) return trace.dismissed.map((dismissal) => DISMISSALS[dismissal][1](trace.source));
  const ofDrill = drillFixes(
    record,
    `Follow the drill from its receiver to the ${trace.source} source: the address, channel or service, who is on call, ` +
      "and whether the receiver's template shows the drill's code.",
  );
  if (ofDrill) return ofDrill;
  if (sendsEvents(record.rules)) {
    const passedBy = `A later stage had the event, so check what feeds ${trace.source}, and what Smith searches there.`;
    return lossOf(timeline, record.rules)?.fixes ?? [passedBy];
  }
  const upstream = timeline.alerts.find((other) => other.seen_at !== null);
  if (upstream) {
    return [
      `The alert reached ${upstream.source}, so the rule works. Check the route and the receiver that lead to ` +
        `${trace.source}: its address, its credentials and its channel or service.`,
    ];
  }
  return [
    detection.fired
      ? `The probe turned after ${seconds(detection.elapsed_s ?? 0)}, so the data is there. Add or widen an alert rule ` +
        `to cover the state that ${inject_action} causes, with labels that match this target in ${trace.source}.`
      : `Once the probe sees this fault, check that an alert rule acts on it and reaches ${trace.source}.`,
  ];
}

function lateAlertFix({ detection, alert }: RunRecord): string {
  const [detected, alerted] = [detection.elapsed_s ?? 0, alert.elapsed_s ?? 0];
  const settings = "the rule's waiting time, its evaluation interval or the grouping delay";
  if (!detection.fired || !alert.fired) return `Shorten ${settings}.`;
  const split = `Detection took ${seconds(detected)} and alerting a further ${seconds(Math.max(0, alerted - detected))}.`;
  return detected > alerted / 2 ? `${split} Speed up the probe first.` : `${split} Shorten ${settings}.`;
}

const LATE: Row = {
  kind: 'alert_late',
  effect: 'fail',
  severity: 'medium',
  route: ['niobe'],
  advice: (record) => ({
    why: `${record.drill ? 'With a real alert on the way' : 'After a real failure'} of ${record.target}, ${record.owner} would wait ${lateBy(record.alert, record.rules.alert_sla_seconds)} for the alert than its SLA allows.`,
    actions: drillFixes(record, "Shorten the route's group_wait, or what delays the notice after it.") ?? [
      lateAlertFix(record),
    ],
  }),
};

const MISSING: Row = {
  kind: 'alert_missing',
  effect: 'fail',
  severity: 'high',
  route: ['niobe'],
  advice: (record) => ({
    why: `If ${record.drill ? `a real ${sendsEvents(record.rules) ? 'event' : 'alert'} took the way of ${record.target}` : `${record.target} failed like this for real`}, ${record.owner} would not be told in the way that it relies on.`,
    actions: record.timeline.alerts
      .filter((_, index) => !record.alert.sources[index]?.fired)
      .flatMap((trace) => missingAlertFixes(trace, record)),
  }),
};

const ENDED: Row = {
  kind: 'alert_ended',
  effect: 'none',
  severity: 'medium',
  route: ['niobe'],
  advice: ({ target, owner }) => ({
    why: `An alert that ends while ${target} is still broken tells ${owner} that the trouble is over.`,
    actions: [
      'Make the rule hold for as long as the fault does: alert on a state and not on a change, or add keep_firing_for.',
    ],
  }),
};

/** What to do about failed attempts on these kinds of integration. */
export const rejectionFix = (kinds: string[]): string =>
  `Check the address and the credentials in the receiver's ${kinds.map((kind) => `${kind}_configs`).join(' and ')}. ` +
  "Alertmanager's log has the answer that it got, such as HTTP 401 or 500.";

const rejectionFixes = ({ timeline }: RunRecord): string[] =>
  timeline.alerts.flatMap(({ attempts }) => (attempts ? rejectionFix(attempts.kinds) : []));

const REJECTED: Row = {
  kind: 'alert_rejected',
  effect: 'fail',
  severity: 'high',
  route: ['niobe'],
  advice: (record) => ({
    why: `The alert of ${record.target} fires, and its notice does not reach ${record.owner}.`,
    actions: rejectionFixes(record),
  }),
};

const NOTICE_FAILED: Row = {
  kind: 'notice_failed',
  effect: 'none',
  severity: 'medium',
  route: ['niobe'],
  advice: (record) => ({
    why: `The alert of ${record.target} fires, and its notice may not reach ${record.owner}.`,
    actions: rejectionFixes(record),
  }),
};

function attemptIssues({ source, attempts }: AlertTrace): Issue[] {
  if (!attempts) return [];
  const { kinds, tried, failed, is_complete } = attempts;
  const by = `by ${kinds.join(' or ')}`;
  const fired = `The alert fired in the ${source} source, but`;
  if (tried === 0) return [issue(NOTICE_FAILED, `${fired} no notice sent ${by} was answered.`)];
  if (failed === tried && is_complete)
    return [issue(REJECTED, `${fired} every notice sent ${by} was rejected (${plural(failed, 'attempt')}).`)];
  const share = `${failed} of ${plural(tried, 'attempt')} to send a notice ${by} failed`;
  return [issue(NOTICE_FAILED, `${fired} ${share}, and the counts do not say which alert's.`)];
}

export function checkAlert(run: Run, index: number, until: Until, isCancelled: () => boolean): Promise<Sighting> {
  const source = run.outside.sources().alerts[index];
  if (!source) return Promise.resolve({ at: null, stop: { reason: 'interrupted' } });
  return watchSignal(
    run,
    {
      slaSeconds: run.target.alert_sla_seconds,
      fastestPollSeconds: source.fastestPollSeconds,
      read: ({ injectAt }) => source.read(injectAt - CLOCK_SKEW_MS),
      entryOf: (read) => ({ type: 'alerts', source: index, read }),
      seenAt: ({ alerts }) => alerts[index]?.trace.seen_at ?? null,
      dueAt: ({ alerts }) => {
        const notice = alerts[index]?.trace.notice;
        return notice?.was_due === false ? notice.due_at : alerts[index]?.attemptsKnownBy;
      },
    },
    until,
    isCancelled,
  );
}

function noticeDueAt({ notice }: AlertTrace, { target, evidence }: Live): number {
  if (!notice || notice.due_at + LAST_READS_MS > maxDurationAt(target, evidence)) return 0;
  return notice.was_due ? notice.due_at : Infinity;
}

/** One read past `knownBy` tells what became of the notices. The wait for it ends within the maximum duration. */
function attemptsAnsweredAt(trace: AlertTrace, knownBy: number, run: Live): number {
  if (!trace.notice?.was_due || knownBy === 0) return 0;
  return Math.min(knownBy + LAST_READS_MS, maxDurationAt(run.target, run.evidence) - LAST_READS_MS);
}

export function alertTiming(trace: AlertTrace, window: FaultWindow, slaSeconds: number): Timing {
  // An alert's own time also shows that it was not there earlier.
  const quietAt = Math.max(trace.last_quiet_at ?? -Infinity, (trace.began_at ?? -Infinity) - DEADLINE_SLACK_MS);
  return timingOf(trace.seen_at, quietAt, window, slaSeconds);
}

/** Text that Smith cannot read may be sound, so nothing is held against its source. */
export const unclearIssue = (source: string, state: 'firing' | 'resolved'): Issue =>
  issue(
    ORACLE_LOST,
    `A message in the ${source} source named the target, and Smith cannot tell whether it means ${state}. ` +
      `If it does, add this line to that source: ${state}_when: 'words that only a ${state} message has'`,
  );

/** Of one source, whose alert is not older than the fault. */
export function arrivalIssues(trace: AlertTrace, { timeline, window, rules, isFinished }: Ended): Issue[] {
  const sla = rules.alert_sla_seconds;
  const where = `the ${trace.source} source`;
  if (trace.lost) return lostIssues(`The ${trace.source} alert source`, { ...trace.lost, cause: 'unreadable' });
  const timing = alertTiming(trace, window, sla);
  const by = trace.held_back_by ? ` It was held back by ${trace.held_back_by.join(' and ')}.` : '';
  const why = trace.dismissed.map((dismissal) => ` ${DISMISSALS[dismissal][0]}`).join('') + by;
  const ended =
    trace.ended_at === null || sendsEvents(rules)
      ? []
      : [issue(ENDED, `The alert in ${where} ended while the fault was still live.`)];
  const isUndelivered = timeline.alerts.some((other) => other.shows_delivery && other.seen_at === null);
  if (timing.outcome !== 'in_time' && trace.withdrawn?.may_be_sent && !isUndelivered) {
    const sentence =
      `The alert in ${where} joined an open group and then stopped counting, so Smith cannot tell whether its notice ` +
      `went out first.${by} Run it again once that group is empty, or add a source that shows delivery.`;
    return [abort('interrupted', sentence)];
  }
  switch (timing.outcome) {
    case 'in_time':
      return ended;
    case 'late':
      return [issue(LATE, `The alert reached ${where} ${lateness(timing, sla)}.${why}`), ...ended];
    case 'never': {
      if (trace.unclear_start) return [unclearIssue(trace.source, 'firing')];
      const hasFiredUpstream = timeline.alerts.some(
        (other) => !other.shows_delivery && alertTiming(other, window, sla).elapsedMs !== null,
      );
      const what = sendsEvents(rules)
        ? `Smith saw nothing that counts for this drill in ${where}`
        : trace.shows_delivery && hasFiredUpstream
          ? `The alert fired, but it did not reach ${where}`
          : `Smith saw no alert for this fault in ${where}`;
      return [issue(MISSING, `${what} ${whileLive(window, sla)}.${why}`)];
    }
    case 'open':
      return isFinished
        ? [abort('interrupted', `A pause in sampling hides whether the alert reached ${where} in time.`)]
        : [];
  }
}

function sourceIssues(trace: AlertTrace, run: Ended): Issue[] {
  const { lost, seen_at, began_at, source } = trace;
  if (lost || seen_at === null || !isBeforeFault(seen_at, began_at ?? Infinity, run.window.faultAt))
    return arrivalIssues(trace, run);
  const sentence = `The alert in the ${source} source began ${beforeFault(run.window)}, so the fault did not cause it.`;
  return [abort('alert_already_firing', sentence)];
}

/** What stood in a drill's way is said once, with the last miss. */
function withCauses(issues: Issue[], { timeline, rules }: Ended): Issue[] {
  const causes = [...(timeline.drill?.causes ?? []), lossOf(timeline, rules)].flatMap((cause) => cause?.what ?? []);
  const miss = issues.findLast(({ effect }) => effect === 'fail');
  return issues.map((found) =>
    found === miss ? { ...found, sentence: [found.sentence, ...causes].join(' ') } : found,
  );
}

/** An alert that ends before its notice is to blame only if the fault outlasted it. */
function blamedUntil(trace: AlertTrace, window: FaultWindow, slaSeconds: number): number {
  const missed = missedAt(alertTiming(trace, window, slaSeconds), window, slaSeconds);
  const hasEnded = missed > 0 && trace.dismissed.includes('ended_unsent');
  return hasEnded && trace.withdrawn ? Math.max(missed, trace.withdrawn.at + DEADLINE_SLACK_MS) : missed;
}

const showsDelivery = ({ shows_delivery, pages_nobody }: AlertTrace): boolean => shows_delivery && !pages_nobody;

export const alert = {
  keys: (field) => ({
    alert_source: field.alertSources.describe('Where the alert must appear. With a list, each must show it in time.'),
    alert_sla_seconds: field.seconds.describe('How soon the alert must fire.'),
  }),
  rules: ({ alert_sla_seconds }) => ({ alert_sla_seconds }),

  isLost: ({ alerts }) => alerts.some(({ lost }) => lost),
  answeredAt: (run) =>
    Math.max(
      ...run.evidence.alerts.flatMap(({ trace, attemptsKnownBy = 0 }) => [
        signalAnsweredAt(run, trace.seen_at, trace.last_quiet_at, run.rules.alert_sla_seconds),
        noticeDueAt(trace, run),
        attemptsAnsweredAt(trace, attemptsKnownBy, run),
      ]),
    ),

  rows: [LATE, MISSING, ENDED, REJECTED, NOTICE_FAILED],
  needsFaultUntil: ({ timeline, window, rules: { alert_sla_seconds: sla } }) =>
    Math.max(...timeline.alerts.map((trace) => blamedUntil(trace, window, sla))),
  issues(run) {
    if (!run.isTimed) return [];
    const { alerts } = run.timeline;
    const arrivals = alerts.flatMap((trace) => sourceIssues(trace, run));
    // A posted alert has its failed notices among its causes.
    return [...withCauses(arrivals, run), ...(run.rules.drill?.skips_rule ? [] : alerts.flatMap(attemptIssues))];
  },
  /** Every source must fire in time, so the slowest one speaks for the list. */
  results({ timeline, window, rules }) {
    const sources = timeline.alerts.map((trace) => ({
      source: trace.source,
      ...signalResult(window ? alertTiming(trace, window, rules.alert_sla_seconds) : NOT_SEEN),
    }));
    const fired = sources.length > 0 && sources.every((source) => source.fired);
    return {
      alert: {
        fired,
        within_sla: fired && sources.every((source) => source.within_sla),
        source: sources.map(({ source }) => source).join(', '),
        elapsed_s: fired ? Math.max(...sources.map((source) => source.elapsed_s ?? 0)) : null,
        sources,
        delivery_checked: timeline.alerts.some(showsDelivery),
      },
    };
  },

  notes: ({ timeline: { alerts }, hasPassed }) => [
    ...alerts.flatMap(({ source, pages_nobody, notice }) => [
      pages_nobody && `The alert fired in ${source} at a low urgency, which pages nobody.`,
      hasPassed &&
        notice?.was_due === false &&
        `The alert ended before its notice was due in ${source}, since max_duration_seconds does not allow the wait for group_wait or group_interval.`,
    ]),
    hasPassed &&
      !alerts.some(showsDelivery) &&
      'Alert delivery not checked: the source shows only that the alert fired.',
  ],
  terms: (card) => [['Alert SLA', `${seconds(card.alert_sla_seconds)} (${card.alert_sources.join(', ')})`]],
  facts({ alert, rules, timeline }) {
    const sources = alert.sources.map((source, index) => {
      const { name, notified, acknowledged } = timeline.alerts[index] ?? {};
      const to = notified ? `, sent to ${notified.join(' and ')}` : '';
      const by = acknowledged ? `, acknowledged by ${acknowledged.by} at ${iso(acknowledged.at)}` : '';
      return `${source.source}: ${signalFact(source, rules.alert_sla_seconds, timeline)}${name ? `, as ${name}` : ''}${to}${by}`;
    });
    return [
      ['Alerting', sources.join('; ') + (alert.fired && !alert.delivery_checked ? '; delivery not checked' : '')],
    ];
  },
  testCases: (record, { failure, aborted }) => [signalCase('alert', record.alert, failure ?? aborted)],
} satisfies Claim;
