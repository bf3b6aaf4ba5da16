import * as z from 'zod';
import type { AlertState } from '../../domain/readings.js';
import type { Target } from '../../domain/target.js';
import { seconds } from '../../domain/text.js';
import { text } from '../config/fields.js';
import { openApi, type Query } from '../http/api.js';
import { checkEndpointWithUrl, endpointFields } from '../http/settings.js';
import type { Route } from './alertmanager-routes.js';
import { alertKind } from './kind.js';
import { fits, matchField, type Match } from './matching.js';
import { timeFrom } from './times.js';

const ids = z.array(z.string()).nullish();
const alertShape = z.object({
  labels: z.record(z.string(), z.string()),
  startsAt: z.string(),
  receivers: z.array(z.object({ name: z.string() })).nullish(),
  status: z.object({ state: z.string(), silencedBy: ids, inhibitedBy: ids, mutedBy: ids }),
});

const statusShape = z.object({ config: z.object({ original: z.string().optional() }).nullish() });

/** Grafana raises these, with the rule's own labels, when the rule could not be evaluated. */
const BLIND_RULE = ['DatasourceError', 'DatasourceNoData'];

function stateOf({ status }: z.output<typeof alertShape>): AlertState {
  if (status.silencedBy?.length) return 'silenced';
  if (status.inhibitedBy?.length) return 'inhibited';
  if (status.mutedBy?.length || status.state === 'suppressed') return 'muted';
  return status.state === 'active' ? 'firing' : 'pending';
}

/** Filters only keep the reply small, since every alert is matched again here. What needs escaping is left out. */
const filtersFor = (match: Match): Query =>
  Object.entries(match ?? {})
    .filter(([label, value]) => /^[a-z_]\w*$/i.test(label) && /^[\w .:/@-]+$/.test(value))
    .map(([label, value]) => ['filter', `${label}="${value}"`]);

/** Smith cannot tell which route an alert will take, so it speaks only of what holds on the quickest. */
function groupingWarnings(routes: Route[], target: Target): string[] {
  if (routes.length === 0) return ['No route leads to this receiver, so no alert can match. Check "receiver".'];
  const wait = Math.min(...routes.map((route) => route.group_wait));
  const interval = Math.min(...routes.map((route) => route.group_interval));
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
      match: matchField,
      receiver: text().optional(),
    })
    .superRefine(checkEndpointWithUrl),
  showsDelivery: false,
  async read(spec, { target, home }) {
    const api = await openApi(spec, home);
    const alerts = await api.json('/api/v2/alerts', z.array(alertShape), { query: filtersFor(spec.match) });
    return alerts
      .filter(({ labels }) => fits(labels, spec.match, target.id) && !BLIND_RULE.includes(labels.alertname ?? ''))
      .filter(({ receivers }) => !spec.receiver || receivers?.some(({ name }) => name === spec.receiver))
      .map((alert) => ({ state: stateOf(alert), beganAt: timeFrom(alert.startsAt, 'startsAt') }));
  },
  async warnings(spec, { target, home }) {
    const api = await openApi(spec, home);
    const { config } = await api.json('/api/v2/status', statusShape);
    // Grafana keeps its routes elsewhere.
    if (!config?.original) return [];
    const { routesIn } = await import('./alertmanager-routes.js');
    const routes = routesIn(config.original);
    return groupingWarnings(
      routes.filter(({ receiver }) => !spec.receiver || receiver === spec.receiver),
      target,
    );
  },
});
