// This module makes the calls to an Alertmanager: its alerts, its groups and its routing.
// Grafana and some proxies keep the last two from a reader, which is no failure: that part is then not shown.

import * as z from 'zod';
import { type Api, ifShown, type Query } from '../../platform/http/api.js';
import type { Match } from '../alert-fields.js';
import type { Routing } from './routes.js';

const REMEMBERED_CONFIGURATIONS = 8;

const ids = z.array(z.string()).nullish();
const alertShape = z.object({
  labels: z.record(z.string(), z.string()),
  annotations: z.record(z.string(), z.string()).nullish(),
  fingerprint: z.string().optional(),
  startsAt: z.string(),
  receivers: z.array(z.object({ name: z.string() })).nullish(),
  status: z.object({ state: z.string(), silencedBy: ids, inhibitedBy: ids, mutedBy: ids }),
});
const groupShape = z.object({
  labels: z.record(z.string(), z.string()).nullish(),
  receiver: z.object({ name: z.string() }),
  alerts: z.array(alertShape),
});
const statusShape = z.object({ config: z.object({ original: z.string() }) });

export type ListedAlert = z.output<typeof alertShape>;
export type AlertGroup = z.output<typeof groupShape>;

/** Filters only keep the reply small, so callers match every alert again. What needs escaping is left out. */
const filtersFor = (match: Match): Query =>
  Object.entries(match ?? {})
    .filter(([label, value]) => /^[a-z_]\w*$/i.test(label) && /^[\w .:/@-]+$/.test(value))
    .map(([label, value]) => ['filter', `${label}="${value}"`]);

export const listAlerts = (api: Api, match: Match): Promise<ListedAlert[]> =>
  api.json('/api/v2/alerts', z.array(alertShape), { query: filtersFor(match) });

export const listGroups = async (api: Api, match: Match): Promise<AlertGroup[]> =>
  (await ifShown(api, '/api/v2/alerts/groups', z.array(groupShape), { query: filtersFor(match) })) ?? [];

export const readSilence = (api: Api, id: string): Promise<{ createdBy: string } | undefined> =>
  ifShown(api, `/api/v2/silence/${encodeURIComponent(id)}`, z.object({ createdBy: z.string() }));

/** A long configuration is slow to parse, and is read at every poll while an alert fires. */
const parsed = new Map<string, Routing | undefined>();

/** Undefined where the server does not show its configuration. */
export async function readRouting(api: Api): Promise<Routing | undefined> {
  const configuration = (await ifShown(api, '/api/v2/status', statusShape))?.config.original;
  if (!configuration) return undefined;
  const { routingIn } = await import('./routes.js');
  if (!parsed.has(configuration)) {
    if (parsed.size >= REMEMBERED_CONFIGURATIONS) parsed.clear();
    parsed.set(configuration, routingIn(configuration));
  }
  return parsed.get(configuration);
}
