// A real Prometheus and Alertmanager around one loopback server, which is their exporter and their receiver.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { callJson, home, startProgram } from '../../sources/support.js';
import { serve } from '../../support/loopback.js';
import { reservePort } from '../../support/ports.js';
import { until } from '../../support/wait.js';
import { startAlertmanager } from '../support/servers.js';

export interface Plan {
  /** The exporter has `healthy{node}` for each. */
  nodes: string[];
  /** More lines of the exporter. */
  metrics?: (broken: Set<string>) => string[];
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
      return void response
        .setHeader('content-type', 'text/plain')
        .end([...lines, ...(plan.metrics?.(broken) ?? []).map((line) => `${line}\n`)].join(''));
    }
    if (what === 'frozen')
      return broken.has('Frozen') ? undefined : void response.setHeader('content-type', 'text/plain').end();
    if (what === 'refuses') return void response.writeHead(500).end();
    if (what === 'unauthorised') return void response.writeHead(401).end();
    if (what === 'snapshot')
      return { probes: { node: { status: broken.has(node!) ? 'down' : 'up', checked_at: new Date() } } };
    if (what === 'break') broken.add(node!);
    if (what === 'mend') broken.delete(node!);
    if (node === 'scrape-job') void reloadJobs();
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
      { name: 'unauthorised', webhook_configs: [{ url: `${world.url}/unauthorised` }] },
      { name: 'blackhole' },
    ],
    ...plan.alertmanager,
  });

  const at = (url: string) => [{ targets: [new URL(url).host] }];
  const write = (name: string, value: object) => writeFileSync(join(home, name), JSON.stringify(value));
  write('rules.yml', { groups: plan.groups });
  const writeConfig = () =>
    write('prometheus.yml', {
      global: { scrape_interval: '500ms', evaluation_interval: '500ms', ...plan.global },
      rule_files: ['rules.yml'],
      alerting: { alertmanagers: [{ static_configs: at(alertmanager.url) }], ...plan.alerting },
      scrape_configs: [
        { job_name: 'nodes', static_configs: at(world.url) },
        { job_name: 'frozen', metrics_path: '/frozen', static_configs: at(world.url) },
      ].filter(({ job_name }) => job_name !== 'frozen' || !broken.has('scrape-job')),
    });
  writeConfig();
  /** To break the node `scrape-job` is to stop scraping the job `frozen`. */
  function reloadJobs() {
    writeConfig();
    return callJson('POST', `${url}/-/reload`);
  }
  const address = `127.0.0.1:${await reservePort()}`;
  const url = `http://${address}`;
  const flags = [`--web.listen-address=${address}`, '--storage.tsdb.path=tsdb', '--web.enable-lifecycle'];
  const start = () => startProgram('prometheus', ['--config.file=prometheus.yml', ...flags]);
  let stopPrometheus = start();
  const ask = async (path: string) => (await (await fetch(`${url}/api/v1/${path}`)).json()).data;

  return {
    world,
    broken,
    prometheus: url,
    alertmanager: alertmanager.url,
    /** After a start or a reload, Prometheus drops alerts for up to 5 s, and resends them only a minute later. */
    async ready() {
      await alertmanager.ready();
      await until('a scrape', async () => (await ask('query?query=healthy')).result.length > 0);
      await until('Prometheus to know Alertmanager', async () => (await ask('alertmanagers')).activeAlertmanagers[0]);
    },
    async setRules(groups: object[]) {
      write('rules.yml', { groups });
      await callJson('POST', `${url}/-/reload`);
    },
    async restartPrometheus() {
      await stopPrometheus();
      stopPrometheus = start();
      await until('Prometheus', async () => (await ask('rules')).groups[0]);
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
    /** A whole target, whose fault breaks that node. */
    targetFor(node: string, alertname: string, more: object = {}) {
      const action = (name: string) => ({
        name,
        run: [process.execPath, '-e', `fetch("${world.url}/${name}/${node}")`],
      });
      return {
        id: `node-${node}`,
        system: 'proxy',
        env: 'staging',
        enabled: true,
        owner: 'edge',
        owner_signoff: true,
        hypothesis: 'The on-call engineer is told.',
        blast_radius: 'trivial',
        business_hours_only: false,
        inject: action('break'),
        restore: action('mend'),
        ...this.sourcesFor(node, { alertname, node }),
        expects_failover: false,
        baseline_samples: 1,
        poll_interval_seconds: 0.5,
        service_poll_interval_seconds: 2,
        detect_sla_seconds: 30,
        alert_sla_seconds: 30,
        late_grace_seconds: 1,
        max_duration_seconds: 60,
        ...more,
      };
    },
    stop: () => Promise.all([stopPrometheus(), alertmanager.stop(), world.stop()]),
  };
}

export const ruleFor = (alert: string, node: string, more: object = {}) => ({
  alert,
  expr: `healthy{node="${node}"} == 0`,
  ...more,
});
