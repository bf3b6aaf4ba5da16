// This module gathers what coverage is worked out from: the rules of the registry's Prometheus servers, and the records.

import { type Aim, type Coverage, coverageOf, type ListedServer } from '../../domain/alert-path/coverage.js';
import { trialsIn } from '../../domain/alert-path/trials.js';
import { damagedRecordOf } from '../../domain/audit.js';
import { EXIT, SmithError } from '../../domain/errors.js';
import { groupBy } from '../../domain/group.js';
import type { Target } from '../../domain/target.js';
import { describeProblem } from '../config/problem.js';
import { loadRegistry } from '../config/registry.js';
import { loadSettings } from '../config/settings.js';
import { type Evidence, trustedRecords } from '../evidence/trust.js';
import { openApi } from '../http/api.js';
import type { EndpointSettings } from '../http/settings.js';
import type { Root } from '../root/root.js';
import { unknownFrom } from '../sources/unreadable.js';
import { shownName } from './names.js';
import { fixedLabels, readRules } from './rules.js';
import { addressOf, alertmanagerOf, normalised, prometheusIn, serverKey } from './servers.js';

interface Server {
  name: string;
  keys: string[];
  spec: EndpointSettings;
}

function serversIn(targets: Target[]): Server[] {
  const named = targets.flatMap(({ id, probe, service_probe }) =>
    [prometheusIn(probe), prometheusIn(service_probe)].flatMap((spec) => (spec ? { id, spec } : [])),
  );
  // One target may give in `url` the address that another gives in `url_env`.
  const byAddress = groupBy(named, ({ spec }) => {
    const url = addressOf(spec);
    return serverKey(url ? { ...spec, url, url_env: undefined } : spec);
  });
  return [...byAddress.values()].flatMap(([first, ...rest]) => {
    if (!first) return [];
    const keys = new Set([first, ...rest].map(({ spec }) => serverKey(spec)));
    return { name: `the Prometheus of ${first.id}`, keys: [...keys], spec: first.spec };
  });
}

/** An address that the registry knows is read with the registry's credentials. */
function serversAt(url: string, known: Server[]): Server[] {
  const same = known.filter(({ spec }) => normalised(addressOf(spec) ?? '') === normalised(url));
  return same.length > 0 ? same : [{ name: 'the given Prometheus', keys: [serverKey({ url })], spec: { url } }];
}

async function listRules({ name, keys, spec }: Server, home: string): Promise<ListedServer> {
  try {
    const rules = (await readRules(await openApi(spec, home))).map((rule) => {
      const { severity } = fixedLabels(rule);
      const [name, group] = [shownName(rule.name), shownName(rule.group)];
      return { name, group, place: rule.place, hash: rule.hash, severity: severity ? shownName(severity) : null };
    });
    return { name, keys, rules };
  } catch (error) {
    return { name, keys, rules: unknownFrom(error).detail };
  }
}

function aimOf(target: Target): Aim[] {
  const probe = prometheusIn(target.probe);
  const { alertname, severity } = alertmanagerOf(target)?.match ?? {};
  if (!probe || !alertname) return [];
  return [
    {
      target: target.id,
      server: serverKey(probe),
      rule: shownName(alertname),
      severity: severity && shownName(severity),
    },
  ];
}

export interface CoverageScope {
  /** Only the server at this address. */
  prometheus?: string;
  /** The records, if they are read already. */
  evidence?: Evidence;
  /** Only the runs until then. */
  asOfMs?: number;
}

/** Null if no server is named. A server that cannot be read is listed as such. */
export async function readCoverage(root: Root, scope: CoverageScope = {}): Promise<Coverage | null> {
  const { targets, problems } = loadRegistry(root);
  if (problems[0]) throw new SmithError(describeProblem(problems[0]), EXIT.usage);
  const known = serversIn(targets);
  const wanted = scope.prometheus === undefined ? known : serversAt(scope.prometheus, known);
  if (wanted.length === 0) return null;

  const servers = await Promise.all(wanted.map((server) => listRules(server, root.home)));
  const { records, damage } = scope.evidence ?? trustedRecords(root);
  const damaged = damage.flatMap(damagedRecordOf).sort((a, b) => a.day.localeCompare(b.day));
  return coverageOf({
    nowMs: scope.asOfMs ?? Date.now(),
    servers,
    trials: records
      .filter(({ record }) => Date.parse(record.timestamp) <= (scope.asOfMs ?? Infinity))
      .flatMap(({ record }) => trialsIn(record)),
    aims: targets.flatMap(aimOf),
    retestDays: new Map(targets.map(({ id, retest_days }) => [id, retest_days])),
    damagedOn: new Map(damaged.map(({ id, day }) => [id, day])),
    ignore: loadSettings(root).settings.coverage.ignore.map(({ rule, group, reason }) => ({
      rule: shownName(rule),
      group: group && shownName(group),
      reason,
    })),
  });
}
