// This module words what can keep an alert from people. It shows the names of labels and receivers, and no value of a
// label but a team's or severity's that a route asks for.

import { iso, minuteOf, plural } from '../../shared/text.js';
import type { Silence } from '../../sources/alertmanager/alertmanager.js';
import type { Fork, Place } from '../../sources/alertmanager/configuration.js';
import { valueIn } from '../../sources/alertmanager/labels.js';
import { shownName } from '../../sources/safe-names.js';
import type { Problem } from '../scan/result.js';
import type { Failing } from './failures.js';
import type { Inhibited } from './matching.js';

export const DELIVERY_CODES = [
  'no_alertmanager',
  'send_failing',
  'dropped_by_relabel',
  'routed_to_nobody',
  'silenced',
  'inhibited',
  'muted',
  'receiver_failing',
  'sending_unknown',
  'routes_unknown',
  'silences_unread',
  'labels_unknown',
] as const;

type Code = (typeof DELIVERY_CODES)[number];

const problem = (code: Code, weight: Problem['weight'], message: string, place: Place = {}): Problem => ({
  code,
  message,
  stage: 'delivery',
  weight,
  ...place,
});

const quoted = (name: string): string => `"${shownName(name)}"`;
const listed = (names: string[]): string => [...new Set(names)].map(quoted).join(', ');

export const noAlertmanager = (): Problem =>
  problem(
    'no_alertmanager',
    'broken',
    "Its server knows no Alertmanager, so its alerts go nowhere. Name one in that server's configuration, or mend its discovery.",
  );

export const sendFailing = (dropped: number): Problem =>
  problem(
    'send_failing',
    'doubtful',
    `Its server has dropped ${plural(dropped, 'alert')} that no Alertmanager took. Check the address and credentials under alerting.alertmanagers.`,
  );

export const sendingUnknown = (): Problem =>
  problem(
    'sending_unknown',
    'unknown',
    'Its server does not show what it does to labels on the way out, so the routes were followed with those of the rule and its series. Check the receivers with a run.',
  );

/** `why` is a clause about Alertmanager. */
export const routesUnknown = (why: string, fix: string): Problem =>
  problem('routes_unknown', 'unknown', `${why}, so its routes are not known. ${fix}`);

export const silencesUnread = (): Problem =>
  problem(
    'silences_unread',
    'note',
    'No Alertmanager could be read, so its silences and the alerts that inhibit now were left out. Name it with --alertmanager.',
  );

/** `what` is the thing that may or may not apply. */
export function labelsUnknown(what: string, labels: string[], place?: Place): Problem {
  const message =
    labels.length > 0
      ? `${what} depends on ${listed(labels)}, which no series or fixed label shows yet. Set ${new Set(labels).size > 1 ? 'them' : 'it'} under the rule's labels, or scan again when the series exists.`
      : `${what} depends on a setting that Smith cannot evaluate, such as the server's own time zone. Check the receivers with a run.`;
  return problem('labels_unknown', 'unknown', message, place);
}

export const dropped = (step: number): Problem =>
  problem(
    'dropped_by_relabel',
    'broken',
    `Step ${step} of alert_relabel_configs drops its alert before Alertmanager. Narrow that step, or change the rule's labels.`,
  );

/** `meant` is a matcher of another route that the alert only just misses. */
export function routedToNobody({ route, path, place }: Fork, meant?: { name: string; value: string }): Problem {
  const cause =
    path.length === 1 ? 'No route takes its alert, and the default receiver' : 'Its route leads to the receiver';
  const fix = meant
    ? `Did you mean ${meant.name}: ${shownName(meant.value)}?`
    : "Give it a route to somebody, or correct the rule's labels.";
  const which = path.length === 1 ? '' : ', which';
  return problem(
    'routed_to_nobody',
    'broken',
    `${cause} ${quoted(route.receiver)}${which} has no integration. ${fix}`,
    place,
  );
}

export function silenced({ id, endsAt, condition }: Silence): Problem {
  const labels = listed(condition.matchers?.map(({ name }) => name) ?? []);
  const expire = /^[\da-f-]{36}$/.test(id) ? `with "amtool silence expire ${id}"` : 'in Alertmanager';
  return problem(
    'silenced',
    'broken',
    `A silence on ${labels} covers its alert until ${minuteOf(endsAt)}. If it was forgotten, end it ${expire}.`,
  );
}

export function inhibited({ inhibition, number, source }: Inhibited): Problem {
  const cause = `Inhibit rule ${number} holds its alert back while ${quoted(valueIn(source.set, 'alertname') ?? '')} fires`;
  return source.isForEver
    ? problem(
        'inhibited',
        'broken',
        `${cause}, which it always does. Narrow that rule's matchers, or add labels to its "equal".`,
        inhibition.place,
      )
    : problem(
        'inhibited',
        'doubtful',
        `${cause}, as it does now. Mend what that alert is about, or narrow the inhibit rule.`,
        inhibition.place,
      );
}

/** `opensAt` is null if the route stays muted for a year. */
export function muted({ route, place }: Fork, opensAt: number | null): Problem {
  const cause = `Its route to ${quoted(route.receiver)} is muted by ${listed([...route.muteIntervals, ...route.activeIntervals])}`;
  return opensAt === null
    ? problem(
        'muted',
        'broken',
        `${cause} for all of the coming year. Correct the time interval, or take it off the route.`,
        place,
      )
    : problem(
        'muted',
        'doubtful',
        `${cause} until ${minuteOf(iso(opensAt))}. If somebody must hear of it sooner, add a route for those hours.`,
        place,
      );
}

const TELL_APART = ' From 0.27, --enable-feature=receiver-name-in-metrics tells receivers apart.';

export function receiverFailing(
  { route }: Fork,
  { kind, tried, failed, isRecent, isOwn }: Failing,
  isCertain: boolean,
): Problem {
  const count = `${failed} of ${plural(tried, `${kind} request`)}`;
  const when = isRecent ? 'in the last day' : 'since Alertmanager started';
  const cause = isOwn
    ? `${count} to ${quoted(route.receiver)} failed ${when}.`
    : `${count} failed ${when}, and ${quoted(route.receiver)} is one of the receivers that may have made them.`;
  return problem(
    'receiver_failing',
    isCertain ? 'broken' : 'doubtful',
    `${cause} Alertmanager's log says why: check the address, key and templates.${isOwn ? '' : TELL_APART}`,
  );
}
