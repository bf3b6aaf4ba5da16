// This module reads an Alertmanager's configuration, as its status prints it, and says where an alert goes.
// The list of alerts calls one "active" even when its route leads to nobody, so only the configuration can tell.

import { parse } from 'yaml';
import * as z from 'zod';
import { inInterval, type Interval, intervalShape } from './route-intervals.js';
import { fitsMatchers, type Labels } from './route-matchers.js';

const UNIT_SECONDS = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86_400, w: 604_800, y: 31_536_000 };

export interface RouteWait {
  seconds: number;
  /** As Alertmanager prints it, such as `1m30s`. */
  written: string;
}

/** A route, with what it inherits filled in. */
export interface Route {
  receiver: string;
  /** Whether the receiver sends anywhere. */
  hasIntegration: boolean;
  /** The kinds of the receiver's integrations, such as `slack`. */
  kinds: string[];
  /** `...` stands for every label. */
  groupBy: string[];
  groupWait: RouteWait;
  groupInterval: RouteWait;
  repeatInterval: RouteWait;
  muteIntervals: string[];
  activeIntervals: string[];
}

/** The setting that keeps a route quiet, and the intervals that it names. */
export interface Muting {
  setting: 'mute_time_intervals' | 'active_time_intervals';
  intervals: string[];
}

export interface Routing {
  root: Branch;
  intervals: Interval[];
  /** Every route, whatever it takes. */
  routes: Route[];
  /** The routes that an alert takes; undefined if a matcher on its way is beyond Smith. */
  routesFor(labels: Labels): Route[] | undefined;
  /** Null if the route is not muted then; undefined if one of its intervals is beyond Smith. */
  mutingOf(route: Route, atMs: number): Muting | null | undefined;
}

function waitFrom(written: string): RouteWait {
  const parts = [...written.matchAll(/(\d+)(ms|[smhdwy])/g)];
  const each = parts.map(([, count, unit]) => Number(count) * UNIT_SECONDS[unit as keyof typeof UNIT_SECONDS]);
  return { seconds: each.reduce((sum, part) => sum + part, 0), written };
}

const wait = z.string().transform(waitFrom).nullish();
const names = z.array(z.string()).nullish();
const nodeShape = z.object({
  receiver: z.string().nullish(),
  match: z.record(z.string(), z.string()).nullish(),
  match_re: z.record(z.string(), z.string().nullable()).nullish(),
  matchers: names,
  continue: z.boolean().nullish(),
  group_by: names,
  group_wait: wait,
  group_interval: wait,
  repeat_interval: wait,
  mute_time_intervals: names,
  active_time_intervals: names,
  get routes() {
    return z.array(nodeShape).nullish();
  },
});
const configurationShape = z.object({
  route: nodeShape,
  receivers: z.array(z.looseObject({ name: z.string() })),
  time_intervals: z.array(intervalShape).nullish(),
  mute_time_intervals: z.array(intervalShape).nullish(),
});

type Node = z.output<typeof nodeShape>;
type Inherited = Pick<Route, 'receiver' | 'groupBy' | 'groupWait' | 'groupInterval' | 'repeatInterval'>;

export interface Branch {
  node: Node;
  route: Route;
  children: Branch[];
}

const DEFAULTS: Inherited = {
  receiver: '',
  groupBy: [],
  groupWait: waitFrom('30s'),
  groupInterval: waitFrom('5m'),
  repeatInterval: waitFrom('4h'),
};

function branchFrom(node: Node, parent: Inherited, sending: Map<string, string[]>): Branch {
  const receiver = node.receiver || parent.receiver;
  const kinds = sending.get(receiver) ?? [];
  const route: Route = {
    receiver,
    hasIntegration: kinds.length > 0,
    kinds,
    groupBy: node.group_by ?? parent.groupBy,
    groupWait: node.group_wait ?? parent.groupWait,
    groupInterval: node.group_interval ?? parent.groupInterval,
    repeatInterval: node.repeat_interval ?? parent.repeatInterval,
    // Time intervals are the one thing that a route does not inherit.
    muteIntervals: node.mute_time_intervals ?? [],
    activeIntervals: node.active_time_intervals ?? [],
  };
  return { node, route, children: (node.routes ?? []).map((child) => branchFrom(child, route, sending)) };
}

const everyRoute = ({ route, children }: Branch): Route[] => [route, ...children.flatMap(everyRoute)];

function routesTaken({ route, children }: Branch, labels: Labels): Route[] {
  const taken: Route[] = [];
  for (const child of children) {
    if (!fitsMatchers(labels, child.node)) continue;
    taken.push(...routesTaken(child, labels));
    if (!child.node.continue) break;
  }
  return taken.length > 0 ? taken : [route];
}

function mutingOf({ muteIntervals, activeIntervals }: Route, isOn: (interval: string) => boolean): Muting | null {
  const muting = muteIntervals.filter(isOn);
  if (muting.length > 0) return { setting: 'mute_time_intervals', intervals: muting };
  const isOffDuty = activeIntervals.length > 0 && !activeIntervals.some(isOn);
  return isOffDuty ? { setting: 'active_time_intervals', intervals: activeIntervals } : null;
}

export function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const kindsOf = (receiver: object): string[] =>
  Object.entries(receiver).flatMap(
    ([key, list]) => (Array.isArray(list) && list.length > 0 && /^(\w+)_configs$/.exec(key)?.[1]) || [],
  );

/** Undefined if the text is not an Alertmanager's configuration. */
export const routingIn = (configuration: string): Routing | undefined =>
  ifReadable(() => routingFrom(parse(configuration, { logLevel: 'error' })));

/** Throws a `ZodError` if the value is not an Alertmanager's configuration. */
export function routingFrom(configuration: unknown): Routing {
  const parsed = configurationShape.parse(configuration);
  const sending = new Map(parsed.receivers.map((receiver) => [receiver.name, kindsOf(receiver)]));
  const root = branchFrom(parsed.route, DEFAULTS, sending);
  const intervals = [...(parsed.time_intervals ?? []), ...(parsed.mute_time_intervals ?? [])];
  const isOn = (name: string, atMs: number): boolean =>
    intervals.some((interval) => interval.name === name && inInterval(interval, atMs));
  return {
    root,
    intervals,
    routes: everyRoute(root),
    routesFor: (labels) => ifReadable(() => routesTaken(root, labels)),
    mutingOf: (route, atMs) => ifReadable(() => mutingOf(route, (name) => isOn(name, atMs))),
  };
}
