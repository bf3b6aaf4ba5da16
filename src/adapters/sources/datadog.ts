import * as z from 'zod';
import { mentions } from '../../domain/naming.js';
import type { SeenAlert } from '../../domain/readings.js';
import { duration, integer, text } from '../config/fields.js';
import { openApi, type Api } from '../http/api.js';
import { checkEndpoint, endpointFields, type EndpointSettings } from '../http/settings.js';
import { alertKind, probeKind, type KnownSample } from './kind.js';
import { matchField } from './matching.js';
import { allPages, partialResult } from './paging.js';
import { timeFrom } from './times.js';
import { Unreadable } from './unreadable.js';

const EVALUATION_SECONDS = 60;
const MAX_MONITORS = 20;
const KEYS = { 'DD-API-KEY': 'DD_API_KEY', 'DD-APPLICATION-KEY': 'DD_APP_KEY' };
const STATUSES = new Map<string, KnownSample['status']>([
  ['OK', 'up'],
  ['Warn', 'degraded'],
  ['Alert', 'down'],
]);

const monitorId = integer({ min: 1, max: Number.MAX_SAFE_INTEGER });
const common = { type: z.literal('datadog'), ...endpointFields, group: text().optional() };
const probeSchema = z.strictObject({ ...common, monitor_id: monitorId });
const alertSchema = z
  .strictObject({ ...common, monitor_id: monitorId.optional(), query: text().optional(), match: matchField })
  .superRefine(checkEndpoint)
  .refine((spec) => !spec.monitor_id !== !spec.query, 'needs either monitor_id or a query that finds the monitors');

const groupShape = z.object({ status: z.string(), last_triggered_ts: z.number().nullish() });
const monitorShape = z.object({
  name: z.string().default(''),
  tags: z.array(z.string()).default([]),
  overall_state: z.string(),
  state: z.object({ groups: z.record(z.string(), groupShape).default({}) }).default({ groups: {} }),
  options: z.object({ silenced: z.record(z.string(), z.unknown()).nullish() }).optional(),
  matching_downtimes: z.array(z.object({ scope: z.array(z.string()).default(['*']) })).nullish(),
});
const searchShape = z.object({
  monitors: z.array(z.object({ id: z.number(), status: z.string() })),
  metadata: z.object({ page_count: z.number() }),
});

type Monitor = z.output<typeof monitorShape>;
type AlertSpec = z.output<typeof alertSchema>;

const connect = (spec: EndpointSettings, home: string): Promise<Api> =>
  openApi(spec, home, { url: 'https://api.datadoghq.com', headersEnv: spec.token_env ? {} : KEYS });

const readMonitor = (api: Api, id: number): Promise<Monitor> =>
  api.json(`/api/v1/monitor/${id}`, monitorShape, {
    query: Object.entries({ group_states: 'all', with_downtimes: 'true' }),
  });

/** A group's name is its tags, in any order. */
const tagsOf = (group: string): string[] => group.split(',').map((tag) => tag.trim());
const isSameGroup = (a: string, b: string): boolean => tagsOf(a).sort().join() === tagsOf(b).sort().join();
const isRaised = ({ status }: { status: string }): boolean => status === 'Alert' || status === 'Warn';

async function readStatus(spec: z.output<typeof probeSchema>, home: string): Promise<KnownSample['status']> {
  const { overall_state, state } = await readMonitor(await connect(spec, home), spec.monitor_id);
  const { group } = spec;
  const word = group
    ? Object.entries(state.groups).find(([name]) => isSameGroup(name, group))?.[1].status
    : overall_state;
  const status = STATUSES.get(word ?? '');
  if (status) return status;
  throw new Unreadable(word ? 'has no data for the monitor' : 'has no such group in the monitor', 'missing');
}

/** Datadog does not say when it last evaluated a monitor. A change of state is seen no sooner than it is read. */
export const datadogProbe = probeKind({
  schema: probeSchema.superRefine(checkEndpoint),
  async read(spec, { home }) {
    const sampledAt = Date.now();
    return { status: await readStatus(spec, home), sampledAt, latencyMs: null };
  },
});

/** Reading one evaluation many times must not pass for watching the service, so it gets one time, and an early one. */
export const datadogServiceProbe = probeKind({
  schema: probeSchema.extend({ evaluation_seconds: duration().optional() }).superRefine(checkEndpoint),
  async read(spec, { home }) {
    const periodMs = (spec.evaluation_seconds ?? EVALUATION_SECONDS) * 1000;
    const askedAt = Date.now();
    const status = await readStatus(spec, home);
    // Bad news is never dated back: it must reach the watchdog at once.
    const sampledAt = status === 'up' ? (Math.floor(askedAt / periodMs) - 1) * periodMs : askedAt;
    return { status, sampledAt, latencyMs: null };
  },
});

async function raisedMonitors(api: Api, search: string): Promise<number[]> {
  const ids = await allPages(0, async (page) => {
    const query = Object.entries({ query: search, page: String(page), per_page: '100' });
    const { monitors, metadata } = await api.json('/api/v1/monitor/search', searchShape, { query });
    if (monitors.length === 0 && metadata.page_count > 1) throw partialResult();
    if (monitors.length === 0) throw new Unreadable('has no monitor that the query finds', 'missing');
    const items = monitors.filter(isRaised).map(({ id }) => id);
    return { items, next: page + 1 < metadata.page_count ? page + 1 : undefined };
  });
  if (ids.length <= MAX_MONITORS) return ids;
  throw new Unreadable(`has over ${MAX_MONITORS} alerting monitors for the query; narrow it`);
}

function isForTarget(monitor: Monitor, group: string, spec: AlertSpec, targetId: string): boolean {
  const tags = [...tagsOf(group), ...monitor.tags];
  if (spec.group && !isSameGroup(group, spec.group)) return false;
  if (spec.match) return Object.entries(spec.match).every(([name, value]) => tags.includes(`${name}:${value}`));
  if (spec.group) return true;
  const names = (tag: string): boolean => tag.slice(tag.indexOf(':') + 1) === targetId;
  // The groups of one monitor are different hosts or services, so there the group itself must name the target.
  if (group !== '*') return tagsOf(group).some(names);
  return spec.monitor_id !== undefined || tags.some(names) || mentions(monitor.name, targetId);
}

function isMuted(monitor: Monitor, group: string): boolean {
  const tags = ['*', ...tagsOf(group), ...monitor.tags];
  const scopes = [
    ...Object.keys(monitor.options?.silenced ?? {}).map(tagsOf),
    ...(monitor.matching_downtimes ?? []).map(({ scope }) => scope),
  ];
  // A scope that is more than plain tags is taken to cover the group.
  return scopes.some((scope) => scope.every((tag) => tags.includes(tag) || /[\s(*]|^[-!]/.test(tag)));
}

function alertsIn(monitor: Monitor, spec: AlertSpec, targetId: string): SeenAlert[] {
  const groups = Object.entries(monitor.state.groups);
  if (groups.length === 0 && isRaised({ status: monitor.overall_state })) throw partialResult();
  return groups
    .filter(([name, group]) => isRaised(group) && isForTarget(monitor, name, spec, targetId))
    .map(([name, { status, last_triggered_ts }]) => ({
      state: isMuted(monitor, name) ? 'silenced' : status === 'Alert' ? 'firing' : 'pending',
      beganAt: timeFrom(last_triggered_ts || null, 'last_triggered_ts'),
    }));
}

export const datadogAlerts = alertKind({
  schema: alertSchema,
  showsDelivery: false,
  async read(spec, { target, home }) {
    const api = await connect(spec, home);
    const ids = spec.monitor_id ? [spec.monitor_id] : await raisedMonitors(api, spec.query ?? '');
    const monitors = await Promise.all(ids.map((id) => readMonitor(api, id)));
    return monitors.flatMap((monitor) => alertsIn(monitor, spec, target.id));
  },
});
