// This module scans the rules of some servers: whether each can fire, and whether anybody would be told. It only reads.

import type { EndpointSettings } from '../../platform/http/endpoint.js';
import { Unreadable } from '../../platform/http/failure.js';
import { groupBy } from '../../shared/group.js';
import type { Target } from '../../shared/target.js';
import { shownName } from '../../sources/safe-names.js';
import { isTemplate } from '../checks/go-templates.js';
import type { IgnoredRule } from '../coverage/coverage.js';
import { type Onward, openDelivery, type Way } from '../delivery/deliver.js';
import type { UnplacedRule } from '../engines/engine-api.js';
import { kindOf, openEngine } from '../engines/engine-kinds.js';
import type { Rule, RuleSource } from '../engines/engine.js';
import { addressOf, alertmanagerOf, drilledIn, keyIn, prometheusIn, serverKey } from '../servers.js';
import { type FiringResult, judgeFiring } from './firing.js';
import { type Basis, type ScannedRule, type ScanResult, stagesOf } from './result.js';
import { readRuleFiles, standingIn } from './rule-files.js';
import { SeriesLookup } from './series-lookup.js';

/** Each rule's questions are asked in turn, so this many are open at most. */
const AT_ONCE = 4;

export interface ScannedServer {
  /** What screens call it, such as "the Prometheus of edge-proxy". */
  name: string;
  source: RuleSource;
  /** The zone that alone can read it. */
  zone?: string;
  /** If absent, the engine is asked for its own. */
  alertmanager?: EndpointSettings;
}

export interface ScanScope {
  servers: ScannedServer[];
  /** What the paths in the servers' settings are relative to. */
  home: string;
  /** These stand in for the live rules, and that for the live routes. */
  ruleFiles?: string[];
  routesFile?: string;
  ignore?: IgnoredRule[];
  /** Only these alerting rules, as when one target is examined. */
  only?: (rule: Rule) => boolean;
  /** Counts the rules of the server that is being scanned. */
  onProgress?: (done: number, total: number) => void;
}

export interface Scan {
  result: ScanResult;
  basis: Map<ScannedRule, Basis & { ways: Way[]; onward: Onward; alwaysFires: boolean }>;
}

async function fewAtATime<T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  const queue = items.entries();
  const drain = async (): Promise<void> => {
    for (const [at, item] of queue) results[at] = await work(item);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, drain));
  return results;
}

function severityOf({ rule, alerts }: Basis): string | null {
  const [only, ...others] = new Set(alerts.sets.map(({ labels }) => labels.severity));
  const { severity } = rule.labels;
  const value = severity && !isTemplate(severity) ? severity : others.length === 0 ? only : undefined;
  return value ? shownName(value) : null;
}

async function scanServer(
  server: ScannedServer,
  written: UnplacedRule[] | undefined,
  scope: ScanScope,
  into: Scan,
): Promise<void> {
  const { source, alertmanager } = server;
  const { home, routesFile, ignore = [], only = (): boolean => true } = scope;
  const engine = openEngine(source, home);
  const [live, timing, data] = [await engine.rules(), await engine.timing(), await engine.data()];
  const all = written
    ? standingIn(written, live, timing)
    : { rules: live, unloaded: new Set<Rule>(), dropped: new Set<string>() };
  const lookup = data && new SeriesLookup({ ...all, data, jobs: timing.jobs });
  const delivery = await openDelivery({
    engine: source,
    sending: await engine.sending(),
    data,
    alertmanager,
    routesFile,
    home,
  });

  // An ignored rule is judged too, since it can inhibit another.
  const rules = all.rules.filter((rule) => rule.kind === 'alerting' && only(rule));
  let done = 0;
  const judged = await fewAtATime(rules, async (rule): Promise<FiringResult> => {
    const result = await judgeFiring(rule, {
      lookup,
      ownLabels: engine.ownLabels(rule),
      wantedLabels: delivery.labelsRead,
    });
    scope.onProgress?.(++done, rules.length);
    return result;
  });
  const followed = await delivery.follow(
    judged.map(({ basis, alwaysFires }) => ({ alerts: basis.alerts, alwaysFires })),
  );

  const { result } = into;
  if (lookup?.failure) result.unreadable.push({ server: server.name, reason: lookup.failure.message });
  if (followed.unreadable)
    result.unreadable.push({ server: `the Alertmanager of ${server.name}`, reason: followed.unreadable });
  for (const [at, { basis, problems: ofFiring, alwaysFires }] of judged.entries()) {
    const { problems: ofDelivery = [], receivers = [], ways = [] } = followed.rules[at] ?? {};
    const { rule } = basis;
    const [name, group] = [shownName(rule.name), shownName(rule.group)];
    const entries = ignore.filter((entry) => entry.rule === rule.name && (entry.group ?? rule.group) === rule.group);
    const whole = entries.find(({ code }) => code === undefined);
    if (whole) {
      result.ignored.push({ name, group, reason: whole.reason });
      continue;
    }
    const found = [...ofFiring, ...ofDelivery.map((problem) => (problem.file ? problem : { ...problem, ...rule.at }))];
    const lifted = entries.filter(({ code }) => found.some((problem) => problem.code === code));
    result.ignored.push(...lifted.map(({ code, reason }) => ({ name, group, code, reason })));
    const problems = found.filter((problem) => !lifted.some(({ code }) => code === problem.code));
    const scanned = {
      name,
      group,
      server: server.name,
      severity: severityOf(basis),
      ...stagesOf(problems),
      receivers,
      problems,
    };
    result.rules.push(scanned);
    into.basis.set(scanned, { ...basis, ways, onward: delivery.onward, alwaysFires });
  }
}

/** A server that cannot be read is listed as such. Throws a usage error for a file that cannot be used. */
export async function scan(scope: ScanScope): Promise<Scan> {
  const written = scope.ruleFiles && readRuleFiles(scope.ruleFiles);
  const found: Scan = { result: { rules: [], ignored: [], unreadable: [] }, basis: new Map() };
  for (const server of scope.servers) {
    await scanServer(server, written, scope, found).catch((error: unknown) => {
      if (!(error instanceof Unreadable)) throw error;
      found.result.unreadable.push({ server: server.name, reason: error.message });
    });
  }
  return found;
}

/** Who evaluates a target's rules: its `rule_source`, or else each Prometheus that its probes ask. */
export function ruleSourcesOf(target: Target): RuleSource[] {
  const probed = [target.probe, target.service_probe].flatMap((probe) => prometheusIn(probe) ?? []);
  if (target.rule_source) return [{ datasource: probed[0], ...target.rule_source }];
  return probed.map((spec) => ({ ...spec, type: 'prometheus' }));
}

export const zonesOf = (servers: ScannedServer[]): string[] => [...new Set(servers.flatMap(({ zone }) => zone ?? []))];

/** Each server once, named after the first target that has it. */
export function serversOf(targets: Target[]): ScannedServer[] {
  const named = targets.flatMap((target) => ruleSourcesOf(target).map((source) => ({ target, source })));
  // One target may give in `url` the address that another gives in `url_env`.
  const byAddress = groupBy(named, ({ target, source }) => {
    const url = addressOf(source);
    return keyIn(target.zone, serverKey(url ? { ...source, url, url_env: undefined } : source));
  });
  return [...byAddress.values()].flatMap((alike) =>
    alike.slice(0, 1).map(({ target, source }) => ({
      name: `the ${kindOf(source).title} of ${target.id}`,
      source,
      ...(target.zone && { zone: target.zone }),
      alertmanager: alike.map((each) => alertmanagerOf(each.target) ?? drilledIn(each.target)).find(Boolean),
    })),
  );
}
