// This module measures `smith scan` on a large, real Prometheus, against evaluating each of its rules once in turn.

import { spawn } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from '../src/platform/ports.js';
import { rootAt } from '../src/platform/root.js';
import { until } from '../test/support/wait.js';
import { medianOf, relative, type Row } from './figures.js';
import { measure } from './scale.js';
import { at, serversIn } from './servers.js';

const [METRICS, SERVICES, PODS] = [100, 10, 100];
const LIMIT_MB = 300;

const upTo = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

const exposition = (): string =>
  upTo(METRICS)
    .flatMap((metric) =>
      upTo(SERVICES * PODS).map((pod) => `work_${metric}_total{service="s${pod % SERVICES}",pod="p${pod}"} 0\n`),
    )
    .join('');

/** A process of its own, since this one stands still while a scan is timed, and a missed scrape ends every series. */
const EXPORTER = `
  const text = require('node:fs').readFileSync('metrics.txt');
  require('node:http')
    .createServer((_, response) => response.setHeader('content-type', 'text/plain').end(text))
    .listen(process.argv[1], '127.0.0.1');`;

/** Each rule reads series of its own, so few of Smith's questions serve two rules. */
function expressionOf(metric: number, service: number): string {
  const [own, next] = [metric, (metric + 1) % METRICS].map((at) => `work_${at}_total{service="s${service}"}`);
  const shapes = [
    `${own} > 1000`,
    `rate(${own}[5m]) > 10`,
    `sum by (service) (rate(${own}[5m])) / sum by (service) (rate(${next}[5m])) > 0.5`,
    `rate(${own}[5m]) / rate(${next}[5m]) > 0.5`,
    `max_over_time(${own}[10m]) > 1000 and on (service) count by (service) (work_${metric}_total) > 1`,
  ];
  return shapes[service % shapes.length] ?? '';
}

const GROUPS = upTo(METRICS).map((metric) => ({
  name: `team-${metric}`,
  // Or the server's own evaluations would be measured too.
  interval: '1h',
  rules: upTo(SERVICES).map((service) => ({
    alert: `Work${metric}Service${service}High`,
    expr: expressionOf(metric, service),
    for: '5m',
    labels: { severity: service % 3 === 0 ? 'critical' : 'warning' },
  })),
}));

export async function measureScan(): Promise<Row[]> {
  const folder = await mkdtemp(join(tmpdir(), 'smith-scan-'));
  writeFileSync(join(folder, 'metrics.txt'), exposition());
  const exporter = new URL(`http://127.0.0.1:${await freePort()}`);
  const exporting = spawn(process.execPath, ['-e', EXPORTER, exporter.port], { cwd: folder, stdio: 'ignore' });
  const servers = serversIn(folder);
  try {
    const receivers = ['pager', 'chat'].map((name) => ({ name, webhook_configs: [{ url: exporter.href }] }));
    const routes = [{ matchers: ['severity=critical', 'service=~"s[0-4]"'], receiver: 'pager' }];
    const routing = { route: { receiver: 'chat', routes }, receivers };
    const alertmanager = await servers.alertmanager(routing);
    writeFileSync(join(folder, 'rules.yml'), JSON.stringify({ groups: GROUPS }));
    const config = {
      rule_files: ['rules.yml'],
      alerting: { alertmanagers: [at(alertmanager)] },
      scrape_configs: [{ job_name: 'work', scrape_interval: '15s', ...at(exporter.host) }],
    };
    const url = `http://${await servers.prometheus(config)}`;
    const ask = async (query: string): Promise<string> =>
      (await fetch(`${url}/api/v1/query?query=${encodeURIComponent(query)}`)).text();
    await until('two scrapes', async () => (await ask('sum_over_time(up[5m]) >= 2')).includes('"value"'), 180_000);

    const inTurnMs = await medianOf(3, async () => {
      const startedAt = performance.now();
      for (const { expr } of GROUPS.flatMap(({ rules }) => rules)) await ask(expr);
      return performance.now() - startedAt;
    });
    const root = rootAt(join(folder, 'empty'));
    mkdirSync(root.dir);
    // With --strict, a scan that doubted any of these sound rules would fail the benchmark.
    const { elapsedMs, peakMb } = measure(root, 'scan', '--prometheus', url, '--strict');
    return [
      relative('`smith scan`, 1,000 rules on 100,000 series, against evaluating each once', elapsedMs, inTurnMs, 2),
      { measure: 'Its memory', result: `${peakMb} MB`, target: `${LIMIT_MB} MB`, met: peakMb < LIMIT_MB },
    ];
  } finally {
    await servers.stop();
    exporting.kill('SIGKILL');
    await rm(folder, { recursive: true, force: true });
  }
}
