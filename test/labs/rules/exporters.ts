// A real Prometheus that scrapes the node, blackbox and HAProxy exporters, and a small program.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openEngine } from '../../../src/rules/engines/engine-kinds.js';
import { home, startProgram } from '../../sources/support.js';
import { serve } from '../../support/loopback.js';
import { reservePort } from '../../support/ports.js';
import { findProgram, has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { startPrometheus } from '../support/servers.js';

const COLLECTORS = ['cpu', 'filefd', 'filesystem', 'loadavg', 'meminfo', 'netdev', 'stat', 'time', 'uname', 'vmstat'];

const exporterOf = (lines: () => string[]) =>
  serve((_, response) => void response.setHeader('content-type', 'text/plain').end(`${lines().join('\n')}\n`));

export const hasExporters = () =>
  has('prometheus', 'prometheus-node-exporter', 'prometheus-blackbox-exporter', 'haproxy');

/** `config` is more of Prometheus's, and must load ordinary.yml. Gives its address, and adds to `stops`. */
export async function startExporters(config: object, stops: (() => Promise<unknown>)[]) {
  let [ticks, isLater] = [0, false];
  const app = await exporterOf(() => [
    `app_requests_total{code="200"} ${(ticks += 10)}`,
    `app_jobs_total ${ticks}`,
    'app_failures_total{reason="other"} 0',
    'app_panics_total 0',
    '# TYPE app_waiting_reason gauge',
    `app_queue_depth ${ticks}`,
    'app_leader{shard="a"} 1',
    'app_leader{shard="b"} 0',
    ...['0.1', '1', '+Inf'].map((le) => `app_latency_seconds_bucket{le="${le}"} ${ticks}`),
    `app_latency_seconds_count ${ticks}`,
    ...(isLater ? ['app_backlog_items 3', 'app_crashes_total 1'] : ['app_backlog 3', 'app_jobs 1']),
  ]);
  const [batch, site] = [await exporterOf(() => ['batch_last_success_seconds 1']), await serve()];
  const [node, blackbox, haproxy] = [await reservePort(), await reservePort(), await reservePort()];
  writeFileSync(join(home, 'blackbox.yml'), 'modules: { http: { prober: http } }');
  const proxy = `defaults\n mode http\n timeout connect 5s\n timeout client 30s\n timeout server 30s
frontend web\n bind 127.0.0.1:${haproxy}\n http-request use-service prometheus-exporter if { path /metrics }\n default_backend pool
backend pool\n server a 127.0.0.1:${site.port} check\n`;
  writeFileSync(join(home, 'haproxy.cfg'), `global\n maxconn 100\n${proxy}`);
  const job = (job_name: string, port: number, more = {}) => ({
    job_name,
    static_configs: [{ targets: [`127.0.0.1:${port}`] }],
    ...more,
  });
  const prometheus = await startPrometheus({
    global: { scrape_interval: '3s', evaluation_interval: '2s' },
    ...config,
    scrape_configs: [
      job('node', node),
      job('haproxy', haproxy),
      job('blackbox', blackbox, { metrics_path: '/probe', params: { module: ['http'], target: [site.url] } }),
      job('app', app.port, { scrape_interval: '2s' }),
      job('batch', batch.port),
    ],
  });
  stops.push(
    prometheus.stop,
    app.stop,
    site.stop,
    startProgram('prometheus-node-exporter', [
      `--web.listen-address=127.0.0.1:${node}`,
      '--collector.disable-defaults',
      ...COLLECTORS.map((name) => `--collector.${name}`),
      // In a container, the root is of a type that is left out by default.
      '--collector.filesystem.fs-types-exclude=^$',
      '--collector.filesystem.mount-points-exclude=^/.+',
    ]),
    startProgram('prometheus-blackbox-exporter', [
      '--config.file=blackbox.yml',
      `--web.listen-address=127.0.0.1:${blackbox}`,
    ]),
    startProgram(findProgram('haproxy')!, ['-db', '-f', 'haproxy.cfg']),
  );
  const url = prometheus.url;
  const engine = () => openEngine({ type: 'prometheus', url }, home);
  const holds = (query: string) => until(query, async () => (await (await engine().data())!.query(query)).length);
  await holds('count(up == 1) == 5');
  isLater = true;
  await batch.stop();
  await holds(
    'up{job="batch"} == 0 and on () app_crashes_total and on () instance:node_cpu:busy and on () job:app_requests:rate1m',
  );
  return url;
}
