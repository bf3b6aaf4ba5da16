// This module is the alert source for Alertmanager, and for Grafana, which speaks the same API. To say whether an alert
// would reach anybody, it takes the server's word for its receivers, and the configuration's for what each of them
// does.

import * as z from 'zod';
import { type Api, openApi } from '../../platform/http/api.js';
import { checkEndpointWithUrl, endpointFields } from '../../platform/http/endpoint.js';
import { text } from '../../platform/yaml/fields.js';
import type { AlertState, SeenAlert } from '../../shared/readings.js';
import type { Target } from '../../shared/target.js';
import { seconds, WOULD_FAIL } from '../../shared/text.js';
import { alertName, isSought, labelsHash, matchField, tellsOfRuleError, timeFrom } from '../alert-fields.js';
import { shownName } from '../safe-names.js';
import { alertFields, alertKind } from '../source-kind.js';
import { readAttempts } from './attempts.js';
import { type AlertGroup, listAlerts, type ListedAlert, listGroups, readRouting, readSilence } from './calls.js';
import type { Route, Routing } from './routes.js';

type Reach = Pick<SeenAlert, 'state' | 'heldBackBy' | 'grouping' | 'outlets'>;

export interface Shown {
  routing: Routing | undefined;
  groups: AlertGroup[];
}

/** One way of an alert to a receiver. `route` is missing where the server does not show its configuration. */
interface Way {
  route: Route | undefined;
  mutedBy: string[] | undefined;
}

const SILENCE_ID = /^[\da-f-]{1,36}$/;

function mutingInGroups({ fingerprint }: ListedAlert, receiver: string, groups: AlertGroup[]): string[] | undefined {
  const copies = groups
    .filter((group) => group.receiver.name === receiver)
    .flatMap(({ alerts }) => alerts.filter((alert) => alert.fingerprint === fingerprint))
    .map(({ status }) => status.mutedBy ?? []);
  return copies.length > 0 && copies.every((intervals) => intervals.length > 0) ? copies.flat() : undefined;
}

function waysTo(receiver: string, alert: ListedAlert, { routing, groups }: Shown): Way[] {
  const toReceiver = routing?.routes.filter((route) => route.receiver === receiver) ?? [];
  if (toReceiver.some((route) => !route.hasIntegration)) return [];
  const reported = mutingInGroups(alert, receiver, groups);
  const taken = routing?.routesFor(alert.labels)?.filter((route) => route.receiver === receiver) ?? [];
  // Where Smith cannot follow the matchers, the alert still took one of the routes to this receiver.
  const routes = taken.length > 0 ? taken : toReceiver;
  if (routes.length === 0) return [{ route: undefined, mutedBy: reported }];
  return routes.map((route) => {
    const noticeDueAt = Date.parse(alert.startsAt) + route.groupWait.seconds * 1000;
    return { route, mutedBy: reported ?? routing?.mutingOf(route, Math.max(Date.now(), noticeDueAt))?.intervals };
  });
}

/** Whether the alert joined a group that had already sent its first notice. */
async function hasJoinedOpenGroup(api: Api, alert: ListedAlert, route: Route): Promise<boolean> {
  if (route.groupBy.includes('...')) return false;
  const shared = Object.fromEntries(Object.entries(alert.labels).filter(([name]) => route.groupBy.includes(name)));
  const isOlder = ({ startsAt }: ListedAlert): boolean =>
    Date.parse(startsAt) + route.groupWait.seconds * 1000 < Date.parse(alert.startsAt);
  return (await listGroups(api, shared)).some(
    ({ receiver, alerts }) =>
      receiver.name === route.receiver &&
      alerts.some(({ fingerprint }) => fingerprint === alert.fingerprint) &&
      alerts.some(isOlder),
  );
}

const intervalNames = (intervals: string[]): string[] =>
  [...new Set(intervals)].map((name) => `the time interval ${shownName(name)}`);

/**
 * For an alert that the server calls active. With `receiver`, only the way to that one counts, and otherwise the one
 * with the shortest wait. What the server does not show is not held against the alert.
 */
async function reachOf(api: Api, alert: ListedAlert, receiver: string | undefined, shown: Shown): Promise<Reach> {
  const receivers = receiver ? [receiver] : alert.receivers?.map(({ name }) => name);
  if (!receivers) return { state: 'firing' };
  const ways = receivers.flatMap((name) => waysTo(name, alert, shown));
  if (ways.length === 0) return { state: 'unrouted' };
  const open = ways
    .filter(({ mutedBy }) => !mutedBy)
    .sort((a, b) => (a.route?.groupWait.seconds ?? 0) - (b.route?.groupWait.seconds ?? 0));
  const [quickest] = open;
  if (!quickest) return { state: 'muted', heldBackBy: intervalNames(ways.flatMap(({ mutedBy }) => mutedBy ?? [])) };
  const { route } = quickest;
  if (!route) return { state: 'firing' };
  const [waitMs, intervalMs] = [route.groupWait.seconds * 1000, route.groupInterval.seconds * 1000];
  const routes = open.flatMap((way) => way.route ?? []);
  return {
    state: 'firing',
    grouping: { waitMs, intervalMs, isOpen: await hasJoinedOpenGroup(api, alert, route) },
    outlets: {
      receivers: routes.map((each) => shownName(each.receiver)),
      kinds: [...new Set(routes.flatMap(({ kinds }) => kinds))],
      spreadMs: Math.max(...routes.map(({ groupWait }) => groupWait.seconds * 1000)) - waitMs,
    },
  };
}

/** The names of what suppresses an alert. They only explain, so one that cannot be read is left out. */
async function suppressorsOf(api: Api, { status }: ListedAlert): Promise<string[]> {
  const silences = (status.silencedBy ?? [])
    .filter((id) => SILENCE_ID.test(id))
    .map(async (id) => {
      const silence = await readSilence(api, id).catch(() => undefined);
      return `the silence ${id}${silence ? ` of ${shownName(silence.createdBy)}` : ''}`;
    });
  const all = status.inhibitedBy?.length ? await listAlerts(api, undefined).catch(() => []) : [];
  const inhibiting = all
    .filter(({ fingerprint = '' }) => status.inhibitedBy?.includes(fingerprint))
    .map(({ labels }) => `the alert ${shownName(labels.alertname ?? '')}`);
  return [...(await Promise.all(silences)), ...inhibiting, ...intervalNames(status.mutedBy ?? [])];
}

/** Naming what suppresses an alert takes a call for each. */
const MOST_EXPLAINED = 3;

function stateOf({ labels, annotations, status }: ListedAlert): AlertState {
  const reason = annotations?.grafana_state_reason ?? '';
  if (tellsOfRuleError(`${labels.alertname} grafana_state_reason: ${reason}`)) return 'rule_error';
  if (status.silencedBy?.length) return 'silenced';
  if (status.inhibitedBy?.length) return 'inhibited';
  if (status.mutedBy?.length || status.state === 'suppressed') return 'muted';
  if (status.state === 'unprocessed') return 'pending';
  return status.state === 'active' ? 'firing' : 'unrecognised';
}

/** Before it fires, Smith does not know all of an alert's labels, so it speaks only of what holds on the quickest. */
function groupingWarnings(routes: Route[], target: Target): string[] {
  if (routes.length === 0)
    return [`No route leads to this receiver, so no alert can match. Check "receiver". ${WOULD_FAIL}`];
  if (!routes.some(({ hasIntegration }) => hasIntegration))
    return [`Every route that this alert could take leads to a receiver with no integration. ${WOULD_FAIL}`];
  const wait = Math.min(...routes.map((route) => route.groupWait.seconds));
  const interval = Math.min(...routes.map((route) => route.groupInterval.seconds));
  const warnings: string[] = [];
  if (target.alert_sla_seconds <= wait) {
    warnings.push(
      `Alertmanager holds a new alert for ${seconds(wait)} (group_wait), so nobody can hear of it within the alert SLA ` +
        `of ${seconds(target.alert_sla_seconds)}. Raise alert_sla_seconds or lower group_wait.`,
    );
  }
  if (target.cooldown_seconds > 0 && target.cooldown_seconds < interval) {
    warnings.push(
      `A run repeated within ${seconds(interval)} (group_interval) may notify nobody. Raise cooldown_seconds above it.`,
    );
  }
  return warnings;
}

export const alertmanager = alertKind({
  schema: z
    .strictObject({
      type: z.literal('alertmanager'),
      ...endpointFields,
      ...alertFields,
      match: matchField,
      receiver: text().optional().describe('Only this receiver counts.'),
    })
    .superRefine(checkEndpointWithUrl),
  shows: 'states',
  showsDelivery: false,
  fastestPollSeconds: () => 1,
  async read(spec, context) {
    const api = await openApi(spec, context.home);
    const alerts = (await listAlerts(api, spec.match))
      .filter(({ labels, annotations }) => isSought(labels, [labels, annotations], spec.match, context))
      .filter(({ receivers }) => !spec.receiver || receivers?.some(({ name }) => name === spec.receiver));
    const isActive = (alert: ListedAlert): boolean => stateOf(alert) === 'firing';
    const [routing, groups = []] = alerts.some(isActive)
      ? await Promise.all([readRouting(api), listGroups(api, spec.match)])
      : [];
    const seen: SeenAlert[] = [];
    for (const [index, alert] of alerts.entries()) {
      const heldBackBy = index < MOST_EXPLAINED ? await suppressorsOf(api, alert) : [];
      seen.push({
        ...(isActive(alert)
          ? await reachOf(api, alert, spec.receiver, { routing, groups })
          : { state: stateOf(alert), ...(heldBackBy.length > 0 && { heldBackBy }) }),
        beganAt: timeFrom(alert.startsAt, 'startsAt'),
        name: alertName(alert.labels.alertname),
        labelsHash: labelsHash(alert.labels),
      });
    }
    return { alerts: seen, skewMs: api.skewMs() };
  },
  attempts: (spec, { home }) => readAttempts(spec, home),
  async warnings(spec, { target, home }) {
    const routing = await readRouting(await openApi(spec, home));
    if (!routing) return [];
    return groupingWarnings(
      routing.routes.filter(({ receiver }) => !spec.receiver || receiver === spec.receiver),
      target,
    );
  },
});
