// This module follows each alert that a rule could raise through silences, inhibitions, routes, time intervals and the
// receivers' failures, and makes one answer for the rule out of their fates.

import { suggestion } from '../../platform/yaml/schema-check.js';
import { groupBy } from '../../shared/group.js';
import type { Silence } from '../../sources/alertmanager/alertmanager.js';
import type { Configuration, Fork } from '../../sources/alertmanager/configuration.js';
import { type Condition, valueIn } from '../../sources/alertmanager/labels.js';
import type { Alerts, LabelSet, Problem } from '../scan/result.js';
import type { RuleDelivery, Way } from './deliver.js';
import { type Counters, failingOf } from './failures.js';
import { inhibitorOf, type Opening, openingsIn, routesTaken, type Source } from './matching.js';
import * as say from './problems.js';
import type { Sent } from './relabel.js';

/** The labels whose values name people and not machines, and so may be shown. */
const ABOUT_PEOPLE = ['team', 'owner', 'severity', 'priority'];

export interface Setting {
  configuration: Configuration;
  silences: Silence[];
  sources: Source[];
  counters: Counters | undefined;
  awaited: Set<string>;
  nowMs: number;
}

export interface Followed {
  problems: Problem[];
  /** Where the alert goes if it has no labels but those that Smith knows of. */
  routes: { fork: Fork; isCertain: boolean }[];
}

const unknownIn = (set: LabelSet, conditions: Condition[]): string[] =>
  conditions
    .flatMap(({ matchers }) => matchers ?? [])
    .flatMap(({ name }) => (valueIn(set, name) === undefined ? name : []));

function nearMiss(set: LabelSet, forks: Fork[]): { name: string; value: string } | undefined {
  const matchers = forks.flatMap(({ condition }) => condition.matchers ?? []).filter(({ isEqual }) => isEqual);
  return ABOUT_PEOPLE.flatMap((name) => {
    const asked = matchers.filter((matcher) => matcher.name === name).flatMap(({ value }) => value.split('|'));
    const typed = valueIn(set, name);
    const value = typed && !asked.includes(typed) ? suggestion(typed, asked) : undefined;
    return value ? { name, value } : [];
  })[0];
}

/** What keeps a route with an integration from telling anybody, whatever the alert. */
function troublesOn(fork: Fork, opensAt: Opening, { configuration, counters, awaited, nowMs }: Setting): Problem[] {
  const failing = counters ? failingOf(fork, configuration.forks, counters) : [];
  // With no alert waiting, the receiver may have been mended since it was last tried.
  const isDead =
    awaited.has(fork.route.receiver) &&
    failing.filter(({ isOwn, neverWorked }) => isOwn && neverWorked).length === fork.way.integrations.length;
  return [
    ...(opensAt === undefined ? [say.labelsUnknown('Whether its route is muted', [], fork.place)] : []),
    ...(opensAt !== undefined && opensAt !== nowMs ? [say.muted(fork, opensAt)] : []),
    ...failing.map((failure) => say.receiverFailing(fork, failure, isDead)),
  ];
}

const isBroken = (problems: Problem[]): boolean => problems.some(({ weight }) => weight === 'broken');
export const softened = (problem: Problem): Problem =>
  problem.weight === 'broken' ? { ...problem, weight: 'doubtful' } : problem;

export function followerOf(setting: Setting): (set: LabelSet) => Followed {
  const { configuration, silences, sources } = setting;
  const inhibitor = inhibitorOf(configuration.inhibitions, sources);
  const openingOf = openingsIn(configuration.routing, setting.nowMs);
  const troubles = new Map<Fork, Problem[]>();

  function problemsOn(fork: Fork, set: LabelSet): Problem[] {
    if (!fork.route.hasIntegration) return [say.routedToNobody(fork, nearMiss(set, configuration.forks))];
    const found = troubles.get(fork) ?? troublesOn(fork, openingOf(fork.route), setting);
    troubles.set(fork, found);
    return found;
  }

  function ofRoutes(set: LabelSet): Problem[] {
    const { possible, certain, undecided } = routesTaken(configuration.root, set);
    const on = (forks: Fork[]): Problem[] => forks.flatMap((fork) => problemsOn(fork, set));
    if (possible.every((fork) => isBroken(on([fork])))) return on(possible);
    const isClear = (fork: Fork): boolean => on([fork]).length === 0;
    // A copy to nobody, or routes that take turns by the hour, are no fault while one route is open. A failure is.
    const failures = on(certain).filter(({ code }) => code === 'receiver_failing');
    if (certain.some(isClear) || possible.every(isClear)) return failures.map(softened);
    if (undecided.length === 0) return on(certain.filter(({ route }) => route.hasIntegration)).map(softened);
    const labels = unknownIn(
      set,
      undecided.map(({ condition }) => condition),
    );
    return [
      ...failures.map(softened),
      say.labelsUnknown('Whether its alert reaches anybody', labels, undecided[0]?.place),
    ];
  }

  function ofSilences(set: LabelSet): Problem[] {
    const covering = silences.find(({ condition }) => condition.fits(set));
    if (covering) return [say.silenced(covering)];
    const undecided = silences
      .map(({ condition }) => condition)
      .filter((condition) => condition.fits(set) === undefined);
    return undecided.length > 0
      ? [say.labelsUnknown('Whether a silence covers its alert', unknownIn(set, undecided))]
      : [];
  }

  function ofInhibitions(set: LabelSet): Problem[] {
    const found = inhibitor(set);
    if (!found) return [];
    if (found.isCertain) return [say.inhibited(found)];
    const { target, equal, place } = found.inhibition;
    const labels = [...unknownIn(set, [target]), ...equal.filter((name) => valueIn(set, name) === undefined)];
    return [say.labelsUnknown(`Whether inhibit rule ${found.number} holds its alert back`, labels, place)];
  }

  return (set) => {
    const { certain } = routesTaken(configuration.root, set);
    const likely = routesTaken(configuration.root, { ...set, isOpen: false }).possible;
    return {
      problems: [...ofSilences(set), ...ofInhibitions(set), ...ofRoutes(set)],
      routes: likely.map((fork) => ({ fork, isCertain: certain.includes(fork) })),
    };
  };
}

/** Alerts of these severities are there to be looked at or to steer others, and are often kept from people. */
const QUIET_SEVERITIES = ['none', 'info'];
const ON_PURPOSE = ['dropped_by_relabel', 'routed_to_nobody', 'inhibited', 'muted'];
/** Of one code, in one rule. */
const MAX_PROBLEMS = 3;

export interface Journey {
  send: (set: LabelSet) => Sent;
  /** Undefined if the routes are not known. */
  follow: ((set: LabelSet) => Followed) | undefined;
  /** The labels that Alertmanager looks at. Alerts that agree on them share a fate. */
  decisive: string[];
  /** False if the engine may change labels in ways that it does not show. */
  showsSending: boolean;
}

function fatesOf(sets: LabelSet[], { send, follow, decisive }: Journey): Followed[] {
  const known = new Map<string, Followed>();
  return sets.map((raised) => {
    const { set, isDropped, step = 0, unsure: unknown = [] } = send(raised);
    const isQuiet = [raised, set].some((labels) =>
      QUIET_SEVERITIES.includes(valueIn(labels, 'severity')?.toLowerCase() ?? ''),
    );
    const key = JSON.stringify([isQuiet, isDropped, step, set.isOpen, decisive.map((name) => valueIn(set, name))]);
    let fate = known.get(key);
    if (!fate) {
      const { problems, routes } = (!isDropped && follow?.(set)) || { problems: [], routes: [] };
      const unsure = say.labelsUnknown(`Whether step ${step} of alert_relabel_configs drops its alert`, unknown);
      const all = [...(isDropped === false ? [] : [isDropped ? say.dropped(step) : unsure]), ...problems];
      fate = { routes, problems: all.filter(({ code }) => !isQuiet || !ON_PURPOSE.includes(code)) };
      known.set(key, fate);
    }
    return fate;
  });
}

function waysOf(fates: Followed[]): Way[] {
  const byHash = groupBy(
    fates.flatMap(({ routes }) => routes),
    ({ fork }) => fork.way.hash,
  );
  return [...byHash.values()]
    .flatMap((routes) =>
      routes[0] ? { ...routes[0].fork.way, isCertain: routes.every(({ isCertain }) => isCertain) } : [],
    )
    .sort((a, b) => a.hash.localeCompare(b.hash));
}

export function deliveryOf({ sets, isComplete }: Alerts, journey: Journey): RuleDelivery {
  const fates = fatesOf(sets, journey);
  const blocked = fates.filter(({ problems }) => problems.some(({ weight }) => weight === 'broken')).length;
  const isSure = blocked === fates.length && isComplete && journey.showsSending;
  const share = blocked < fates.length ? `For ${blocked} of the ${fates.length} alerts that it could raise: ` : '';
  const weighed = (problem: Problem): Problem =>
    isSure || problem.weight !== 'broken' ? problem : { ...softened(problem), message: share + problem.message };

  const distinct = [...new Set(fates)];
  const problems = new Map(distinct.flatMap(({ problems }) => problems).map((problem) => [problem.message, problem]));
  const byCode = groupBy([...problems.values()], ({ code, weight }) => `${code} ${weight}`);
  const ways = waysOf(distinct);
  return {
    receivers: [...new Set(ways.map(({ receiver }) => receiver))].sort(),
    problems: [...byCode.values()].flatMap((same) => same.slice(0, MAX_PROBLEMS)).map(weighed),
    ways,
  };
}
