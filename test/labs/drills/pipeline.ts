// A log pipeline: rsyslog ships what nginx and an application log, mtail counts it, and Prometheus and Alertmanager
// page. All are real, and private: rsyslog leaves the machine's socket alone. The index only serves what was shipped.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { startPager } from '../../../examples/lab/pager.js';
import { startProgram } from '../../sources/support.js';
import { serve } from '../../support/loopback.js';
import { reservePort } from '../../support/ports.js';
import { findProgram } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { onHost, startNginx } from '../rules/host.js';
import { startAlertmanager, startPrometheus } from '../support/servers.js';

export const PIPELINE_PROGRAMS = 'rsyslogd logger mtail nginx openssl prometheus prometheus-alertmanager'.split(' ');

const COUNTERS = `
counter app_failed_logins_total by user
counter nginx_failed_logins_total
/Failed login for (?P<user>[\\w-]+)/ {
  app_failed_logins_total[$user]++
}
/POST .*login .* 401 / {
  nginx_failed_logins_total++
}
`;
const RULES = [
  { alert: 'AppFailedLogins', expr: 'app_failed_logins_total >= 3' },
  { alert: 'NginxFailedLogins', expr: 'increase(nginx_failed_logins_total[1m]) >= 4' },
];

const shipping = (port: number) => `
  global(workDirectory="${onHost('spool')}")
  module(load="imuxsock" SysSock.Use="off") module(load="imfile") module(load="imudp") module(load="imtcp")
  input(type="imfile" File="${onHost('app.log')}" Tag="app")
  input(type="imfile" File="${onHost('access.log')}" Tag="nginx")
  input(type="imudp" address="127.0.0.1" port="${port}")
  input(type="imtcp" address="127.0.0.1" port="${port}")
  input(type="imuxsock" Socket="${onHost('log.sock')}")
  template(name="document" type="list" option.jsonf="on") {
    property(outname="@timestamp" name="timegenerated" dateFormat="rfc3339" format="jsonf")
    property(outname="program" name="programname" format="jsonf")
    property(outname="priority" name="pri-text" format="jsonf")
    property(outname="message" name="msg" format="jsonf")
  }
  action(type="omfile" file="${onHost('shipped.log')}" template="document")
`;

export type Pipeline = Awaited<ReturnType<typeof startPipeline>>;

export async function startPipeline() {
  const [syslog, mtail, plain, secure, pagerPort] = await Promise.all([1, 2, 3, 4, 5].map(() => reservePort()));
  const files = {
    ...{ 'app.log': '', 'access.log': '', 'shipped.log': '' },
    'rsyslog.conf': shipping(syslog),
    'logins.mtail': COUNTERS,
    'rules.yml': JSON.stringify({ groups: [{ name: 'logins', rules: RULES }] }),
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(onHost(name), content);
  mkdirSync(onHost('spool'));

  const lines = (name: string) => readFileSync(onHost(name), 'utf8').split('\n').slice(0, -1);
  const shipped = () => lines('shipped.log').map((line) => JSON.parse(line));
  const index = await serve(() => {
    const hits = shipped().map((_source) => ({ _source }));
    return { timed_out: false, _shards: { total: 1, failed: 0 }, hits: { total: { value: hits.length }, hits } };
  });
  const pager = await startPager(pagerPort, onHost('pages.jsonl'));
  const alertmanager = await startAlertmanager({
    route: { receiver: 'pager', group_by: ['...'], group_wait: '0s', group_interval: '1s' },
    receivers: [{ name: 'pager', webhook_configs: [{ url: `http://127.0.0.1:${pagerPort}` }] }],
  });
  const prometheus = await startPrometheus({
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: ['rules.yml'],
    alerting: { alertmanagers: [{ static_configs: [{ targets: [new URL(alertmanager.url).host] }] }] },
    scrape_configs: [{ job_name: 'mtail', static_configs: [{ targets: [`127.0.0.1:${mtail}`] }] }],
  });
  const stopShipper = startProgram(findProgram('rsyslogd')!, ['-n', '-f', onHost('rsyslog.conf'), '-i', 'NONE']);
  const stops = [
    startProgram('mtail', [
      '-progs=logins.mtail',
      '-logs=shipped.log',
      '-address=127.0.0.1',
      `-port=${mtail}`,
      '-logtostderr',
    ]),
    startNginx(`127.0.0.1:${plain}`, `127.0.0.1:${secure}`),
    ...[stopShipper, prometheus.stop, alertmanager.stop, pager.stop, index.stop],
  ];
  const ask = async (path: string) => (await (await fetch(`${prometheus.url}/api/v1/${path}`)).json()).data;

  return {
    site: `http://127.0.0.1:${plain}`,
    syslogPort: syslog,
    index: index.url,
    prometheus: prometheus.url,
    alertmanager: alertmanager.url,
    lines,
    shipped,
    stopShipper,
    async ready() {
      await alertmanager.ready();
      await until('rsyslog', () => existsSync(onHost('log.sock')));
      await until('a scrape', async () => (await ask('query?query=nginx_failed_logins_total')).result[0]);
      await until('Prometheus to know Alertmanager', async () => (await ask('alertmanagers')).activeAlertmanagers[0]);
    },
    stop: () => Promise.all(stops.map(async (stop) => stop())),
  };
}
