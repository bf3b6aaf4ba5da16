// This module follows each rule that a run's sources matched, from its first bad scrape to the last source that saw its
// alert. It runs after the restore, so it can delay no restore, and it takes no part in the verdict.

import { carriesCode } from '../../drills/drill-kinds.js';
import type { AlertPath, Checkpoint, FollowedRule, Stages } from '../../evidence/alert-path-schema.js';
import { unknownFrom } from '../../platform/http/failure.js';
import type { SourceSpec, Target } from '../../shared/target.js';
import { labelsHash } from '../../sources/alert-fields.js';
import type { Route, Routing } from '../../sources/alertmanager/routes.js';
import { nearestName, shownName } from '../../sources/safe-names.js';
import { fingerprintOf } from '../coverage/fingerprint.js';
import type { Labels, Rule } from '../engines/engine.js';
import { isAbsence, parseRule, partsIn, selectorsIn, selectorText } from '../scan/expression.js';
import { alertmanagerOf, serverKey } from '../servers.js';
import { RESOLVED_RESENT_SECONDS } from './forecast.js';
import {
  digestOf,
  type Episode,
  History,
  identityOf,
  sendingBetween,
  TIMEOUT_SECONDS,
  watchedRules,
  without,
} from './history.js';
import {
  conflictingLabels,
  differencesFrom,
  fixedLabels,
  isOnPath,
  isTargets,
  likelyRules,
  readServer,
  routeOf,
  routingOf,
  type RuleScan,
  type RuleServer,
  ruleSourceOf,
  scanRules,
  settingsOf,
  statedName,
  wordsOf,
} from './target-rules.js';

/** Of the other alerts that a path names, of the further rules that one source can prove, and of namesakes' alerts. */
const MOST = 10;
const BLOCKS = ['silenced', 'inhibited', 'muted', 'unrouted'] as const;

/** What one alert source showed under the fault. */
export interface Sighting {
  showsDelivery: boolean;
  seenAt: number | null;
  /** Of the alert that counted, where the source gives it. */
  name: string | null;
  /** The states of the matching alerts that did not count. */
  dismissed: string[];
  /** Every alert that would have counted, where the source lists their labels. */
  listed?: { labelsHash: string; name: string | null; at: number }[];
  hasFailedNotice?: boolean;
}

/** What following an alert needs to know of its run. Times are epoch ms. */
export interface RunSeen {
  faultAt: number;
  restoreAt: number;
  /** One for each alert source, in the registry's order. */
  sightings: Sighting[];
  /** From before the inject, and the last under the fault. */
  checkpoints: { before?: Checkpoint; last?: Checkpoint };
}

interface Context extends RunSeen {
  home: string;
  server: RuleServer;
  history: History;
  /** The alerts that began under the fault. */
  begun: Labels[];
  /** Those whose edit the checkpoints would show. */
  watched: Rule[];
}

/** One alert source, with the name of the rule that it states, or else saw. */
interface Heard extends Sighting {
  spec: SourceSpec;
  rule: string | undefined;
}

/** The sources that are about one rule. `target` has only those, and its Alertmanager is the first, if it has one. */
interface Strand {
  target: Target;
  heard: Heard[];
  isAlone: boolean;
}

function strandsOf(target: Target, { sightings, server: { rules } }: Context): Strand[] {
  const ruleNamed = (seen: string | null): string | undefined => rules.find(({ name }) => name === seen)?.name;
  const only = (...specs: SourceSpec[]): Target => ({ ...target, alert_source: specs });
  const all = target.alert_source.flatMap((spec, index): Heard[] => {
    const sighting = sightings[index];
    if (!sighting || !isOnPath(target, spec)) return [];
    return [{ ...sighting, spec, rule: statedName(only(spec), rules) ?? ruleNamed(sighting.name) }];
  });
  const listing = all.filter(({ spec }) => alertmanagerOf(only(spec)));
  const strands = listing.map((heard) => [heard]);
  for (const heard of all.filter((each) => !listing.includes(each))) {
    const shared = ([first]: Heard[]): number =>
      first ? wordsOf(first.spec).filter((word) => wordsOf(heard.spec).includes(word)).length : 0;
    const [nearest] = strands
      .filter((strand) => strand.every(({ rule }) => !rule || !heard.rule || rule === heard.rule))
      .sort((a, b) => shared(b) - shared(a));
    if (nearest) nearest.push(heard);
    else strands.push([heard]);
  }
  // A match that names no rule can fit the alerts of several.
  const further = listing.flatMap((heard) => {
    const firsts = new Map(heard.listed?.toReversed().map(({ name, at }) => [ruleNamed(name), at]));
    return [...firsts].flatMap(([rule, seenAt]) => {
      const spec = { ...heard.spec, match: { ...alertmanagerOf(only(heard.spec))?.match, alertname: rule } };
      return rule && rule !== heard.rule ? [[{ ...heard, spec, rule, name: rule, seenAt }]] : [];
    });
  });
  return [...strands, ...further.slice(0, MOST)].map((heard, _, { length }) => ({
    target: only(...heard.map(({ spec }) => spec)),
    heard,
    isAlone: length === 1,
  }));
}

function lastSeen(sightings: Sighting[]): number | null {
  const times = sightings.map(({ seenAt }) => seenAt);
  return times.length > 0 && times.every((time) => time !== null) ? Math.max(...times) : null;
}

const listerOf = ({ target, heard }: Strand): Heard | undefined =>
  heard.find(({ spec }) => spec === alertmanagerOf(target));
const blockIn = (lister: Heard | undefined): (typeof BLOCKS)[number] | undefined =>
  BLOCKS.find((state) => lister?.dismissed.includes(state));
const wasListed = (lister: Heard | undefined): boolean => Boolean(lister?.seenAt ?? blockIn(lister));

/** The alert that a strand is about, and the rule that raised it. */
interface Raised {
  rule: Rule;
  /** Undefined if the rule raised no alert. */
  episode?: Episode;
  differing: string[];
  /** Another rule of the same name may be the one. */
  isAmbiguous: boolean;
}

/** An alert does not name its rule, so of those that share a name, each one's labels and expression are held against it. */
async function raisersOf(
  { labels, pendingAt, offsetSeconds = 0 }: Episode,
  rules: Rule[],
  { history, server }: Context,
): Promise<Rule[]> {
  const possible = rules.filter((rule) =>
    Object.entries(fixedLabels(rule)).every(([name, value]) => (labels[name] ?? '') === value),
  );
  if (possible.length < 2) return possible;
  const gaveIt = await Promise.all(
    possible.map(async (rule) => {
      const series = await history.at(rule.expression, pendingAt - offsetSeconds * 1000).catch(() => []);
      return series.some(
        (one) => identityOf(ofSeries(one, rule, server)) === identityOf(ofSeries(labels, rule, server)),
      );
    }),
  );
  return possible.filter((_, index) => gaveIt[index]);
}

/** The labels that neither the rule nor its engine sets. */
const ofSeries = (labels: Labels, rule: Rule, { engine }: RuleServer): Labels =>
  without(labels, 'alertname', ...Object.keys({ ...rule.labels, ...engine.ownLabels(rule) }));

const isNew = ({ labels }: Episode, { begun }: Context): boolean =>
  begun.some((other) => other.alertname === labels.alertname && identityOf(other) === identityOf(labels));

/** Whether Alertmanager listed this very alert. Undefined where the server does not show how it sends it. */
function wasSeen({ labels }: Episode, lister: Heard | undefined, { server }: Context): boolean | undefined {
  const fate = server.fateOf(labels);
  if (fate === 'kept') return false;
  if (fate === 'unknown' || !lister?.listed?.length) return undefined;
  return lister.listed.some((alert) => alert.labelsHash === labelsHash(server.sent(labels)));
}

/** `likely` are the rules of one name to fall back on. */
async function findRaised(strand: Strand, likely: [Rule, ...Rule[]], context: Context): Promise<Raised> {
  const { history, server, faultAt, restoreAt } = context;
  const [lister, until] = [listerOf(strand), lastSeen(strand.heard) ?? restoreAt];
  // A label can be added on the way, so once Alertmanager has listed the alert, an absent one is no difference.
  const differences = wasListed(lister) ? conflictingLabels : differencesFrom;
  const [first, ...rest] = (await history.episodes(likely[0].name, faultAt))
    .filter(({ pendingAt }) => pendingAt <= until)
    .map((episode) => ({
      episode,
      differing: differences(strand.target, server.sent(episode.labels)),
      isFresh: isNew(episode, context),
    }))
    // An older alert holds an earlier run's code.
    .filter(({ isFresh }) => isFresh || !carriesCode(strand.target))
    .filter(({ differing, isFresh }) => differing.length === 0 || (!wasListed(lister) && isFresh))
    .sort(
      (a, b) =>
        a.differing.length - b.differing.length ||
        Number(b.isFresh) - Number(a.isFresh) ||
        (a.episode.firingAt ?? Number.MAX_VALUE) - (b.episode.firingAt ?? Number.MAX_VALUE),
    );
  if (!first) return { rule: likely[0], differing: [], isAmbiguous: likely.length > 1 };
  const named = server.rules.filter(({ name }) => name === likely[0].name);
  if (named.length === 1) return { rule: likely[0], ...first, isAmbiguous: false };

  const others = rest.filter(
    ({ episode, differing }) => differing.length === 0 && (episode.firingAt ?? Infinity) <= until,
  );
  const raisers = await Promise.all(
    [first, ...others].slice(0, MOST).map(({ episode }) => raisersOf(episode, named, context)),
  );
  const rule = raisers[0]?.[0];
  return {
    rule: rule ?? likely[0],
    ...first,
    isAmbiguous: !rule || others.length >= MOST || new Set(raisers.flat()).size > 1,
  };
}

/** Null if the expression never matched under the fault, and undefined if it could not be evaluated. */
async function firstBadScrape(
  { rule, episode }: Raised,
  target: Target,
  context: Context,
): Promise<number | null | undefined> {
  const { history, server, faultAt, restoreAt } = context;
  const endAt = episode ? episode.pendingAt - (episode.offsetSeconds ?? 0) * 1000 : restoreAt;
  const matches = await history.firstMatches(rule.expression, faultAt, endAt);
  if (!matches) return undefined;
  if (!episode && carriesCode(target)) return null;
  const isOurs = (labels: Labels): boolean =>
    episode
      ? Object.entries(labels).every(([name, value]) => episode.labels[name] === value)
      : conflictingLabels(target, labels).length === 0;
  const [first] = matches.filter(({ labels }) => isOurs(ofSeries(labels, rule, server))).sort((a, b) => a.at - b.at);
  if (!first) return null;
  // A scrape is dated at its start and stored at its end, which for a frozen target is its timeout later.
  const { job, instance } = first.labels;
  const scrape = `scrape_duration_seconds{job=${JSON.stringify(job)}, instance=${JSON.stringify(instance)}}`;
  return Math.min(endAt, first.at + Math.round(job && instance ? (await history.valueAt(scrape, first.at)) * 1000 : 0));
}

/** Whether a series whose absence the rule waits for had stopped under the fault, while queries still found it. */
async function isHiddenByLookback(rule: Rule, { history, faultAt, restoreAt }: Context): Promise<boolean> {
  const tree = parseRule(rule, () => []);
  const absences = (tree ? partsIn(tree) : []).filter((part) => isAbsence(part) && part.name === 'absent');
  for (const { metric, matchers } of absences.flatMap(selectorsIn)) {
    const series = selectorText(metric, matchers);
    const ageAt = (atMs: number): Promise<number> => history.valueAt(`time() - max(timestamp(${series}))`, atMs);
    // The gap between its samples before the fault tells a series that stopped from one that is scraped rarely.
    const gaps = `(timestamp(${series}) - timestamp(${series} offset 1s))`;
    const usual = await history.valueAt(`max_over_time(${gaps}[5m:1s])`, faultAt);
    if (usual > 0 && (await ageAt(restoreAt)) > 2 * usual) return true;
  }
  return false;
}

/** Whether an alert of the same Alertmanager group fired so recently that the group may still have been open. */
async function wasGroupOpen(
  routing: Routing,
  route: Route,
  labels: Labels,
  firedAt: number,
  evaluationSeconds: number,
  { history, server }: Context,
): Promise<boolean> {
  const lookBack = RESOLVED_RESENT_SECONDS + route.groupInterval.seconds + evaluationSeconds;
  // An alert that came within group_wait of this one has had no notice yet, and shares the first.
  const earlier = await history.fired(firedAt - lookBack * 1000, firedAt - route.groupWait.seconds * 1000 - 1);
  return earlier.some((raised) => {
    const other = server.sent(without(raised, 'alertstate'));
    const names = route.groupBy.includes('...') ? Object.keys({ ...labels, ...other }) : route.groupBy;
    return names.every((name) => labels[name] === other[name]) && routing.routesFor(other)?.includes(route);
  });
}

function ruleStages({ rule, episode }: Raised, evaluationSeconds: number, restoreAt: number): Partial<Stages> {
  if (!episode) return {};
  const { labels, pendingAt, firingAt, lastAt } = episode;
  if (firingAt === null || firingAt > restoreAt) return { pending: pendingAt };
  const isActive = rule.alerts.some((alert) => identityOf(alert.labels) === identityOf(labels));
  const resolved = isActive || lastAt === undefined ? null : lastAt + Math.round(evaluationSeconds * 1000);
  return { pending: pendingAt, firing: firingAt, resolved };
}

/** Why the run cannot vouch for this rule, though its verdict stands. */
function whyUnproven(
  strand: Strand,
  { rule, episode, isAmbiguous }: Raised,
  isScanned: boolean,
  context: Context,
): string | null {
  const { server, watched, checkpoints, restoreAt } = context;
  const name = shownName(rule.name);
  const seen = strand.heard.filter(({ seenAt }) => seenAt !== null);
  const isStated = strand.isAlone && statedName(strand.target, server.rules) === rule.name;
  const hasFired = episode && (episode.firingAt ?? Infinity) <= (lastSeen(strand.heard) ?? restoreAt);
  const reasons = [
    isAmbiguous && `Several rules named ${name} fit this target, so add a label to its match that tells them apart`,
    seen.length > 0 &&
      (!hasFired || wasSeen(episode, listerOf(strand), context) === false) &&
      `The alert that was seen did not come from ${name} in this ${server.title}`,
    episode && !isNew(episode, context) && `${name} was already pending before the fault`,
    ((!isStated && seen.some((heard) => heard.rule !== rule.name)) || !watched.includes(rule)) &&
      `Not every source named ${name}, so put that name in each match`,
    seen.some((heard) => heard.name !== rule.name && server.rules.some((other) => other.name === heard.name)) &&
      `A source saw the alert of another rule than ${name}`,
    seen.some(({ hasFailedNotice }) => hasFailedNotice) && `A notice that may have been that of ${name} failed`,
    !checkpoints.before && 'The rules could not be read before the fault',
    checkpoints.before?.rules !== digestOf(watched) && 'The rules were edited during the run',
    !isScanned && `${name} could not be scanned after the restore`,
  ];
  const reason = reasons.find((found) => typeof found === 'string');
  return reason ? `${reason}. This run proves ${strand.isAlone ? 'no rule' : `nothing of ${name}`}.` : null;
}

/** Adds to `path` what happened inside the rule's server, and on its route. */
async function withRule(
  path: AlertPath,
  strand: Strand,
  raised: Raised,
  scan: RuleScan,
  context: Context,
): Promise<AlertPath> {
  const { home, server, history, checkpoints, restoreAt } = context;
  const { rule, episode } = raised;
  const labels = { ...server.sent(episode?.labels ?? fixedLabels(rule)), ...alertmanagerOf(strand.target)?.match };
  const firedAt = episode?.firingAt ?? restoreAt;
  const [matchedAt, routing] = await Promise.all([
    firstBadScrape(raised, strand.target, context),
    routingOf(strand.target, home),
  ]);
  const taken = routeOf(strand.target, routing, labels, firedAt);
  const found = scan.of(rule);
  const settings = {
    ...settingsOf(rule, found, taken?.route),
    ...(episode?.offsetSeconds && { query_offset_s: episode.offsetSeconds }),
  };
  // What Alertmanager said of the alert outranks what its routes imply, and an alert that it took was not stopped.
  const said = blockIn(listerOf(strand));
  const implied = path.stages.at_alertmanager === null ? (taken?.block ?? null) : null;
  const followed: FollowedRule = {
    name: shownName(rule.name),
    group: shownName(rule.group),
    place: rule.place,
    hash: rule.hash,
    settings,
    unhealthy:
      matchedAt === undefined || rule.error !== null || (checkpoints.last?.failing.includes(rule.hash) ?? false),
    differing_labels: raised.differing,
    blocked: said ? { by: said, setting: taken?.block?.by === said ? taken.block.setting : null } : implied,
    group_was_open: Boolean(
      routing && taken && (await wasGroupOpen(routing, taken.route, labels, firedAt, settings.evaluation_s, context)),
    ),
    doubt: whyUnproven(strand, raised, found !== undefined, context),
    ...(!history.hasData && { hides_data: true }),
    ...(!episode && !matchedAt && (await isHiddenByLookback(rule, context)) && { in_lookback: true }),
    ...(found && {
      problems: found.flaws.map(({ code, stage, message }) => ({ code, stage, message })),
      fingerprint: fingerprintOf(scan.whole, found.scanned, server.source),
    }),
  };
  const stages = {
    ...path.stages,
    bad_scrape: matchedAt ?? null,
    ...ruleStages(raised, settings.evaluation_s, restoreAt),
  };
  return { ...path, stages, rule: followed };
}

/** The name that the registry gives or a source saw, or else that of an alert which fits. */
function nameToFollow({ target, heard }: Strand, { server, begun }: Context): string | undefined {
  const fitting = begun.filter((labels) => isTargets(target, server.sent(labels)));
  return (
    statedName(target, server.rules) ??
    heard.find(({ rule }) => rule)?.rule ??
    (fitting.find(({ alertstate }) => alertstate === 'firing') ?? fitting[0])?.alertname ??
    likelyRules(target, server)[0]?.name
  );
}

/** The path as far as the sources show it. */
function pathOutside(strand: Strand, name: string | undefined, context: Context): AlertPath {
  const { server, begun, faultAt, restoreAt, checkpoints } = context;
  const [lister, receivers] = [listerOf(strand), strand.heard.filter(({ showsDelivery }) => showsDelivery)];
  const [at_alertmanager, delivered] = [lister?.seenAt ?? null, lastSeen(receivers)];
  const fired = begun.flatMap(({ alertname, alertstate }) => (alertstate === 'firing' && alertname) || []);
  const unknown = { bad_scrape: null, pending: null, firing: null, resolved: null };
  return {
    server: serverKey(server.source),
    engine: server.title,
    rule: null,
    missing: null,
    stages: { fault: faultAt, ...unknown, at_alertmanager, delivered, restore: restoreAt },
    awaited: [...(lister ? (['at_alertmanager'] as const) : []), ...(receivers[0] ? (['delivered'] as const) : [])],
    sending: delivered === null ? sendingBetween(checkpoints.before, checkpoints.last) : null,
    others: [...new Set(fired)]
      .filter((other) => other !== name)
      .sort()
      .slice(0, MOST)
      .map(shownName),
  };
}

async function followStrands(target: Target, context: Context): Promise<AlertPath[]> {
  const { server, home } = context;
  const found = [];
  for (const strand of strandsOf(target, context)) {
    const name = nameToFollow(strand, context);
    const [likeliest, ...likely] = name === undefined ? [] : likelyRules(strand.target, server, name);
    found.push({ strand, name, raised: likeliest && (await findRaised(strand, [likeliest, ...likely], context)) });
  }
  const rules = found.map(({ raised }) => raised?.rule);
  const scan = await scanRules(
    rules.flatMap((rule) => rule ?? []),
    { source: server.source, alertmanager: alertmanagerOf(target) },
    { home },
  );

  const paths: AlertPath[] = [];
  for (const [index, { strand, name, raised }] of found.entries()) {
    const path = pathOutside(strand, name, context);
    if (raised && rules.indexOf(raised.rule) === index) paths.push(await withRule(path, strand, raised, scan, context));
    // With neither of these, nothing says that the rule should be on this server.
    if (raised || !(listerOf(strand) ?? target.rule_source)) continue;
    const nearest = name ? nearestName(name, server.rules) : null;
    paths.push({
      ...path,
      missing: { name: name ? shownName(name) : null, nearest, was_listed: wasListed(listerOf(strand)) },
    });
  }
  return paths;
}

/** One path for each rule, or why there is none, as a sentence. Never rejects. */
export async function followAlerts(target: Target, home: string, run: RunSeen): Promise<AlertPath[] | string> {
  const source = ruleSourceOf(target);
  if (!source) return [];
  try {
    const server = await readServer({ ...source, timeout_seconds: TIMEOUT_SECONDS }, home);
    const history = await History.open(server.engine, run.checkpoints.last);
    const begun = await history.begun(run.faultAt, run.restoreAt);
    return await followStrands(target, {
      ...run,
      home,
      server,
      history,
      begun,
      watched: watchedRules(target, server.rules),
    });
  } catch (error) {
    return `The alert's path is unknown, so this run proves no rule: the server of its rules ${unknownFrom(error).detail}.`;
  }
}
