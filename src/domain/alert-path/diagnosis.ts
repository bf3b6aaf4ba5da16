// This module reads the path of an alert that was late or never came, and says which stage broke and what to change.
// It says nothing where the path does not show the cause, since a wrong diagnosis is worse than none.

import { because, type Diagnosis, joined } from './cause.js';
import { pendingSeconds, written } from './forecast.js';
import type { AlertPath, Block, FollowedRule } from './path.js';
import { heldInGroup, tooSlow } from './slowness.js';
import { TRANSIT_SECONDS } from './waits.js';

const SHORTEST_TRANSIT_MS = 500;

function noRule({ missing, others }: AlertPath): Diagnosis {
  if (!missing?.name) {
    const fix =
      others.length > 0 ? 'Match one of the alerts that did fire, or add a rule.' : 'Add a rule for this fault.';
    return because('no_rule', 'No rule in Prometheus raised an alert with the labels that this target matches.', fix);
  }
  const meant = missing.nearest ?? (others.length === 1 ? others[0] : undefined);
  return because(
    'no_rule',
    `Prometheus has no rule named ${missing.name}.`,
    meant
      ? `If ${meant} is the alert that you meant, set alertname: ${meant} in the target's match.`
      : "Correct alertname in the target's match, or have Prometheus load the rule.",
  );
}

function blocked(name: string, { by, setting }: Block): Diagnosis {
  const where = setting ? ` (${setting})` : '';
  const [what, fix] = {
    silenced: ['it was silenced', 'Expire or narrow the silence in Alertmanager that covers it.'],
    inhibited: ['another alert inhibited it', "Narrow the entry of Alertmanager's inhibit_rules that hid it."],
    muted: [`its route was muted${where}`, 'Narrow that time interval, or give the alert a route that is always open.'],
    unrouted: [
      `it was routed to nobody${where}`,
      'Route it to the receiver that should hear of it, and check that this receiver has an integration.',
    ],
    misrouted: [
      `it went to another receiver${where} than the one that this target names`,
      "Correct the route's matchers, or the receiver of the target's alert source.",
    ],
  }[by];
  return because(by, `${name} fired, but ${what}.`, fix);
}

/** For a rule that did not fire. Undefined if it only needed more time. */
function stuckInPrometheus({ stages }: AlertPath, { name, settings, unhealthy }: FollowedRule): Diagnosis | undefined {
  if (unhealthy) {
    const fix = "Mend its expression. Prometheus's page of rules shows the error while the fault is live.";
    return because('unhealthy', `The rule ${name} is unhealthy: Prometheus could not evaluate it.`, fix);
  }
  if (stages.bad_scrape === null && stages.pending === null) {
    const fix =
      'Widen its expression to cover the state that this fault causes, and check its metric names and labels.';
    return because('never_matched', `The expression of ${name} never matched under the fault.`, fix);
  }
  const dueAt = (stages.pending ?? Infinity) + (pendingSeconds(settings) + 2 * settings.evaluation_s) * 1000;
  if (dueAt >= stages.restore) return undefined;
  return because(
    'did_not_hold',
    `${name} began to pend, but its expression did not stay true for long enough (for: ${written(settings.for_s)}).`,
    'Smooth the expression over a window, so that one good sample does not start the wait again.',
  );
}

/** For a rule that fired. Undefined if its alert arrived, or was not yet due. */
function lostOnTheWay(path: AlertPath, rule: FollowedRule, firedAt: number, deadline: number): Diagnosis | undefined {
  const { stages, awaited, sending } = path;
  const { name, settings } = rule;
  const dueAt = firedAt + (settings.group_wait_s ?? 0) * 1000;
  const isLongPast = (at: number): boolean => at + TRANSIT_SECONDS * 1000 < stages.restore;
  // What was due well inside the SLA and never came was not merely slow.
  const isOverdue = (at: number): boolean => isLongPast(at) || at + SHORTEST_TRANSIT_MS < deadline;
  if (awaited.includes('at_alertmanager') && stages.at_alertmanager === null && isOverdue(firedAt)) {
    const fix =
      "Check that Prometheus's alerting section names this Alertmanager, and relabels nothing that is matched.";
    return because('not_received', `${name} fired in Prometheus, but Alertmanager never listed it.`, fix);
  }
  if (!awaited.includes('delivered') || stages.delivered !== null || !isOverdue(dueAt)) return undefined;
  if (settings.group_wait_s === null) {
    const fix = 'Check its route and receiver. With an alertmanager source in the list, Smith can say which it is.';
    return because('not_delivered', `${name} fired in Prometheus, and was not delivered.`, fix);
  }
  const failures = sending === 'failed' ? ' Alertmanager counted failed requests meanwhile.' : '';
  const undelivered = because(
    'not_delivered',
    `${name} was sent and not delivered.${failures}`,
    "Check the receiver's address, credentials and channel or service. Alertmanager's log has the receiver's answer.",
  );
  const nextNoticeBy = firedAt + (settings.group_interval_s ?? 0) * 1000;
  const mayBeHeld = rule.group_was_open && (sending === null || !isLongPast(nextNoticeBy));
  const wasNeverTried = sending === 'none' && isLongPast(dueAt);
  if (!mayBeHeld && !wasNeverTried) return undelivered;
  return joined([heldInGroup(rule), ...(sending === 'failed' ? [undelivered] : [])]);
}

/** When the alert reached the last stage that its sources show; null if it did not. */
export function arrivalOf({ stages, awaited }: AlertPath): number | null {
  const times = [stages.firing, ...awaited.map((stage) => stages[stage])];
  return times.every((time) => time !== null) ? Math.max(...times) : null;
}

/** Undefined where the path was in time, or where the alert came from a rule that this server does not have. */
export function diagnose(path: AlertPath, slaSeconds: number): Diagnosis | undefined {
  const { rule, stages, awaited } = path;
  if (!rule) return awaited.some((stage) => stages[stage] !== null) ? undefined : noRule(path);
  const deadline = stages.fault + slaSeconds * 1000;
  if (rule.differing_labels.length > 0) {
    const labels = rule.differing_labels.join(', ');
    const what = `${rule.name} raised an alert, but not with the value of ${labels} that this target matches.`;
    return because('labels_differ', what, `Correct ${labels} in the target's match, or in the rule.`);
  }
  if ((arrivalOf(path) ?? Infinity) <= deadline) return undefined;
  if (stages.firing === null) return stuckInPrometheus(path, rule) ?? tooSlow(path, rule, slaSeconds);

  const stopped = rule.blocked ? blocked(rule.name, rule.blocked) : lostOnTheWay(path, rule, stages.firing, deadline);
  if (!stopped) return tooSlow(path, rule, slaSeconds);
  const slow = stages.firing > deadline && tooSlow({ ...path, awaited: [] }, rule, slaSeconds);
  return slow ? joined([slow, stopped]) : stopped;
}
