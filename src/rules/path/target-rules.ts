// This module works out which rules a target's alert sources are waiting for, scans them, and picks the route that
// matters to the target. `doctor` and a run both start from here.

import { carriesCode } from '../../drills/drill-kinds.js';
import type { Block, PathSettings } from '../../evidence/alert-path-schema.js';
import { openApi } from '../../platform/http/api.js';
import { isFields } from '../../shared/json.js';
import type { SourceSpec, Target } from '../../shared/target.js';
import { fits } from '../../sources/alert-fields.js';
import { readRouting } from '../../sources/alertmanager/calls.js';
import type { Route, Routing } from '../../sources/alertmanager/routes.js';
import { shownName } from '../../sources/safe-names.js';
import { alertKindOf } from '../../sources/source-kinds.js';
import { senderOf } from '../delivery/relabel.js';
import { kindOf, openEngine } from '../engines/engine-kinds.js';
import type { Labels, Rule, RuleEngine, RuleSource, Sending } from '../engines/engine.js';
import type { Basis, Problem, ScannedRule } from '../scan/result.js';
import { ruleSourcesOf, type Scan, scan, type ScanScope } from '../scan/scan.js';
import { alertmanagerOf, prometheusIn } from '../servers.js';

/** Whether a source can show the alerts of the target's rules. The others raise alerts by rules of their own. */
export const isOnPath = (target: Target, spec: SourceSpec): boolean =>
  alertKindOf(spec)?.isDownstream === true || alertmanagerOf({ ...target, alert_source: [spec] }) !== undefined;

/** Who evaluates the rule that a target waits for. Undefined if it names nobody, or no source would show that alert. */
export function ruleSourceOf(target: Target): RuleSource | undefined {
  const isNamed = Boolean(target.rule_source ?? prometheusIn(target.probe)) && !target.skips_rule;
  return isNamed && target.alert_source.some((spec) => isOnPath(target, spec)) ? ruleSourcesOf(target)[0] : undefined;
}

export interface RuleServer {
  source: RuleSource;
  /** What screens call it. */
  title: string;
  engine: RuleEngine;
  /** The alerting ones. */
  rules: Rule[];
  sending: Sending;
  /** The labels with which an alert leaves the server, as far as it shows what it does to them. */
  sent(this: void, labels: Labels): Labels;
  /** Whether `sent` is sure to be the whole truth for these labels, and whether the alert leaves at all. */
  fateOf(this: void, labels: Labels): 'sent' | 'kept' | 'unknown';
}

export const alertingRules = async (engine: RuleEngine): Promise<Rule[]> =>
  (await engine.rules()).filter(({ kind }) => kind === 'alerting');

/** Throws `Unreadable`. */
export async function readServer(source: RuleSource, home: string): Promise<RuleServer> {
  const engine = openEngine(source, home);
  const [rules, sending] = [await alertingRules(engine), await engine.sending()];
  const sender = senderOf(sending.externalLabels ?? {}, sending.relabelling ?? []);
  const send = (labels: Labels): ReturnType<typeof sender> => sender({ labels, unknown: [], isOpen: false });
  return {
    source,
    title: kindOf(source).title,
    engine,
    rules,
    sending,
    sent: (labels) => send(labels).set.labels,
    fateOf(labels) {
      const { set, isDropped } = send(labels);
      if (isDropped || sending.alertmanagers?.length === 0) return 'kept';
      const isShown = sending.alertmanagers && sending.externalLabels && sending.relabelling;
      return isShown && isDropped === false && set.unknown.length === 0 && !set.isOpen ? 'sent' : 'unknown';
    },
  };
}

/** The labels that every alert of the rule carries, whatever its series. */
export const fixedLabels = ({ name, labels }: Rule): Labels => ({
  ...Object.fromEntries(Object.entries(labels).filter(([, value]) => !value.includes('{{'))),
  alertname: name,
});

/** The words and values in a source's `match`, in lower case. */
export const wordsOf = ({ match = [] }: SourceSpec): string[] =>
  (isFields(match) ? Object.values(match) : [match].flat()).map((word) => String(word).toLowerCase());

/** The rule's name, where the registry gives it. */
export function statedName(target: Target, rules: Rule[]): string | undefined {
  const words = target.alert_source.filter((spec) => alertKindOf(spec)?.isDownstream).flatMap(wordsOf);
  return alertmanagerOf(target)?.match?.alertname ?? rules.find(({ name }) => words.includes(name.toLowerCase()))?.name;
}

/** The names of the labels in which an alert is not what the Alertmanager source matches. */
export function differencesFrom(target: Target, labels: Labels): string[] {
  const spec = alertmanagerOf(target);
  if (!spec) return [];
  if (!spec.match) return carriesCode(target) || fits(labels, undefined, target.id) ? [] : ['target'];
  return Object.keys(spec.match).filter((name) => labels[name] !== spec.match?.[name]);
}

/** Those of the differences that no further label could mend. */
export const conflictingLabels = (target: Target, labels: Labels): string[] =>
  differencesFrom(target, labels).filter((name) => name in labels);

/** Whether these labels alone show an alert to be the target's. */
export const isTargets = (target: Target, labels: Labels): boolean =>
  fits(labels, alertmanagerOf(target)?.match, target.id);

/** The rules that can be told to be the target's before any of them fires, the likeliest first. */
export function likelyRules(target: Target, { rules, sent }: RuleServer, name = statedName(target, rules)): Rule[] {
  if (name === undefined) return rules.filter((rule) => isTargets(target, sent(fixedLabels(rule))));
  const named = rules.filter((rule) => rule.name === name);
  const possible = named.filter((rule) => conflictingLabels(target, sent(fixedLabels(rule))).length === 0);
  return possible.length > 0 ? possible : named;
}

export interface RuleScan {
  whole: Scan;
  /** Undefined if the server could not be read, or no longer has the rule. */
  of(rule: Rule): (Basis & { scanned: ScannedRule; flaws: Problem[] }) | undefined;
}

/** The rules that fire now are scanned too, since one of them can inhibit these for ever. */
export async function scanRules(
  rules: Rule[],
  server: Omit<ScanScope['servers'][number], 'name'>,
  scope: Pick<ScanScope, 'home' | 'ignore'>,
): Promise<RuleScan> {
  const isSame = (a: Rule, b: Rule): boolean => a.hash === b.hash && a.group === b.group && a.place === b.place;
  const only = (rule: Rule): boolean =>
    rules.some((other) => isSame(rule, other)) || rule.alerts.some(({ isFiring }) => isFiring);
  const whole = await scan({ ...scope, servers: [{ name: kindOf(server.source).title, ...server }], only });
  return {
    whole,
    of(rule) {
      const [scanned, basis] = [...whole.basis].find(([, each]) => isSame(each.rule, rule)) ?? [];
      const flaws = scanned?.problems.filter(({ weight }) => weight === 'broken' || weight === 'doubtful') ?? [];
      return scanned && basis && { ...basis, scanned, flaws };
    },
  };
}

export const settingsOf = (rule: Rule, basis: Basis | undefined, route: Route | undefined): PathSettings => ({
  scrape_s: basis?.scrapeSeconds ?? null,
  scrape_timeout_s: basis?.scrapeTimeoutSeconds ?? null,
  // Only a rule in a file can lack one.
  evaluation_s: rule.evaluationSeconds || 60,
  for_s: rule.forSeconds,
  group_wait_s: route?.groupWait.seconds ?? null,
  group_interval_s: route?.groupInterval.seconds ?? null,
  ...(rule.queryOffsetSeconds && { query_offset_s: rule.queryOffsetSeconds }),
});

/** Undefined where the target's Alertmanager does not show it. That source reports its own failures. */
export async function routingOf(target: Target, home: string): Promise<Routing | undefined> {
  const spec = alertmanagerOf(target);
  return (
    spec &&
    openApi(spec, home)
      .then(readRouting)
      .catch(() => undefined)
  );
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
  target: Target,
  routing: Routing | undefined,
  labels: Labels,
  firedAt: number,
): { route: Route; block: Block | null } | undefined {
  if (!routing) return undefined;
  const { match, receiver } = alertmanagerOf(target) ?? {};
  const taken = (routing.routesFor({ ...labels, ...match }) ?? [])
    .toSorted((a, b) => a.groupWait.seconds - b.groupWait.seconds)
    .map((route) => ({ route, block: blockOn(route, routing, receiver, firedAt) }));
  return taken.find(({ block }) => !block) ?? taken.find(({ route }) => route.receiver === receiver) ?? taken[0];
}
