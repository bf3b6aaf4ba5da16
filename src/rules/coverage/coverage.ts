// This module says which alerting rules have been seen to fire, and to reach a receiver. A rule is proven only by a
// PASS in which that very rule fired on that server, and only while nothing that the PASS rested on has changed.

import type { AlertPath } from '../../evidence/alert-path-schema.js';
import { groupBy } from '../../shared/group.js';
import { DAY_MS, dayOf, plural } from '../../shared/text.js';
import type { Delivery, Firing, ScannedRule } from '../scan/result.js';
import type { TestAdvice } from '../test-advice.js';
import { covering, type Leg, type Receipt } from './drilled-routes.js';
import { type Lapses, lapsesOf, type RuleToday, UNREAD_ROUTES } from './fingerprint.js';

/** Worst first. */
export const RULE_STANDINGS = ['failed', 'stale', 'never', 'proven'] as const;
export type RuleStanding = (typeof RULE_STANDINGS)[number];

/** Most severe first. A severity that is none of these comes between the second and the third. */
const SEVERITIES = [/^(critical|crit|page|fatal|emergency|p[01]|sev[01])$/i, /^(error|high|major|p2|sev2)$/i];
const MILD = /^(info|informational|none|low|debug|notice|p[45]|sev[45])$/i;

export interface ListedRule extends RuleToday {
  lastFiredAt: string | null;
  advice: TestAdvice;
  /** Takes time, and is needed only where there are drills. */
  courses(): { routes: Leg[] }[];
}

export interface ListedServer {
  /** Every `server` by which a path can mean it. */
  keys: string[];
  /** Every `server` by which a drill can mean its Alertmanager. */
  alertmanagers: string[];
  /** The hashes of all the routes there. Undefined if they cannot be read. */
  routes: string[] | undefined;
  rules: ListedRule[];
  unreadable: Coverage['unreadable'];
}

/** What one run showed of one alert. A run that shows nothing has no trial. */
export interface Trial {
  target: string;
  timestamp: string;
  outcome: 'passed' | 'missed';
  path: AlertPath | null;
}

/** The rule that a target's `match` names. */
export interface Aim {
  target: string;
  server: string;
  rule: string;
  severity: string | undefined;
}

export interface IgnoredRule {
  rule: string;
  group?: string;
  /** If set, only the scan's problem with this code is ignored, and the rule still counts. */
  code?: string;
  reason: string;
}

export interface CoverageInput {
  nowMs: number;
  servers: ListedServer[];
  /** Oldest first. */
  trials: Trial[];
  /** Oldest first. */
  receipts: Receipt[];
  aims: Aim[];
  /** Of the enrolled targets. */
  retestDays: Map<string, number>;
  /** The day of each target's latest damaged record, which could be a FAIL. */
  damagedOn: Map<string, string>;
  ignore: IgnoredRule[];
}

export interface CoveredRule extends Omit<ScannedRule, 'firing' | 'delivery'> {
  standing: RuleStanding;
  /** Why it is stale. */
  cause: string | null;
  firing: Firing | 'seen';
  delivery: Delivery | 'received' | 'acknowledged';
  /** The drills of its routes, if `delivery` rests on them. */
  drills: string[];
  /** Those whose runs followed it, and those that name it and have yet to try a rule. */
  targets: string[];
  /** Those of them whose miss no PASS has answered. */
  failed_by: string[];
  last_proven_at: string | null;
  last_fired_at: string | null;
  advice: TestAdvice;
}

export interface Coverage {
  proven: number;
  total: number;
  /** Null if there is no rule, or a server could not be read. */
  percent: number | null;
  seen: number;
  /** Those that were acknowledged too. */
  received: number;
  seen_and_received: number;
  rules: CoveredRule[];
  ignored: { name: string; group: string; reason: string }[];
  unreadable: { server: string; reason: string }[];
}

export const NO_COVERAGE: Coverage = {
  proven: 0,
  total: 0,
  percent: null,
  seen: 0,
  received: 0,
  seen_and_received: 0,
  rules: [],
  ignored: [],
  unreadable: [],
};

const DEFAULT_RETEST_DAYS = 90;

const keyOf = ({ group, name }: Pick<ScannedRule, 'group' | 'name'>): string => JSON.stringify([group, name]);

/** A trial belongs to the rule with its hash, and once that rule is edited, to the one in its place. */
function trialsByRule({ rules, keys }: ListedServer, trials: Trial[]): Map<ListedRule, Trial[]> {
  const namesakes = groupBy(rules, ({ scanned }) => keyOf(scanned));
  const found = new Map<ListedRule, Trial[]>();
  const ownOf = ({ path }: Trial): ListedRule[] => {
    const followed = path && keys.includes(path.server) ? path.rule : null;
    const alike = (followed && namesakes.get(keyOf(followed))) ?? [];
    const own =
      alike.find(({ hash, place }) => hash === followed?.hash && place === followed.place) ??
      alike.find(({ hash }) => hash === followed?.hash) ??
      alike.find(({ place }) => place === followed?.place);
    return own ? [own] : [];
  };
  const lastFollowed = new Map<string, ListedRule[]>();
  for (const run of groupBy(trials, ({ target, timestamp }) => `${target} ${timestamp}`).values()) {
    const target = run[0]?.target ?? '';
    const last = lastFollowed.get(target) ?? [];
    const followed = run.flatMap((trial) => {
      // A miss whose rule is not known for sure counts against the rules that its target last followed.
      const { path, outcome } = trial;
      const suspects = last.filter(({ scanned }) => !path || (path.rule?.doubt && path.rule.name === scanned.name));
      const isUnsure = outcome === 'missed' && suspects.length > 0;
      const own = isUnsure ? suspects : ownOf(trial);
      for (const rule of own) (found.get(rule) ?? found.set(rule, []).get(rule))?.push(trial);
      return own;
    });
    lastFollowed.set(target, followed);
  }
  return found;
}

const isProof = ({ outcome, path, timestamp }: Trial, { nowMs }: CoverageInput): boolean =>
  outcome === 'passed' && path?.rule?.doubt === null && Date.parse(timestamp) <= nowMs + DAY_MS;

/** Why a run's result no longer counts, whatever the servers say now. */
function whyExpired(
  { target, timestamp }: Trial | Receipt,
  { nowMs, retestDays, damagedOn }: CoverageInput,
): string | undefined {
  const days = retestDays.get(target) ?? DEFAULT_RETEST_DAYS;
  if (nowMs - Date.parse(timestamp) > days * DAY_MS) return `Its PASS is over ${plural(days, 'day')} old.`;
  if ((damagedOn.get(target) ?? '') >= dayOf(timestamp)) return `A later record of ${target} is damaged.`;
  return undefined;
}

/** What has become of each proof of a rule, oldest first. */
function proofsOf(rule: ListedRule, trials: Trial[], input: CoverageInput): (Lapses & { trial: Trial })[] {
  return trials.flatMap((trial) => {
    const followed = trial.path?.rule;
    if (!followed || !isProof(trial, input)) return [];
    const expired = whyExpired(trial, input);
    const { firing = expired, delivery = expired } = lapsesOf(followed, rule);
    return { trial, firing, delivery };
  });
}

/** Null if one of them stands, or there is none. */
function causeOf(proofs: Lapses[]): string | null {
  const last = proofs.at(-1);
  if (!last || proofs.some(({ firing, delivery }) => !firing && !delivery)) return null;
  return [...new Set([last.firing, last.delivery])].filter(Boolean).join(' ');
}

/** One target's PASS does not answer another's miss, for as long as that one is enrolled. */
function failedBy(trials: Trial[], input: CoverageInput): string[] {
  const deciding = trials.filter((trial) => trial.outcome === 'missed' || isProof(trial, input));
  const latestOfEach = [...new Map(deciding.map((trial) => [trial.target, trial])).values()];
  return latestOfEach
    .filter((trial) => trial.outcome === 'missed' && (input.retestDays.has(trial.target) || trial === deciding.at(-1)))
    .map(({ target }) => target)
    .sort();
}

/** The receipts that stand: fresh, and with no later miss on one of their routes. */
function standingReceipts(all: Receipt[], misses: Receipt[], input: CoverageInput): Receipt[] {
  return all.filter(
    (receipt) =>
      receipt.outcome !== 'missed' &&
      Date.parse(receipt.timestamp) <= input.nowMs + DAY_MS &&
      !whyExpired(receipt, input) &&
      !isMissedAfter(receipt.timestamp, receipt.ways, misses),
  );
}

const isMissedAfter = (timestamp: string, hashes: string[], misses: Receipt[]): boolean =>
  misses.some(
    (miss) => Date.parse(miss.timestamp) > Date.parse(timestamp) && miss.ways.some((hash) => hashes.includes(hash)),
  );

/** The drills that together cover every course of the rule. */
function drillsOver(rule: ListedRule, receipts: Receipt[]): string[] {
  const each = receipts.length > 0 ? rule.courses().map(({ routes }) => covering(routes, receipts)) : [];
  return each.every(({ length }) => length > 0) ? [...new Set(each.flat().map(({ target }) => target))].sort() : [];
}

interface History {
  trials: Trial[];
  targets: string[];
  /** Of the drills on its server's Alertmanager. */
  receipts: Receipt[];
  misses: Receipt[];
}

function covered(rule: ListedRule, { trials, targets, receipts, misses }: History, input: CoverageInput): CoveredRule {
  const { scanned, ways, lastFiredAt } = rule;
  const proofs = proofsOf(rule, trials, input);
  const cause = causeOf(proofs);
  const failed_by = failedBy(trials, input);
  const standing = failed_by.length > 0 ? 'failed' : cause ? 'stale' : proofs.length > 0 ? 'proven' : 'never';
  const counted = standing === 'failed' ? [] : proofs;
  const tellsNobody = scanned.delivery === 'routed' && ways.every(({ integrations }) => integrations.length === 0);
  const hashes = ways.map(({ hash }) => hash);
  const isReceived =
    !tellsNobody &&
    counted.some(
      ({ trial: { path, timestamp }, delivery }) =>
        !delivery && path?.stages.delivered !== null && !isMissedAfter(timestamp, hashes, misses),
    );
  // A drill from before the rule's own miss does not answer it.
  const missedAt =
    standing === 'failed' ? trials.findLast(({ outcome }) => outcome === 'missed')?.timestamp : undefined;
  const since = receipts.filter(({ timestamp }) => !missedAt || Date.parse(timestamp) > Date.parse(missedAt));
  const answered = drillsOver(
    rule,
    since.filter(({ outcome }) => outcome === 'acknowledged'),
  );
  const drills = answered.length > 0 || isReceived ? answered : drillsOver(rule, since);
  return {
    ...scanned,
    standing,
    cause: standing === 'stale' ? cause : null,
    firing: counted.some(({ firing }) => !firing) ? 'seen' : scanned.firing,
    delivery: answered.length > 0 ? 'acknowledged' : isReceived || drills.length > 0 ? 'received' : scanned.delivery,
    drills,
    targets,
    failed_by,
    last_proven_at: proofs.at(-1)?.trial.timestamp ?? null,
    last_fired_at: lastFiredAt,
    advice: rule.advice,
  };
}

/** From 0, the most severe. */
export function severityRank(severity: string | null): number {
  const known = SEVERITIES.findIndex((pattern) => pattern.test(severity ?? ''));
  return known >= 0 ? known : SEVERITIES.length + Number(MILD.test(severity ?? ''));
}

function rankOf({ standing, severity }: CoveredRule): number {
  return Number(standing === 'proven') * 100 + severityRank(severity) * 10 + RULE_STANDINGS.indexOf(standing);
}

function reasonsToIgnore({ ignore }: CoverageInput): (rule: ScannedRule) => string | undefined {
  const byName = groupBy(ignore, ({ rule }) => rule);
  return ({ name, group }) => byName.get(name)?.find((entry) => (entry.group ?? group) === group)?.reason;
}

export function coverageOf(input: CoverageInput): Coverage {
  const [rules, ignored]: [CoveredRule[], Coverage['ignored']] = [[], []];
  const reasonToIgnore = reasonsToIgnore(input);
  const tried = new Set(input.trials.map(({ target }) => target));
  const untried = groupBy(
    input.aims.filter(({ target }) => !tried.has(target)),
    ({ rule }) => rule,
  );
  for (const server of input.servers) {
    const trialsOf = trialsByRule(server, input.trials);
    const drilled = input.receipts.filter((receipt) => server.alertmanagers.includes(receipt.server));
    const misses = drilled.filter(({ outcome }) => outcome === 'missed');
    const receipts = standingReceipts(drilled, misses, input);
    for (const rule of server.rules) {
      const { name, group, severity } = rule.scanned;
      const reason = reasonToIgnore(rule.scanned);
      const trials = trialsOf.get(rule) ?? [];
      const aims = (untried.get(name) ?? []).filter(
        (aim) => server.keys.includes(aim.server) && (aim.severity ?? severity) === severity,
      );
      const targets = [...new Set([...trials, ...aims].map(({ target }) => target))].sort();
      if (reason) ignored.push({ name, group, reason });
      else rules.push(covered(rule, { trials, targets, receipts, misses }, input));
    }
  }
  const unreadable = input.servers.flatMap((server) => server.unreadable);
  const proven = rules.filter(({ standing }) => standing === 'proven').length;
  const received = rules.filter(({ delivery }) => delivery === 'received' || delivery === 'acknowledged');
  const isKnown = rules.length > 0 && unreadable.length === 0;
  const ranked = rules.map((rule) => ({ rule, rank: rankOf(rule) })).sort((a, b) => a.rank - b.rank);
  return {
    proven,
    total: rules.length,
    // Rounded down, so that one unproven rule in 5,000 does not read as 100%.
    percent: isKnown ? Math.floor((proven * 1000) / rules.length) / 10 : null,
    seen: rules.filter(({ firing }) => firing === 'seen').length,
    received: received.length,
    seen_and_received: received.filter(({ firing }) => firing === 'seen').length,
    rules: ranked.map(({ rule }) => rule),
    ignored,
    unreadable,
  };
}

/**
 * Why each target needs a run, where its latest PASS proved a rule whose proof has lapsed, or drilled a route that has changed. An earlier PASS is left
 * out, since running the target again might never prove that rule.
 */
export function lapsedTargets(input: CoverageInput): Map<string, string> {
  const passes = input.trials.filter(({ outcome }) => outcome === 'passed');
  const latestAt = new Map(passes.map(({ target, timestamp }) => [target, timestamp]));
  const latest = passes.filter((trial) => trial.timestamp === latestAt.get(trial.target) && isProof(trial, input));
  const reasonToIgnore = reasonsToIgnore(input);
  const lapsed = new Map<string, string>();
  for (const server of input.servers) {
    const ruleOf = new Map<Trial, { rule: ListedRule; trials: Trial[] }>();
    for (const [rule, trials] of trialsByRule(server, input.trials))
      for (const trial of trials) ruleOf.set(trial, { rule, trials });
    for (const trial of latest) {
      if (!trial.path?.rule || !server.keys.includes(trial.path.server)) continue;
      const { rule, trials = [] } = ruleOf.get(trial) ?? {};
      if (rule && reasonToIgnore(rule.scanned)) continue;
      const cause = rule ? causeOf(proofsOf(rule, trials, input)) : 'The server no longer has that rule.';
      if (cause) lapsed.set(trial.target, `Its proof of ${trial.path.rule.name} is stale. ${cause}`);
    }
    const arrived = input.receipts.filter(({ outcome }) => outcome !== 'missed');
    for (const [target, { server: drilled, ways }] of new Map(arrived.map((receipt) => [receipt.target, receipt]))) {
      if (!server.alertmanagers.includes(drilled) || ways.every((hash) => server.routes?.includes(hash))) continue;
      lapsed.set(target, server.routes ? 'Its route has changed since its PASS.' : UNREAD_ROUTES);
    }
  }
  return lapsed;
}
