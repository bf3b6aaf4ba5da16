// This module says which rules a drill stands for: those whose alerts take the same routes to the same receivers.

import { hasTimeline, type StoredRecord } from '../../evidence/record.js';
import type { Fork } from '../../sources/alertmanager/configuration.js';
import type { Onward } from '../delivery/deliver.js';
import { routesTaken } from '../delivery/matching.js';
import type { Labels } from '../engines/engine.js';
import type { Alerts, ScannedRule } from '../scan/result.js';
import { keyIn } from '../servers.js';

/** The routes to somebody that one alert takes together. */
export interface Course {
  routes: Fork[];
  /** Those that are known of the alert, as Alertmanager gets them. */
  labels: Labels;
}

/** With these, the doubt is about the way to Alertmanager, which a drill does not take. */
const BEFORE_THE_ROUTES = ['sending_unknown', 'send_failing'];

/** As much of a route as says whether a drill took it. */
export interface Leg {
  route: { hasIntegration: boolean };
  way: { hash: string };
}

export const hashesOf = (routes: Leg[]): string[] =>
  routes.flatMap(({ route, way }) => (route.hasIntegration ? way.hash : []));

/** All that drills must cover for the rule to count as received. None if no drill can stand for it. */
export function coursesOf({ delivery, problems }: ScannedRule, { sets }: Alerts, onward: Onward): Course[] {
  const { configuration, send } = onward;
  if (!configuration || delivery === 'blocked' || problems.some(({ code }) => BEFORE_THE_ROUTES.includes(code)))
    return [];
  const courses = sets.map(send).flatMap(({ set, isDropped }): Course[] => {
    const labels = Object.fromEntries(Object.entries(set.labels).filter(([name]) => !set.unknown.includes(name)));
    if (isDropped !== false) return [{ routes: [], labels }];
    const { certain, possible } = routesTaken(configuration.root, set);
    // A route that hangs on an unknown label must be covered as if it were the only one of its kind.
    const maybe = possible.filter((fork) => !certain.includes(fork)).map((fork) => [...certain, fork]);
    return [...(certain.length > 0 ? [certain] : []), ...maybe].map((routes) => ({
      routes: routes.filter(({ route }) => route.hasIntegration),
      labels,
    }));
  });
  const heard = courses.filter(({ routes }) => routes.length > 0);
  // Where the scan has no objection, the others go to nobody on purpose.
  return heard.length === courses.length || delivery === 'routed' ? heard : [];
}

/**
 * The drills that cover these routes, or none if some route is left. A drill that also took another route is no
 * use, since its receipt may have come by that one.
 */
export function covering<Drill extends { ways: string[] }>(routes: Leg[], drills: Drill[]): Drill[] {
  const wanted = hashesOf(routes);
  const within = drills.filter(({ ways }) => ways.length > 0 && ways.every((hash) => wanted.includes(hash)));
  return wanted.every((hash) => within.some(({ ways }) => ways.includes(hash))) ? within : [];
}

/** What one drill showed of its routes. */
export interface Receipt {
  target: string;
  timestamp: string;
  /** A hash of its Alertmanager's address. */
  server: string;
  /** The hashes of its routes to somebody. */
  ways: string[];
  outcome: 'received' | 'acknowledged' | 'missed';
}

/** None for a run that was stopped. A PASS during which a notice failed counts as a miss. */
export function receiptsIn(record: StoredRecord): Receipt[] {
  if (!hasTimeline(record) || !record.timeline.drill?.route || record.verdict === 'ABORTED') return [];
  const { target, timestamp, verdict, restore_confirmed, alert, timeline } = record;
  const { route, causes = [] } = record.timeline.drill;
  const ways = route.ways.flatMap(({ hash, integrations }) => (integrations.length > 0 ? hash : []));
  const hasArrived = verdict === 'PASS' && restore_confirmed && alert.delivery_checked && causes.length === 0;
  const arrival = timeline.alerts.some(({ acknowledged }) => acknowledged) ? 'acknowledged' : 'received';
  return [
    {
      target,
      timestamp,
      server: keyIn(record.zone?.name, route.server),
      ways,
      outcome: hasArrived ? arrival : 'missed',
    },
  ];
}
