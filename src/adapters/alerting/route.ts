// This module picks the Alertmanager route that matters to a target, out of those that its alert takes, and says what
// on that route keeps the alert from people.

import type { Block } from '../../domain/alert-path/path.js';
import type { Route, Routing } from '../sources/alertmanager-routes.js';
import { shownName } from './names.js';
import type { Labels } from './rules.js';

export interface TakenRoute {
  route: Route;
  block: Block | null;
}

function blockOn(route: Route, routing: Routing, receiver: string | undefined, firedAt: number): Block | null {
  const toReceiver = `receiver: ${shownName(route.receiver)}`;
  if (!route.hasIntegration) return { by: 'unrouted', setting: toReceiver };
  if (receiver !== undefined && receiver !== route.receiver) return { by: 'misrouted', setting: toReceiver };
  const muting = routing.mutingOf(route, firedAt + route.groupWait.seconds * 1000);
  return muting ? { by: 'muted', setting: `${muting.setting}: [${muting.intervals.map(shownName).join(', ')}]` } : null;
}

/** The quickest that tells somebody, or else the one that comes nearest. Undefined if Smith cannot follow the routes. */
export function routeOf(
  routing: Routing,
  labels: Labels,
  receiver: string | undefined,
  firedAt: number,
): TakenRoute | undefined {
  const taken = (routing.routesFor(labels) ?? [])
    .toSorted((a, b) => a.groupWait.seconds - b.groupWait.seconds)
    .map((route) => ({ route, block: blockOn(route, routing, receiver, firedAt) }));
  return taken.find(({ block }) => !block) ?? taken.find(({ route }) => route.receiver === receiver) ?? taken[0];
}

/** Whether Alertmanager puts two alerts in one notice on this route. */
export function sharesGroup(routing: Routing, route: Route, one: Labels, other: Labels): boolean {
  const names = route.groupBy.includes('...') ? Object.keys({ ...one, ...other }) : route.groupBy;
  return names.every((name) => one[name] === other[name]) && (routing.routesFor(other)?.includes(route) ?? false);
}
