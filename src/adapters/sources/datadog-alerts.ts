// This module is the alert source for Datadog's monitors. Each group of a monitor is an alert of its own.

import * as z from 'zod';
import { mentions } from '../../domain/naming.js';
import type { AlertState, SeenAlert } from '../../domain/readings.js';
import { text } from '../config/fields.js';
import type { Api } from '../http/api.js';
import { checkEndpoint } from '../http/settings.js';
import { alertFields, alertKind } from './alert-kind.js';
import { alertName } from './alert-name.js';
import {
  openDatadog,
  datadogFields,
  isSameGroup,
  monitorId,
  readMonitor,
  tagsOf,
  type Monitor,
} from './datadog-api.js';
import { matchField } from './matching.js';
import { allPages, partialResult } from './paging.js';
import { timeFrom } from './times.js';
import { Unreadable } from './unreadable.js';

const MAX_MONITORS = 20;
/** A monitor by host may list only the hosts that have alerted, so its one group can be any of them. */
const ONE_OF_MANY = /^(host|hostname|instance|node|server|pod_name|kube_node|container_name|container_id)$/;

const schema = z
  .strictObject({
    ...datadogFields,
    ...alertFields,
    monitor_id: monitorId.optional(),
    query: text().optional(),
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

function alertsIn(monitor: Monitor, spec: Spec, targetId: string): SeenAlert[] {
  const groups = Object.entries(monitor.state.groups);
  if (groups.length === 0 && isRaised({ status: monitor.overall_state })) throw partialResult();
  return groups
    .filter(([name, group]) => isRaised(group) && isForTarget(monitor, name, spec, targetId))
    .map(([name, { status, last_triggered_ts }]) => ({
      state: stateOf(monitor, name, status),
      beganAt: timeFrom(last_triggered_ts || null, 'last_triggered_ts'),
      name: alertName(monitor.name),
    }));
}

export const datadogAlerts = alertKind({
  schema,
  shows: 'states',
  showsDelivery: false,

  async read(spec, { target, home }) {
    const api = await openDatadog(spec, home);
    const ids = spec.monitor_id ? [spec.monitor_id] : await raisedMonitors(api, spec.query ?? '');
    const monitors = await Promise.all(ids.map((id) => readMonitor(api, id)));
    return { alerts: monitors.flatMap((monitor) => alertsIn(monitor, spec, target.id)), skewMs: api.skewMs() };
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
