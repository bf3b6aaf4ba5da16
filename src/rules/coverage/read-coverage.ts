// This module gathers what coverage is worked out from: a scan of each server, its history of alerts, and the records.

import { judge } from '../../claims/judge.js';
import { serverOf } from '../../drills/kinds/alert.js';
import { type AlertPath, pathsOf } from '../../evidence/alert-path-schema.js';
import { damagedRecordOf } from '../../evidence/audit-lines.js';
import { decidingRecords, type View } from '../../evidence/record-index.js';
import { hasTimeline, type StoredRecord } from '../../evidence/record.js';
import type { Evidence } from '../../evidence/trust.js';
import { sha256 } from '../../platform/digest.js';
import { Unreadable } from '../../platform/http/failure.js';
import type { Root } from '../../platform/root.js';
import { describeProblem } from '../../platform/yaml/problem.js';
import { loadRegistry } from '../../registry/registry.js';
import { loadSettings } from '../../registry/settings.js';
import { EXIT, misuse, safeMessage, SmithError } from '../../shared/errors.js';
import { groupBy } from '../../shared/group.js';
import type { Target } from '../../shared/target.js';
import { iso } from '../../shared/text.js';
import { shownName } from '../../sources/safe-names.js';
import { entriesOf, linkTo } from '../../zones/link.js';
import { isTemplate } from '../checks/go-templates.js';
import { openEngine } from '../engines/engine-kinds.js';
import type { Rule, RuleSource } from '../engines/engine.js';
import { ALERT_MISSES } from '../path/diagnosis.js';
import { ruleSourcesOf, scan, type ScannedServer, type ScanScope, serversOf, zonesOf } from '../scan/scan.js';
import { addressOf, alertmanagerOf, keyIn, serverKey } from '../servers.js';
import { testAdvice } from '../test-advice.js';
import { unreadableWords } from './coverage-screen.js';
import {
  type Aim,
  type Coverage,
  type CoverageInput,
  coverageOf,
  lapsedTargets,
  type ListedRule,
  type ListedServer,
  type Trial,
} from './coverage.js';
import { coursesOf, hashesOf, receiptsIn } from './drilled-routes.js';
import { fingerprintOf } from './fingerprint.js';

/** An engine tells a time to a share of the span that it is asked for, so the recent past is asked for apart. */
const HISTORY_SECONDS = [600, 6 * 3600, 30 * 86_400];

/** An alert belongs to the rule that fixes the most of its labels, and to none if two tie. */
async function lastFiredOf(rules: Rule[], source: RuleSource, home: string): Promise<Map<Rule, number>> {
  const engine = openEngine(source, home);
  const namesakes = groupBy(rules, ({ name }) => name);
  const fixedIn = ({ labels }: Rule): [string, string][] =>
    Object.entries(labels).filter(([, text]) => !isTemplate(text));
  const times = new Map<Rule, number>();
  for (const seconds of HISTORY_SECONDS) {
    const fired = await engine.lastFired(seconds).catch((error: unknown) => {
      if (!(error instanceof Unreadable)) throw error;
    });
    for (const { labels, atMs } of fired ?? []) {
      const [rule, next] = (namesakes.get(labels.alertname ?? '') ?? [])
        .filter((each) => fixedIn(each).every(([name, value]) => (labels[name] ?? '') === value))
        .sort((a, b) => fixedIn(b).length - fixedIn(a).length);
      if (rule && (!next || fixedIn(next).length < fixedIn(rule).length))
        times.set(rule, Math.max(atMs, times.get(rule) ?? 0));
    }
  }
  return times;
}

/** One target may give in `url` the address that another gives in `url_env`. */
function keysOf({ source, zone }: ScannedServer, targets: Target[]): string[] {
  const resolved = (spec: RuleSource): string =>
    serverKey({ ...spec, url: addressOf(spec) ?? spec.url_env, url_env: undefined });
  const alike = targets
    .filter((target) => target.zone === zone)
    .flatMap(ruleSourcesOf)
    .filter((other) => resolved(other) === resolved(source));
  return [...new Set([source, ...alike].map((spec) => keyIn(zone, serverKey(spec))))];
}

async function listRules(
  server: ScannedServer,
  scope: Omit<ScanScope, 'servers'>,
  needsRoutes: boolean,
): Promise<Omit<ListedServer, 'keys'>> {
  const found = await scan({ ...scope, servers: [server] });
  const listed = [...found.basis];
  const rules = listed.map(([, { rule }]) => rule);
  const firedAt = rules.length > 0 ? await lastFiredOf(rules, server.source, scope.home) : undefined;
  const { alertmanagers = [], configuration } = listed[0]?.[1].onward ?? {};
  return {
    // One whose variable is not set has no address, and the scan has said so.
    alertmanagers: await Promise.all(
      alertmanagers.map((spec) =>
        serverOf(spec, scope.home).then(
          (key) => keyIn(server.zone, key),
          () => '',
        ),
      ),
    ),
    routes: configuration?.forks.map(({ way }) => way.hash),
    rules: listed.map(([scanned, { rule, ways, alerts, onward }]) => {
      const atMs = firedAt?.get(rule);
      const fingerprint = fingerprintOf(found, scanned, server.source);
      return {
        scanned,
        place: rule.place,
        hash: rule.hash,
        ways,
        fingerprint,
        lastFiredAt: atMs ? iso(atMs) : null,
        advice: testAdvice(rule),
        courses: () => coursesOf(scanned, alerts, onward),
      };
    }),
    unreadable: found.result.unreadable.filter((entry) => needsRoutes || entry.server === server.name),
  };
}

/** None for a drill that skips the rules, or where the run was stopped, or failed for another reason than its alert. */
export function trialsIn(record: StoredRecord): Trial[] {
  if (!hasTimeline(record) || record.rules.drill?.skips_rule) return [];
  const { target, timestamp, verdict, restore_confirmed, timeline, rules } = record;
  const paths = pathsOf(record).map((path) => ({ ...path, server: keyIn(record.zone?.name, path.server) }));
  const reached = ({ stages }: AlertPath, stage: keyof AlertPath['stages']): boolean =>
    (stages[stage] ?? Infinity) <= stages.fault + rules.alert_sla_seconds * 1000;
  if (verdict === 'PASS') {
    // A notice that failed may have been this alert's.
    if (!restore_confirmed || timeline.alerts.some(({ attempts }) => attempts)) return [];
    return paths
      .filter((path) => reached(path, 'firing'))
      .map((path) => ({ target, timestamp, outcome: 'passed', path }));
  }
  const kinds = judge(timeline, rules).issues.map(({ kind }) => kind);
  const isOfAll = kinds.includes('alert_rejected') || kinds.includes('resolve_late');
  if (!isOfAll && !kinds.some((kind) => ALERT_MISSES.includes(kind))) return [];
  // One rule's miss is not held against another of the run that arrived in time.
  const late = paths.filter((path) => !path.awaited.every((stage) => reached(path, stage)));
  const blamed = isOfAll || late.length === 0 ? paths : late;
  return (blamed.length > 0 ? blamed : [null]).map((path) => ({ target, timestamp, outcome: 'missed', path }));
}

/** All that coverage asks of a run, besides its time. */
const shownBy = (trials: Trial[], record: StoredRecord): unknown => [
  trials.map(({ outcome, path }) => [outcome, path && [path.server, path.rule, path.stages.delivered === null]]),
  receiptsIn(record).map(({ server, ways, outcome }) => [server, ways, outcome]),
];

/** A run hides every earlier one that showed the same. A miss of no sure rule needs the run that last followed one. */
export const LAST_TRIALS: View = {
  name: 'last-trials',
  deciding(records) {
    // Two records of one moment count as one run.
    if (new Set(records.map(({ timestamp }) => timestamp)).size < records.length) return records;
    const latest = new Map<string, StoredRecord[]>();
    let followed: { kind: string; needs: StoredRecord[] } | undefined;
    for (const record of records) {
      const trials = trialsIn(record);
      const isUnsure = trials.some(({ outcome, path }) => outcome === 'missed' && (!path || path.rule?.doubt));
      const before = isUnsure ? followed : undefined;
      const kind = sha256(JSON.stringify([shownBy(trials, record), before?.kind]));
      const needs = [...(before?.needs ?? []), record];
      latest.set(kind, needs);
      if (trials.some(({ path }) => path)) followed = { kind, needs };
    }
    return [...latest.values()].flat();
  },
};

function aimOf(target: Target): Aim[] {
  const [source] = ruleSourcesOf(target);
  const { alertname, severity } = alertmanagerOf(target)?.match ?? {};
  if (!source || !alertname) return [];
  const rule = shownName(alertname);
  return [
    {
      target: target.id,
      server: keyIn(target.zone, serverKey(source)),
      rule,
      severity: severity && shownName(severity),
    },
  ];
}

export interface CoverageScope {
  /** In place of the registry's. */
  servers?: ScannedServer[];
  /** Whether an Alertmanager that cannot be read counts as such a server. If not, delivery is `unknown`. */
  needsRoutes?: boolean;
  /** The records, if they are read already. */
  evidence?: Evidence;
  /** Only the runs until then, of `evidence`. */
  asOfMs?: number;
  onProgress?: ScanScope['onProgress'];
}

function listServers(
  root: Root | undefined,
  servers: ScannedServer[],
  targets: Target[],
  { needsRoutes = false, onProgress }: CoverageScope = {},
): Promise<ListedServer[]> {
  const ignore = root ? loadSettings(root).settings.coverage.ignore : [];
  const scanning = { home: root?.home ?? process.cwd(), ignore: ignore.filter(({ code }) => code), onProgress };
  return Promise.all(
    servers.map(async (server) => ({
      ...(await listRules(server, scanning, needsRoutes)),
      keys: keysOf(server, targets),
    })),
  );
}

/** A listed server as it leaves its zone. A course is only the hashes of its routes, since labels can hold addresses. */
export type ZoneServer = Omit<ListedServer, 'rules'> & {
  rules: (Omit<ListedRule, 'courses'> & { courses: string[][] })[];
};

/** What a zone answers for its own targets. */
export async function listServersHere(root: Root, targets: Target[]): Promise<ZoneServer[]> {
  return (await listServers(root, serversOf(targets), targets)).map((server) => ({
    ...server,
    rules: server.rules.map((rule) => ({ ...rule, courses: rule.courses().map(({ routes }) => hashesOf(routes)) })),
  }));
}

async function listServersIn(root: Root, zone: string): Promise<ListedServer[]> {
  const routesOf = (hashes: string[]): ReturnType<ListedRule['courses']>[number] => ({
    routes: hashes.map((hash) => ({ route: { hasIntegration: true }, way: { hash } })),
  });
  try {
    return (await linkTo(root, zone)('rules', entriesOf(root, zone))).map((server) => ({
      ...server,
      rules: server.rules.map((rule) => ({ ...rule, courses: () => rule.courses.map(routesOf) })),
    }));
  } catch (error) {
    return [{ keys: [], alertmanagers: [], routes: undefined, rules: [], unreadable: [unreadZone(zone, error)] }];
  }
}

export const unreadZone = (zone: string, error: unknown): Coverage['unreadable'][number] => ({
  server: `the zone ${zone}`,
  reason: `could not be asked. ${safeMessage(error).replace(/\.$/, '')}`,
});

async function gather(root: Root | undefined, scope: CoverageScope): Promise<CoverageInput> {
  const { targets = [], problems = [] } = root ? loadRegistry(root) : {};
  if (problems[0]) throw misuse(describeProblem(problems[0]));
  const { servers = serversOf(targets), asOfMs } = scope;
  const ignore = root ? loadSettings(root).settings.coverage.ignore : [];
  const listed = await Promise.all([
    listServers(
      root,
      servers.filter(({ zone }) => !zone),
      targets,
      scope,
    ),
    ...(root ? zonesOf(servers).map((zone) => listServersIn(root, zone)) : []),
  ]);
  const { records = [], damage = [] } =
    root && servers.length > 0 ? (scope.evidence ?? decidingRecords(root, LAST_TRIALS)) : {};
  const damaged = damage.flatMap(damagedRecordOf).sort((a, b) => a.day.localeCompare(b.day));
  const counted = records
    .map(({ record }) => record)
    .filter(({ timestamp }) => Date.parse(timestamp) <= (asOfMs ?? Infinity));
  return {
    nowMs: asOfMs ?? Date.now(),
    servers: listed.flat(),
    trials: counted.flatMap(trialsIn),
    receipts: counted.flatMap(receiptsIn),
    aims: targets.flatMap(aimOf),
    retestDays: new Map(targets.map(({ id, retest_days }) => [id, retest_days])),
    damagedOn: new Map(damaged.map(({ id, day }) => [id, day])),
    ignore: ignore
      .filter(({ code }) => !code)
      .map(({ rule, group, reason }) => ({ rule: shownName(rule), group: group && shownName(group), reason })),
  };
}

/** Null if no server is named. A server that cannot be read is listed as such. With no root, no run counts. */
export async function readCoverage(root: Root | undefined, scope: CoverageScope = {}): Promise<Coverage | null> {
  const input = await gather(root, scope);
  return input.servers.length > 0 ? coverageOf(input) : null;
}

/** As `readCoverage`, with why each target's proof has lapsed. A server that gave no rules lapses none. */
export async function readCoverageAndLapses(
  root: Root,
  scope: CoverageScope,
): Promise<{ coverage: Coverage | null; lapses: Map<string, string> }> {
  const input = await gather(root, scope);
  const servers = input.servers.filter(({ rules, unreadable }) => rules.length > 0 || unreadable.length === 0);
  return {
    coverage: input.servers.length > 0 ? coverageOf(input) : null,
    lapses: lapsedTargets({ ...input, servers }),
  };
}

/** Why each of these targets is due by what its servers say now, if it is. Throws if one cannot be read. */
export async function readLapses(root: Root, targets: Target[], evidence?: Evidence): Promise<Map<string, string>> {
  const wanted = new Set(
    targets.flatMap((target) => ruleSourcesOf(target).map((source) => keyIn(target.zone, serverKey(source)))),
  );
  const all = loadRegistry(root).targets;
  const servers = serversOf(all).filter((server) => keysOf(server, all).some((key) => wanted.has(key)));
  const input = await gather(root, { servers, evidence });
  const [unreadable] = input.servers.flatMap((server) => server.unreadable);
  if (unreadable)
    throw new SmithError(`${unreadableWords(unreadable)} So --live cannot tell what is due.`, EXIT.broken);
  return lapsedTargets(input);
}
