// This module scans the servers that the options name, or else the registry's, each in its own zone.

import type { Root } from '../platform/root.js';
import { describeProblem } from '../platform/yaml/problem.js';
import { loadSettings } from '../registry/settings.js';
import type { outlineOf } from '../report/scan/scan-outline.js';
import { unreadZone } from '../rules/coverage/read-coverage.js';
import type { ScanResult } from '../rules/scan/result.js';
import { scan, zonesOf } from '../rules/scan/scan.js';
import { misuse } from '../shared/errors.js';
import type { Topics } from '../zones/calls.js';
import { entriesOf, linkTo } from '../zones/link.js';
import { type ServerOptions, serversToScan } from './servers.js';

export interface ScanScope extends ServerOptions {
  /** Rule files or PrometheusRule objects, in place of the live rules. */
  rules?: string[];
  /** Alertmanager's configuration file, in place of the live one. */
  routes?: string;
}

const scanIn = (root: Root, zone: string): Promise<Topics['scan'][1]> =>
  linkTo(root, zone)('scan', entriesOf(root, zone)).catch((error: unknown) => ({
    result: { rules: [], ignored: [], unreadable: [unreadZone(zone, error)] },
    ways: [],
  }));

export async function scanServers(
  root: Root | undefined,
  options: ScanScope,
  onProgress: (done: number, total: number) => void,
): Promise<{ result: ScanResult; waysOf: Parameters<typeof outlineOf>[1] }> {
  const servers = serversToScan(options, root);
  if (servers.length === 0) {
    const why = root ? 'No target of the registry names a Prometheus.' : 'There is no server to scan.';
    throw misuse(`${why} Name one with "smith scan --prometheus URL".`);
  }
  const zones = zonesOf(servers);
  if (zones[0] && (options.rules ?? options.routes ?? options.alertmanager))
    throw misuse(
      `No file or address is sent to a zone, and ${zones[0]} has a server. Name one with --prometheus, on a host that reaches it.`,
    );
  const { settings, problems = [] } = root ? loadSettings(root) : {};
  if (problems[0]) throw misuse(describeProblem(problems[0]));

  const { result, basis } = await scan({
    servers: servers.filter(({ zone }) => !zone),
    home: root?.home ?? process.cwd(),
    ruleFiles: options.rules,
    routesFile: options.routes,
    ignore: settings?.coverage.ignore,
    onProgress,
  });

  // Whoever named the server with flags has no registry keys to set.
  if (options.prometheus ?? options.vmalert ?? options.grafana)
    for (const entry of result.unreadable)
      entry.reason = entry.reason.replace(/"?\b(ca|cert|key)_file\b"?/g, '--$1-file');

  const ways = new Map([...basis].map(([rule, each]) => [rule, each.ways]));
  for (const found of root ? await Promise.all(zones.map((zone) => scanIn(root, zone))) : []) {
    found.result.rules.forEach((rule, index) => ways.set(rule, found.ways[index] ?? []));
    result.rules.push(...found.result.rules);
    result.ignored.push(...found.result.ignored);
    result.unreadable.push(...found.result.unreadable);
  }

  return { result, waysOf: (rule) => ways.get(rule) ?? [] };
}
