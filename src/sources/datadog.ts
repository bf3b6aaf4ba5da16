// This module reads Datadog's monitors, as probes and as an alert source. Each group of a monitor is an alert of its
// own.

import * as z from 'zod';
import { allPages, type Api, openApi, partialResult } from '../platform/http/api.js';
import { checkEndpoint, endpointFields, type EndpointSettings } from '../platform/http/endpoint.js';
import { Unreadable } from '../platform/http/failure.js';
import { duration, integer, text } from '../platform/yaml/fields.js';
import type { AlertState, SeenAlert } from '../shared/readings.js';
import { mentions } from '../shared/text.js';
import { alertName, matchField, timeFrom } from './alert-fields.js';
import { alertFields, alertKind, type KnownSample, probeKind } from './source-kind.js';

const KEYS = { 'DD-API-KEY': 'DD_API_KEY', 'DD-APPLICATION-KEY': 'DD_APP_KEY' };

const monitorId = integer({ min: 1, max: Number.MAX_SAFE_INTEGER });
const datadogFields = {
  type: z.literal('datadog'),
  ...endpointFields,
  group: text().optional().describe("One of a Datadog monitor's groups, such as host:node-b."),
};

const groupShape = z.object({ status: z.string(), last_triggered_ts: z.number().nullish() });
const downtimeShape = z.object({
  scope: z.array(z.string()).nullish(),
  groups: z.array(z.string()).nullish(),
  active: z.boolean().nullish(),
});
const monitorShape = z.object({
  name: z.string().default(''),
  tags: z.array(z.string()).default([]),
  multi: z.boolean().nullish(),
  draft_status: z.string().nullish(),
  overall_state: z.string(),
  state: z.object({ groups: z.record(z.string(), groupShape).default({}) }).default({ groups: {} }),
  options: z.object({ silenced: z.record(z.string(), z.unknown()).nullish() }).optional(),
  matching_downtimes: z.array(downtimeShape).nullish(),
});

type Monitor = z.output<typeof monitorShape>;

const openDatadog = (spec: EndpointSettings, home: string): Promise<Api> =>
  openApi(spec, home, { url: 'https://api.datadoghq.com', headersEnv: spec.token_env ? {} : KEYS });

const readMonitor = (api: Api, id: number): Promise<Monitor> =>
  api.json(`/api/v1/monitor/${id}`, monitorShape, {
    query: Object.entries({ group_states: 'all', with_downtimes: 'true' }),
  });

/** A group's name is its tags, in any order. */
const tagsOf = (group: string): string[] => group.split(',').map((tag) => tag.trim());
const isSameGroup = (a: string, b: string): boolean => tagsOf(a).sort().join() === tagsOf(b).sort().join();

const EVALUATION_SECONDS = 60;
const STATUSES = new Map<string, KnownSample['status']>([
  ['OK', 'up'],
  ['Warn', 'degraded'],
  ['Alert', 'down'],
]);

const probeSchema = z.strictObject({ ...datadogFields, monitor_id: monitorId.describe("The monitor's id.") });

async function readStatus(
  spec: z.output<typeof probeSchema>,
  home: string,
): Promise<Pick<KnownSample, 'status' | 'skewMs'>> {
  const api = await openDatadog(spec, home);
  const { overall_state, state } = await readMonitor(api, spec.monitor_id);
  const { group } = spec;
  const word = group
    ? Object.entries(state.groups).find(([name]) => isSameGroup(name, group))?.[1].status
    : overall_state;
  const status = STATUSES.get(word ?? '');
  if (status) return { status, skewMs: api.skewMs() };
  throw new Unreadable(word ? 'has no data for the monitor' : 'has no such group in the monitor', 'missing');
}

/** Datadog does not say when it last evaluated a monitor. A change of state is seen no sooner than it is read. */
export const datadogProbe = probeKind({
  schema: probeSchema.superRefine(checkEndpoint),
  async read(spec, { home }) {
    const sampledAt = Date.now();
    return { ...(await readStatus(spec, home)), sampledAt, latencyMs: null };
  },
});

/** Reading one evaluation many times must not pass for watching the service, so it gets one time, and an early one. */
export const datadogServiceProbe = probeKind({
  schema: probeSchema
    .extend({ evaluation_seconds: duration().optional().describe('How often Datadog evaluates it. Default: 60.') })
    .superRefine(checkEndpoint),
  async read(spec, { home }) {
    const periodMs = (spec.evaluation_seconds ?? EVALUATION_SECONDS) * 1000;
    const askedAt = Date.now();
    const { status, skewMs } = await readStatus(spec, home);
    // Bad news is never dated back: it must reach the failsafe at once.
    const sampledAt = status === 'up' ? (Math.floor(askedAt / periodMs) - 1) * periodMs : askedAt;
    return { status, skewMs, sampledAt, latencyMs: null };
  },
});

const MAX_MONITORS = 20;
/** A monitor by host may list only the hosts that have alerted, so its one group can be any of them. */
const ONE_OF_MANY = /^(host|hostname|instance|node|server|pod_name|kube_node|container_name|container_id)$/;

const schema = z
  .strictObject({
    ...datadogFields,
    ...alertFields,
    monitor_id: monitorId.optional().describe("The monitor's id."),
    query: text().optional().describe('In place of monitor_id: a search for monitors.'),
    match: matchField,
  })
  .superRefine(checkEndpoint)
  .refine((spec) => !spec.monitor_id !== !spec.query, 'needs either monitor_id or a query that finds the monitors');

const searchShape = z.object({
  monitors: z.array(z.object({ id: z.number(), status: z.string() })),
  metadata: z.object({ page_count: z.number() }),
});

type Spec = z.output<typeof schema>;

const isRaised = ({ status }: { status: string }): boolean => status === 'Alert' || status === 'Warn';
const keyOf = (tag: string): string => tag.split(':')[0] ?? '';
const isWholeMonitor = (group: string): boolean => group === '*' || group === 'total';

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

/** Whether a group is all that its monitor watches. */
function isOnlyGroup(monitor: Monitor, group: string): boolean {
  if (isWholeMonitor(group)) return true;
  if (Object.keys(monitor.state.groups).length > 1) return false;
  return monitor.multi === false || !tagsOf(group).some((tag) => ONE_OF_MANY.test(keyOf(tag)));
}

function isForTarget(monitor: Monitor, group: string, spec: Spec, targetId: string): boolean {
  const own = tagsOf(group);
  // A monitor tagged host:a can have a group host:b, which is not about a.
  const tags = [...own, ...monitor.tags.filter((tag) => !own.map(keyOf).includes(keyOf(tag)))];
  if (spec.group && !isSameGroup(group, spec.group)) return false;
  if (spec.match) return Object.entries(spec.match).every(([name, value]) => tags.includes(`${name}:${value}`));
  const names = (tag: string): boolean => tag.slice(tag.indexOf(':') + 1) === targetId;
  if (spec.group || own.some(names)) return true;
  const isOurMonitor = spec.monitor_id !== undefined || tags.some(names) || mentions(monitor.name, targetId);
  return isOurMonitor && isOnlyGroup(monitor, group);
}

/** A scope can rest on tags that only the query has, so it covers a group unless it plainly names another. */
function covers(scope: string[], group: string): boolean {
  const own = tagsOf(group);
  const namesAnother = (tag: string): boolean =>
    !/[\s(*]|^[-!]/.test(tag) && own.map(keyOf).includes(keyOf(tag)) && !own.includes(tag);
  return !scope.some(namesAnother);
}

function isSilenced({ options, matching_downtimes }: Monitor, group: string): boolean {
  const downtimes = (matching_downtimes ?? []).filter(({ active }) => active !== false);
  return [
    ...Object.keys(options?.silenced ?? {}).map(tagsOf),
    ...downtimes.flatMap(({ scope, groups }) => (groups?.length ? groups.map(tagsOf) : [scope ?? []])),
  ].some((scope) => covers(scope, group));
}

function stateOf(monitor: Monitor, group: string, status: string): AlertState {
  if (isSilenced(monitor, group)) return 'silenced';
  // A draft is evaluated, and notifies nobody.
  if (monitor.draft_status === 'draft') return 'muted';
  return status === 'Alert' ? 'firing' : 'pending';
}

function alertsIn(monitor: Monitor, spec: Spec, targetId: string, code: string | undefined): SeenAlert[] {
  const groups = Object.entries(monitor.state.groups);
  if (groups.length === 0 && isRaised({ status: monitor.overall_state })) throw partialResult();
  return (
    groups
      .filter(([name, group]) => isRaised(group) && isForTarget(monitor, name, spec, code?.toLowerCase() ?? targetId))
      // Datadog keeps tags in lower case.
      .filter(([name]) => !code || name.toUpperCase().includes(code))
      .map(([name, { status, last_triggered_ts }]) => ({
        state: stateOf(monitor, name, status),
        beganAt: timeFrom(last_triggered_ts || null, 'last_triggered_ts'),
        name: alertName(monitor.name),
      }))
  );
}

export const datadogAlerts = alertKind({
  schema,
  shows: 'states',
  showsDelivery: false,

  async read(spec, { target, home, code }) {
    const api = await openDatadog(spec, home);
    const ids = spec.monitor_id ? [spec.monitor_id] : await raisedMonitors(api, spec.query ?? '');
    const monitors = await Promise.all(ids.map((id) => readMonitor(api, id)));
    return { alerts: monitors.flatMap((monitor) => alertsIn(monitor, spec, target.id, code)), skewMs: api.skewMs() };
  },

  async warnings(spec, { target, home }) {
    if (!spec.monitor_id) return [];
    const monitor = await readMonitor(await openDatadog(spec, home), spec.monitor_id);
    const groups = Object.keys(monitor.state.groups);
    const ours = groups.filter((group) => isForTarget(monitor, group, spec, target.id));
    if (groups.length > 0 && ours.length === 0) {
      return ['No group of the monitor is this target\'s, so no alert can match. Name one with "group" or "match".'];
    }
    const isQuieted = ours.length > 0 && ours.every((group) => stateOf(monitor, group, 'Alert') !== 'firing');
    return isQuieted ? ['The monitor is a draft or under a downtime, so its alert would tell nobody.'] : [];
  },
});
