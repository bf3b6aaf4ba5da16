import { parse } from 'yaml';
import * as z from 'zod';
import { duration } from '../config/fields.js';

const DEFAULTS = { group_wait: 30, group_interval: 300 };

const routeShape = z.object({
  receiver: z.string().optional(),
  group_wait: duration({ min: 0, max: Infinity }).optional(),
  group_interval: duration({ min: 0, max: Infinity }).optional(),
  get routes() {
    return z.array(routeShape).optional();
  },
});

/** A route with what it inherits filled in. Times are in seconds. */
export interface Route {
  receiver?: string;
  group_wait: number;
  group_interval: number;
}

function flatten({ routes = [], ...own }: z.output<typeof routeShape>, parent: Route): Route[] {
  const route = { ...parent, ...own };
  return [route, ...routes.flatMap((child) => flatten(child, route))];
}

/** Every route in an Alertmanager's configuration. */
export function routesIn(configuration: string): Route[] {
  return flatten(z.object({ route: routeShape }).parse(parse(configuration)).route, DEFAULTS);
}
