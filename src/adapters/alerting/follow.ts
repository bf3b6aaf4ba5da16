// This module follows a run's alert from its rule to the last source that saw it, and gives the path for the record.
// It runs after the restore, and reads history, so it can delay no restore and takes no part in the verdict.

import type { AlertPath, Block, FollowedRule, Stages } from '../../domain/alert-path/path.js';
import { RESOLVED_RESENT_SECONDS } from '../../domain/alert-path/waits.js';
import type { Target } from '../../domain/target.js';
import { type Api, openApi } from '../http/api.js';
import { readRouting } from '../sources/alertmanager-api.js';
import { firstBadScrape } from './bad-scrape.js';
import { doubtAbout } from './doubt.js';
import { type Episode, type History, identityOf, openHistory, without } from './history.js';
import { nearestName, shownName } from './names.js';
import { routeOf, sharesGroup } from './route.js';
import { fixedLabels, type Labels, readRules, type Rule } from './rules.js';
import { readExternalLabels, readScrapeTimes } from './scrapes.js';
import { alertmanagerOf, prometheusIn, serverKey } from './servers.js';
import { reachedBy, type RunSeen } from './sightings.js';
import { findSuspect, type Suspect } from './suspect.js';
import { hearsPrometheus, isWanted, likelyRules, statedName } from './wanted.js';
import { sendingBetween } from './witness.js';

/** For all the calls to one server together. */
const TIMEOUT_SECONDS = 8;
const MAX_OTHERS = 10;

interface Context {
  target: Target;
  home: string;
  run: RunSeen;
  api: Api;
  history: History;
  external: Labels;
}

/** The name that the registry gives, or else the one that a source saw, or else that of an alert which fits. */
function nameToFollow({ target, run, external }: Context, rules: Rule[], begun: Labels[]): string | undefined {
  const fitting = begun.filter((labels) => isWanted(target, { ...external, ...labels }));
  return (
    statedName(target, rules) ??
    rules.find(({ name }) => run.sightings.some((sighting) => sighting.name === name))?.name ??
    (fitting.find(({ alertstate }) => alertstate === 'firing') ?? fitting[0])?.alertname ??
    likelyRules(target, rules, external)[0]?.name
  );
}

type OnRoute = Pick<FollowedRule, 'group_was_open'> & { block: Block | null; wait: number; interval: number };

async function followRoute(context: Context, { rule, episode }: Suspect): Promise<OnRoute | undefined> {
  const { target, home, run, history, external } = context;
  const spec = alertmanagerOf(target);
  const routing = spec && (await readRouting(await openApi({ ...spec, timeout_seconds: TIMEOUT_SECONDS }, home)));
  const labels = { ...external, ...(episode?.labels ?? fixedLabels(rule)), ...spec?.match };
  const firedAt = episode?.firingAt ?? run.restoreAt;
  const taken = routing && routeOf(routing, labels, spec.receiver, firedAt);
  if (!taken) return undefined;

  const [wait, interval] = [taken.route.groupWait.seconds, taken.route.groupInterval.seconds];
  const lookBack = RESOLVED_RESENT_SECONDS + interval + rule.evaluationSeconds;
  // An alert that came within group_wait of this one has had no notice yet, and shares the first.
  const earlier = await history.fired(firedAt - lookBack * 1000, firedAt - wait * 1000 - 1);
  const group_was_open = earlier.some((other) =>
    sharesGroup(routing, taken.route, labels, { ...external, ...without(other, 'alertstate') }),
  );
  return { block: taken.block, wait, interval, group_was_open };
}

function ruleStages(rule: Rule, episode: Episode | undefined, restoreAt: number): Partial<Stages> {
  if (!episode) return {};
  const { labels, pendingAt, firingAt, lastAt } = episode;
  if (firingAt === null || firingAt > restoreAt) return { pending: pendingAt };
  const isActive = rule.alerts.some((alert) => identityOf(alert.labels) === identityOf(labels));
  const resolved = isActive ? null : lastAt + Math.round(rule.evaluationSeconds * 1000);
  return { pending: pendingAt, firing: firingAt, resolved };
}

async function follow(context: Context, server: string): Promise<AlertPath | null> {
  const { target, run, api, history, external } = context;
  const { faultAt, restoreAt, glances } = run;
  const [rules, begun] = await Promise.all([readRules(api), history.begun(faultAt, restoreAt)]);
  const name = nameToFollow(context, rules, begun);
  const { awaited, block, wasListed, until, ...reached } = reachedBy(target, run);
  const fired = begun.flatMap(({ alertname, alertstate }) => (alertstate === 'firing' && alertname) || []);
  const path = {
    server,
    stages: {
      fault: faultAt,
      bad_scrape: null,
      pending: null,
      firing: null,
      ...reached,
      restore: restoreAt,
      resolved: null,
    },
    awaited,
    sending: reached.delivered === null ? sendingBetween(glances.before, glances.last) : null,
    others: [...new Set(fired)]
      .filter((other) => other !== name)
      .sort()
      .slice(0, MAX_OTHERS)
      .map(shownName),
  };

  const named = rules.filter((rule) => rule.name === name);
  const [likeliest = named[0], ...likely] = likelyRules(target, named, external);
  if (!likeliest) {
    // Without Alertmanager among the sources, nothing says that the rule should be on this server.
    if (!alertmanagerOf(target)) return null;
    const missing = { name: name ? shownName(name) : null, nearest: name ? nearestName(name, rules) : null };
    return { ...path, rule: null, missing };
  }

  const scene = { target, history, external, begun: new Set(begun.map(identityOf)), until, wasListed };
  const suspect = await findSuspect(
    named,
    [likeliest, ...likely],
    await history.episodes(likeliest.name, faultAt),
    scene,
  );
  const { rule, episode } = suspect;
  const [scrapes, matchedAt, onRoute] = await Promise.all([
    readScrapeTimes(api, rule.expression),
    firstBadScrape(suspect, scene, faultAt, restoreAt),
    followRoute(context, suspect).catch(() => undefined),
  ]);
  // What Alertmanager said of the alert outranks what its routes imply, and an alert that it took was not stopped.
  const implied = reached.at_alertmanager === null ? (onRoute?.block ?? null) : null;
  return {
    ...path,
    stages: { ...path.stages, bad_scrape: matchedAt ?? null, ...ruleStages(rule, episode, restoreAt) },
    missing: null,
    rule: {
      name: shownName(rule.name),
      group: shownName(rule.group),
      place: rule.place,
      hash: rule.hash,
      settings: {
        ...scrapes,
        evaluation_s: rule.evaluationSeconds,
        for_s: rule.forSeconds,
        group_wait_s: onRoute?.wait ?? null,
        group_interval_s: onRoute?.interval ?? null,
      },
      unhealthy: matchedAt === undefined || !rule.healthy || (glances.last?.failing.includes(rule.hash) ?? false),
      differing_labels: suspect.differing,
      blocked: block ? { by: block, setting: onRoute?.block?.by === block ? onRoute.block.setting : null } : implied,
      group_was_open: onRoute?.group_was_open ?? false,
      doubt: doubtAbout(suspect, scene, run, rules),
    },
  };
}

/** Null where the probe is not Prometheus, no source hears from it, or it does not show its rules. Never rejects. */
export async function followAlert(target: Target, home: string, run: RunSeen): Promise<AlertPath | null> {
  const prometheus = prometheusIn(target.probe);
  if (!prometheus || !hearsPrometheus(target)) return null;
  try {
    const api = await openApi({ ...prometheus, timeout_seconds: TIMEOUT_SECONDS }, home);
    const [history, external] = await Promise.all([openHistory(api), readExternalLabels(api)]);
    return await follow({ target, home, run, api, history, external }, serverKey(prometheus));
  } catch {
    return null;
  }
}
