// This module is the alert source for Alertmanager, and for Grafana, which speaks the same API.

import * as z from 'zod';
import type { AlertState } from '../../domain/readings.js';
import type { Target } from '../../domain/target.js';
import { seconds } from '../../domain/text.js';
import { text } from '../config/fields.js';
import { openApi } from '../http/api.js';
import { checkEndpointWithUrl, endpointFields } from '../http/settings.js';
import { alertFields, alertKind } from './alert-kind.js';
import { alertName } from './alert-name.js';
import { listAlerts, listGroups, readRouting, type ListedAlert } from './alertmanager-api.js';
import { reachOf } from './alertmanager-reach.js';
import type { Route } from './alertmanager-routes.js';
import { fits, matchField } from './matching.js';
import { tellsOfRuleError } from './states.js';
import { timeFrom } from './times.js';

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
  if (routes.length === 0) return ['No route leads to this receiver, so no alert can match. Check "receiver".'];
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
      receiver: text().optional(),
    })
    .superRefine(checkEndpointWithUrl),
  shows: 'states',
  showsDelivery: false,
  fastestPollSeconds: () => 1,
  async read(spec, { target, home }) {
    const api = await openApi(spec, home);
    const alerts = (await listAlerts(api, spec.match))
      .filter(({ labels }) => fits(labels, spec.match, target.id))
      .filter(({ receivers }) => !spec.receiver || receivers?.some(({ name }) => name === spec.receiver));
    const isActive = (alert: ListedAlert): boolean => stateOf(alert) === 'firing';
    const [routing, groups = []] = alerts.some(isActive)
      ? await Promise.all([readRouting(api), listGroups(api, spec.match)])
      : [];
    const seen = alerts.map((alert) => ({
      state: isActive(alert) ? reachOf(alert, spec.receiver, { routing, groups }) : stateOf(alert),
      beganAt: timeFrom(alert.startsAt, 'startsAt'),
      name: alertName(alert.labels.alertname),
    }));
    return { alerts: seen, skewMs: api.skewMs() };
  },
  async warnings(spec, { target, home }) {
    const routing = await readRouting(await openApi(spec, home));
    if (!routing) return [];
    return groupingWarnings(
      routing.routes.filter(({ receiver }) => !spec.receiver || receiver === spec.receiver),
      target,
    );
  },
});
