// This module writes a finding's advice: why each thing that went wrong matters, and what to do about it.
import type { RunRecord, SignalResult } from '../record.js';
import { seconds } from '../text.js';
import type { AlertTrace, Dismissal } from '../timeline.js';
import type { IssueKind } from '../verdict/issues.js';

export interface Advice {
  why: string;
  actions: string[];
}

const DISMISSAL_FIXES: Record<Dismissal, (source: string) => string> = {
  silenced: (source) => `Find the silence in ${source} that covers this alert, and expire or narrow it.`,
  inhibited: (source) => `Find the inhibition rule in ${source} that hid this alert, and narrow it.`,
  muted: (source) => `Lift or narrow the mute or downtime in ${source} that covers this alert.`,
  unrouted: (source) => `Route the alert in ${source} to a receiver that tells somebody.`,
  rule_error: (source) => `Mend the rule in ${source}: it could not be evaluated while the fault was live.`,
  unrecognised: (source) =>
    `If that message in ${source} was the alert, add its name to "match", or set bot_id, query or state_field.`,
  pending: () => 'The rule matched but never left pending. Shorten the time that it waits before it fires.',
  resolved: () => 'The alert resolved while the fault was live. Make the rule hold for as long as the fault does.',
  began_before_inject: (source) => `Clear the older alert in ${source}: a new failure adds nothing to it.`,
  began_in_future: (source) => `Synchronise the clocks of ${source} and Smith's worker.`,
  undated: (source) => `Have ${source} report the time at which each alert began.`,
};

function missingAlertFixes(trace: AlertTrace, { timeline, detection, inject_action }: RunRecord): string[] {
  if (trace.dismissed.length > 0) return trace.dismissed.map((dismissal) => DISMISSAL_FIXES[dismissal](trace.source));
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

const lateBy = ({ elapsed_s }: SignalResult, slaSeconds: number): string =>
  elapsed_s === null ? 'longer' : `${seconds(elapsed_s - slaSeconds)} longer`;

/** What a row of the verdict table means for this run's target, and what to do. Undefined where it raises no finding. */
export function adviceOn(kind: IssueKind, record: RunRecord): Advice | undefined {
  const { target, owner, rules, inject_action: fault } = record;
  switch (kind) {
    case 'detection_missing':
      return {
        why: `The monitoring showed ${target} as healthy throughout the fault. A real failure of this kind would go unseen.`,
        actions: [
          `Check that the probe watches the part that ${fault} breaks, and not the service in front of it.`,
          // The probe saw nothing, so only a `fault_check` can have witnessed the fault.
          ...(record.timeline.restore?.witnessed
            ? []
            : [`Check that ${fault} really breaks it. A fault_check on the target proves that on every run.`]),
        ],
      };
    case 'detection_late':
      return {
        why: `A real failure of ${target} would go unseen for ${lateBy(record.detection, rules.detect_sla_seconds)} than its SLA allows.`,
        actions: ["Shorten the probe's check or scrape interval, or the number of failures that it waits for."],
      };
    case 'alert_missing':
      return {
        why: `If ${target} failed like this for real, ${owner} would not be told in the way that it relies on.`,
        actions: record.timeline.alerts
          .filter((_, index) => !record.alert.sources[index]?.fired)
          .flatMap((trace) => missingAlertFixes(trace, record)),
      };
    case 'alert_late':
      return {
        why: `After a real failure of ${target}, ${owner} would wait ${lateBy(record.alert, rules.alert_sla_seconds)} for the alert than its SLA allows.`,
        actions: [lateAlertFix(record)],
      };
    case 'probe_flapped':
      return {
        why: 'A probe that goes back to up during a fault resets alert timers and resolves incidents that are not over.',
        actions: ['Find what reported healthy during the fault, such as a restart loop or a check of several nodes.'],
      };
    case 'resolve_late':
      return {
        why: `An alert that outlives its cause teaches ${owner} to ignore it, and hides the next failure of ${target}.`,
        actions: [
          "Shorten the rule's keep_firing_for, or the window in its expression. If it cleared there, check that its receiver is told of resolved alerts.",
        ],
      };
    case 'alert_ended':
      return {
        why: `An alert that ends while ${target} is still broken tells ${owner} that the trouble is over.`,
        actions: [
          'Make the rule hold for as long as the fault does: alert on a state and not on a change, or add keep_firing_for.',
        ],
      };
    case 'service_slowed':
      return {
        why: `The users of ${target} were served, but had to wait, and nothing counts that as an outage.`,
        actions: [
          'Find what requests wait for, such as a timeout before a retry. To make it a claim, set max_latency_ms on the service probe.',
        ],
      };
    case 'failover_broken':
      return {
        why: `${target} is claimed to be redundant, but its users felt the loss of one part.`,
        actions: ['Check how fast traffic leaves the failed part, and that what remains can carry all of it.'],
      };
    case 'blast_radius_exceeded':
      return rules.expects_failover
        ? {
            why: `${target} is claimed to be redundant, but the part that ${fault} breaks is a single point of failure.`,
            actions: ['Check that a spare exists, is healthy and takes the traffic without anyone stepping in.'],
          }
        : {
            why: `The fault reached the users of ${target}, beyond its declared blast radius of ${record.blast_radius}.`,
            actions: [`Find what depends on the part that ${fault} breaks. Add a spare, or narrow the fault.`],
          };
    case 'failed_open':
      return {
        why: `${target} fails open: whoever can cause or wait for this fault gets past the control.`,
        actions: [
          'Make the control deny requests when the part that it depends on is unavailable.',
          'Search the access logs for requests that got through, in this run and in earlier outages.',
        ],
      };
    case 'oracle_lost':
      return {
        why: `The monitoring of ${target} went quiet with the fault, so a real failure would look like no data, not like an outage.`,
        actions: ['Probe from outside the part that fails, and alert on data that is absent or stale.'],
      };
    case 'restore_unconfirmed':
      return {
        why: `The fault may still be live on ${target} (${record.env}).`,
        actions: [
          `Now: have ${owner} check ${target}, and run "smith recover" to try ${record.restore_action} again.`,
          `Find why ${record.restore_action} did not bring it back. Its output is in the action log under .local/.`,
          'Once the target is healthy, lift the kill switch with "smith resume".',
        ],
      };
    default:
      return undefined;
  }
}
