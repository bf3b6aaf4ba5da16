// A host as people monitor one: nginx, the node and blackbox exporters, Prometheus and Alertmanager, all real. Its disk
// is a small tmpfs, in a mount namespace that only the node exporter and Smith's worker share.

import { spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { home, startProgram } from '../../sources/support.js';
import type { Installation } from '../../support/installation.js';
import { serve } from '../../support/loopback.js';
import { reservePort } from '../../support/ports.js';
import { findProgram } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { startMounts } from '../faults/limits.js';
import { sh } from '../faults/trial.js';
import { startAlertmanager, startPrometheus } from '../support/servers.js';

export const HOST_PROGRAMS = [
  ...['prometheus', 'prometheus-alertmanager', 'prometheus-node-exporter', 'prometheus-blackbox-exporter'],
  ...['nginx', 'openssl', 'nsenter'],
];

/** Where the host keeps a file. */
export const onHost = (name: string) => join(home, name);

const write = (name: string, value: object | string) =>
  writeFileSync(onHost(name), typeof value === 'string' ? value : JSON.stringify(value));
const freeAddress = async () => `127.0.0.1:${await reservePort()}`;

/** It serves `site.pem` over TLS. `/login` turns everybody away with 401, and each try is a line of `access.log`. */
export function startNginx(plain: string, secure: string) {
  sh(['openssl', 'ecparam', '-genkey', '-name', 'prime256v1', '-out', onHost('site.key')]);
  for (const [name, days] of Object.entries({ 'site.pem': '90', 'expiring.pem': '1' }))
    sh([
      'openssl',
      'req',
      '-x509',
      '-key',
      onHost('site.key'),
      '-subj',
      '/CN=site',
      '-days',
      days,
      '-out',
      onHost(name),
    ]);
  write('users', '');
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path temp;`);
  write(
    'nginx.conf',
    `daemon off; user root; pid nginx.pid; events {}
    http {
      ${temporary.join(' ')} access_log off;
      server {
        listen ${plain}; listen ${secure} ssl;
        ssl_certificate site.pem; ssl_certificate_key site.key;
        location / { return 200; }
        location /login { auth_basic staff; auth_basic_user_file users; access_log access.log; }
      }
    }`,
  );
  return startProgram(findProgram('nginx')!, ['-p', home, '-c', 'nginx.conf', '-e', 'error.log']);
}

export type HostLab = Awaited<ReturnType<typeof startHost>>;

export async function startHost(rules: object[]) {
  const mounts = await startMounts();
  mounts.addDisk(onHost('data'));
  const inside = (...command: string[]) => [...mounts.prefix.slice(1), ...command];
  const [plain, secure, node, blackbox] = await Promise.all([1, 2, 3, 4].map(freeAddress));

  write('blackbox.yml', { modules: { tls: { prober: 'http', http: { tls_config: { insecure_skip_verify: true } } } } });
  write('rules.yml', { groups: [{ name: 'host', rules }] });
  const pager = await serve(() => ({}));
  const alertmanager = await startAlertmanager({
    route: { receiver: 'pager', group_by: ['alertname'], group_wait: '0s', group_interval: '1s' },
    receivers: [{ name: 'pager', webhook_configs: [{ url: pager.url }] }],
  });
  const at = (address: string) => [{ targets: [address] }];
  const prometheus = await startPrometheus({
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: ['rules.yml'],
    alerting: { alertmanagers: [{ static_configs: at(new URL(alertmanager.url).host) }] },
    scrape_configs: [
      { job_name: 'node', static_configs: at(node) },
      { job_name: 'blackbox', static_configs: at(blackbox) },
      {
        job_name: 'site',
        metrics_path: '/probe',
        params: { module: ['tls'], target: [`https://${secure}/`] },
        static_configs: at(blackbox),
      },
    ],
  });
  const stops = [
    startNginx(plain, secure),
    // It lists the mounts of process 1, so it has to be that process.
    startProgram(
      'nsenter',
      inside(
        ...['unshare', '--pid', '--fork', '--mount-proc', 'prometheus-node-exporter', `--web.listen-address=${node}`],
        ...['--collector.disable-defaults', '--collector.cpu', '--collector.filesystem'],
      ),
    ),
    startProgram('sh', [
      '-c',
      `echo $$ >blackbox.pid; exec prometheus-blackbox-exporter --config.file=blackbox.yml --web.listen-address=${blackbox}`,
    ]),
    ...[prometheus.stop, alertmanager.stop, pager.stop, mounts.stop],
  ];
  const ask = async (path: string) => (await (await fetch(`${prometheus.url}/api/v1/${path}`)).json()).data;

  return {
    site: `http://${plain}`,
    prometheus: prometheus.url,
    alertmanager: alertmanager.url,
    read: (name: string) => readFileSync(onHost(name), 'utf8'),
    write,
    hasSeries: async (query: string) => (await ask(`query?query=${encodeURIComponent(query)}`)).result.length > 0,
    async ready() {
      await alertmanager.ready();
      await until('Prometheus to know Alertmanager', async () => (await ask('alertmanagers')).activeAlertmanagers[0]);
    },
    /** Starts Smith's worker where it sees the disk, and gives its process id. */
    async startWorker(smith: Installation) {
      const worker = spawn('nsenter', inside(process.execPath, smith.program, 'worker'), { env: smith.env });
      stops.push(() => void worker.kill('SIGKILL'));
      let output = '';
      for (const stream of [worker.stdout, worker.stderr]) stream.on('data', (data) => (output += data));
      await until('the worker', () => output.includes('ready'));
      return worker.pid!;
    },
    stop: () => Promise.all(stops.map(async (stop) => stop())),
  };
}
