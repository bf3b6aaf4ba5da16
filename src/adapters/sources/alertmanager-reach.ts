// This module says whether an alert that Alertmanager calls active would reach anybody.
// It takes the server's word for the alert's receivers, and the configuration's for what each of them does.

import type { AlertGroup, ListedAlert } from './alertmanager-api.js';
import type { Routing } from './alertmanager-routes.js';

export type Reach = 'firing' | 'muted' | 'unrouted';

export interface Shown {
  routing: Routing | undefined;
  groups: AlertGroup[];
}

function isMutedInGroups({ fingerprint }: ListedAlert, receiver: string, groups: AlertGroup[]): boolean {
  const copies = groups
    .filter((group) => group.receiver.name === receiver)
    .flatMap(({ alerts }) => alerts.filter((alert) => alert.fingerprint === fingerprint));
  return copies.length > 0 && copies.every(({ status }) => status.mutedBy?.length);
}

function reachThrough(alert: ListedAlert, receiver: string, { routing, groups }: Shown): Reach {
  const toReceiver = routing?.routes.filter((route) => route.receiver === receiver) ?? [];
  if (toReceiver.some((route) => !route.hasIntegration)) return 'unrouted';
  if (isMutedInGroups(alert, receiver, groups)) return 'muted';
  const taken = routing?.routesFor(alert.labels)?.filter((route) => route.receiver === receiver) ?? [];
  // Where Smith cannot follow the matchers, the alert still took one of the routes to this receiver.
  const routes = taken.length > 0 ? taken : toReceiver;
  const mutings = routes.map((route) => {
    const noticeDueAt = Date.parse(alert.startsAt) + route.groupWait.seconds * 1000;
    return routing?.mutingOf(route, Math.max(Date.now(), noticeDueAt));
  });
  return mutings.length > 0 && mutings.every(Boolean) ? 'muted' : 'firing';
}

/** With `receiver`, only the way to that one counts. What the server does not show is not held against the alert. */
export function reachOf(alert: ListedAlert, receiver: string | undefined, shown: Shown): Reach {
  const receivers = receiver ? [receiver] : alert.receivers?.map(({ name }) => name);
  if (!receivers) return 'firing';
  const reaches = receivers.map((name) => reachThrough(alert, name, shown));
  return (['firing', 'muted'] as const).find((reach) => reaches.includes(reach)) ?? 'unrouted';
}
