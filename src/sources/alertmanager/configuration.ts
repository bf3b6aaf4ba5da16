// This module holds an Alertmanager's configuration in the form in which a scan follows it: routes, receivers and
// inhibitions, each with its place in the file.

import * as z from 'zod';
import { sha256 } from '../../platform/digest.js';
import type { Path } from '../../platform/yaml/problem.js';
import type { Way } from '../../rules/delivery/deliver.js';
import type { Problem } from '../../rules/scan/result.js';
import { isFields } from '../../shared/json.js';
import { shownName } from '../safe-names.js';
import { type Condition, conditionOf } from './labels.js';
import { type Branch, type Route, type Routing, routingFrom } from './routes.js';

/** Empty for a live configuration. */
export type Place = Pick<Problem, 'file' | 'line'>;

export interface Fork {
  route: Route;
  condition: Condition;
  continues: boolean;
  children: Fork[];
  path: Path;
  place: Place;
  way: Omit<Way, 'isCertain'>;
}

export interface Inhibition {
  source: Condition;
  target: Condition;
  equal: string[];
  place: Place;
}

export interface Configuration {
  routing: Routing;
  root: Fork;
  /** Every route, the root first. */
  forks: Fork[];
  receivers: string[];
  inhibitions: Inhibition[];
}

const names = z.array(z.string()).nullish();
const values = z.record(z.string(), z.string()).nullish();
const patterns = z.record(z.string(), z.string().nullable()).nullish();
const restShape = z.object({
  receivers: z.array(z.looseObject({ name: z.string() })),
  inhibit_rules: z
    .array(
      z.object({
        source_match: values,
        source_match_re: patterns,
        source_matchers: names,
        target_match: values,
        target_match_re: patterns,
        target_matchers: names,
        equal: names,
      }),
    )
    .nullish(),
});

/** Where a receiver sends, as far as that is no secret: the server hides keys, and a query may hold one. */
function integrationsOf(receiver: object): { kind: string; destination: unknown[] }[] {
  return Object.entries(receiver).flatMap(([key, list]) => {
    if (!key.endsWith('_configs') || !Array.isArray(list)) return [];
    return list.filter(isFields).map(({ url, to, channel, chat_id }) => {
      const { host, pathname } =
        typeof url === 'string' && URL.canParse(url) ? new URL(url) : { host: '', pathname: '' };
      return { kind: shownName(key.replace(/_configs$/, '')), destination: [host, pathname, to, channel, chat_id] };
    });
  });
}

/** Takes a configuration as the server prints it. Throws a `ZodError` if it is none. */
export function configurationFrom(value: unknown, placeOf: (path: Path) => Place = () => ({})): Configuration {
  const routing = routingFrom(value);
  const { receivers, inhibit_rules } = restShape.parse(value);
  const sendings = new Map(receivers.map((receiver) => [receiver.name, integrationsOf(receiver)]));

  function forkFrom({ node, route, children }: Branch, path: Path, above: string[]): Fork {
    const condition = conditionOf(node);
    const written = condition.matchers?.map(({ name, value, isRegex, isEqual }) => [name, value, isRegex, isEqual]);
    const chain = [...above, ...(written ?? []).map((matcher) => JSON.stringify(matcher)).sort()];
    const integrations = sendings.get(route.receiver) ?? [];
    const waits = [route.groupWait, route.groupInterval, route.repeatInterval].map(({ seconds }) => seconds);
    const intervals = [route.muteIntervals, route.activeIntervals].map((named) =>
      routing.intervals.filter(({ name }) => named.includes(name)),
    );
    return {
      route,
      condition,
      continues: node.continue === true,
      children: children.map((child, index) => forkFrom(child, [...path, 'routes', index], chain)),
      path,
      place: placeOf(path),
      way: {
        hash: sha256(JSON.stringify([chain, route.receiver, integrations, route.groupBy, waits, intervals])).slice(
          0,
          16,
        ),
        receiver: shownName(route.receiver),
        integrations: [...new Set(integrations.map(({ kind }) => kind))],
      },
    };
  }

  const root = forkFrom(routing.root, ['route'], []);
  const every = (fork: Fork): Fork[] => [fork, ...fork.children.flatMap(every)];
  const inhibitions = (inhibit_rules ?? []).map((rule, index) => ({
    source: conditionOf({ match: rule.source_match, match_re: rule.source_match_re, matchers: rule.source_matchers }),
    target: conditionOf({ match: rule.target_match, match_re: rule.target_match_re, matchers: rule.target_matchers }),
    equal: rule.equal ?? [],
    place: placeOf(['inhibit_rules', index]),
  }));
  return { routing, root, forks: every(root), receivers: [...sendings.keys()], inhibitions };
}
