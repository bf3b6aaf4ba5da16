// A real Prometheus and Alertmanager around one loopback server, which is their exporter and their receiver.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { callJson, home, startProgram } from '../sources/support.js';
import { serve } from '../support/loopback.js';
import { reservePort } from '../support/ports.js';
import { until } from '../support/wait.js';
import { startAlertmanager } from './servers.js';

export interface Plan {
  /** The exporter has `healthy{node}` for each. */
  nodes: string[];
  groups: object[];
  /** More of Alertmanager's configuration, and of its root route. */
  alertmanager?: object;
  route?: object;
  /** More of Prometheus's global section, and of its alerting section. */
  global?: object;
  alerting?: object;
}

export type AlertingLab = Awaited<ReturnType<typeof startAlerting>>;

export async function startAlerting(plan: Plan) {
  const broken = new Set<string>();
  const pages = new Map<string, object>();
  const world = await serve(({ url, body }, response) => {
    const [, what, node] = url.pathname.split('/');
    if (what === 'metrics') {
      const lines = plan.nodes.map((name) => `healthy{node="${name}",addr="10.9.8.7"} ${Number(!broken.has(name))}\n`);
      return void response.setHeader('content-type', 'text/plain').end(lines.join(''));
    }
    if (what === 'frozen')
      return broken.has('Frozen') ? undefined : void response.setHeader('content-type', 'text/plain').end();
    if (what === 'refuses') return void response.writeHead(500).end();
    if (what === 'break') broken.add(node!);
    if (what === 'mend') broken.delete(node!);
    if (what === 'pager') {
      for (const { fingerprint, labels, status, startsAt } of JSON.parse(body).alerts) {
        pages.set(fingerprint, { labels, state: status, fired_at: startsAt });
      }
    }
    return { alerts: [...pages.values()] };
  });
  const alertmanager = await startAlertmanager({
    route: { receiver: 'pager', group_by: ['alertname'], group_wait: '0s', group_interval: '1s', ...plan.route },
    receivers: [
      { name: 'pager', webhook_configs: [{ url: `${world.url}/pager` }] },
      { name: 'refuses', webhook_configs: [{ url: `${world.url}/refuses` }] },
      { name: 'blackhole' },
    ],
    ...plan.alertmanager,
  });

  const at = (url: string) => [{ targets: [new URL(url).host] }];
  const write = (name: string, value: object) => writeFileSync(join(home, name), JSON.stringify(value));
  write('rules.yml', { groups: plan.groups });
  write('prometheus.yml', {
    global: { scrape_interval: '500ms', evaluation_interval: '500ms', ...plan.global },
    rule_files: ['rules.yml'],
    alerting: { alertmanagers: [{ static_configs: at(alertmanager.url) }], ...plan.alerting },
    scrape_configs: [
      { job_name: 'nodes', static_configs: at(world.url) },
      { job_name: 'frozen', metrics_path: '/frozen', static_configs: at(world.url) },
    ],
  });
  const address = `127.0.0.1:${await reservePort()}`;
  const url = `http://${address}`;
  const flags = [`--web.listen-address=${address}`, '--storage.tsdb.path=tsdb', '--web.enable-lifecycle'];
  const stopPrometheus = startProgram('prometheus', ['--config.file=prometheus.yml', ...flags]);
  const ask = async (path: string) => (await (await fetch(`${url}/api/v1/${path}`)).json()).data;

  return {
    world,
    broken,
    prometheus: url,
    alertmanager: alertmanager.url,
    async ready() {
      await alertmanager.ready();
      await until('a scrape', async () => (await ask('query?query=healthy')).result.length > 0);
      await until('Prometheus to know Alertmanager', async () => (await ask('alertmanagers')).activeAlertmanagers[0]);
    },
    async setRules(groups: object[]) {
      write('rules.yml', { groups });
      await callJson('POST', `${url}/-/reload`);
    },
    /** The sources of a target that waits for this alert, at Alertmanager and at the pager. */
    sourcesFor: (node: string, match: object, source: object = {}) => ({
      probe: { type: 'prometheus', url, query: `healthy{node="${node}"}` },
      service_probe: { type: 'http', url: `${world.url}/service` },
      snapshot_source: { type: 'http', url: `${world.url}/pages` },
      alert_source: [
        { type: 'alertmanager', url: alertmanager.url, match, ...source },
        { type: 'snapshot', name: 'pager', shows_delivery: true, match },
      ],
    }),
    stop: () => Promise.all([stopPrometheus(), alertmanager.stop(), world.stop()]),
  };
}

export const ruleFor = (alert: string, node: string, more: object = {}) => ({
  alert,
  expr: `healthy{node="${node}"} == 0`,
  ...more,
});
