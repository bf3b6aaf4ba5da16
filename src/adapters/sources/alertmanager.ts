import * as z from 'zod';
import type { AlertState } from '../../domain/readings.js';
import { text } from '../config/fields.js';
import { openApi } from '../http/api.js';
import { checkEndpointWithUrl, endpointFields } from '../http/settings.js';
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

/** Grafana raises these, with the rule's own labels, when the rule could not be evaluated. */
const BLIND_RULE = ['DatasourceError', 'DatasourceNoData'];

function stateOf({ status }: z.output<typeof alertShape>): AlertState {
  if (status.silencedBy?.length) return 'silenced';
  if (status.inhibitedBy?.length) return 'inhibited';
  if (status.mutedBy?.length || status.state === 'suppressed') return 'muted';
  return status.state === 'active' ? 'firing' : 'pending';
}

/** Filters only keep the reply small, since every alert is matched again here. What needs escaping is left out. */
const filtersFor = (match: Match): [string, string][] =>
  Object.entries(match ?? {})
    .filter(([label, value]) => /^[a-z_]\w*$/i.test(label) && /^[\w .:/@-]+$/.test(value))
    .map(([label, value]) => ['filter', `${label}="${value}"`]);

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
});
