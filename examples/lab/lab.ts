// This module starts an example as a lab: its nodes, HAProxy and real monitoring, in a scratch Smith root.

import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { LOOPBACK } from '../../src/platform/ports.js';
import { findOnPath } from '../../src/platform/processes.js';
import { rootAt } from '../../src/platform/root.js';
import { SmithError } from '../../src/shared/errors.js';
import { startPager } from './pager.js';
import { copyFolder, copyWithFreePorts, type PortMap } from './scratch.js';

const START_TIMEOUT_MS = 90_000;
const PROMETHEUS_PORT = 9090;
const ALERTMANAGER_PORT = 9093;
const PAGER_PORT = 9095;
const SYSTEM_FOLDERS = ['/usr/sbin', '/sbin'];

/** A folder with `registry.yaml`, any `actions/`, and `config/`, which holds `haproxy.cfg`, `rules.yml` and `nodes.sh`. */
export interface Example {
  folder: URL;
  /** From each program that it needs, beyond the proxy and the monitoring, to Debian's package. */
  programs: Record<string, string>;
  /** More programs to keep running, with their arguments. */
  servers?(address: (portAsWritten: number) => string): Record<string, string[]>;
}

export interface Lab {
  /** The scratch Smith root. The lab's settings and logs are in its folder `lab`. */
  root: string;
  prometheusUrl: string;
  alertmanagerUrl: string;
  /** The URL of what the example's files put on this port. */
  url(portAsWritten: number): string;
  /** Whether the monitoring sees every node up, and has no alert. */
  isHealthy(): Promise<boolean>;
  stop(): Promise<void>;
}

function requirePrograms({ programs }: Example): void {
  const missing = Object.entries({
    haproxy: 'haproxy',
    prometheus: 'prometheus',
    'prometheus-alertmanager': 'prometheus-alertmanager',
    ...programs,
  }).flatMap(([program, debianPackage]) => (findOnPath(program, SYSTEM_FOLDERS) ? [] : [debianPackage]));
  if (missing.length === 0) return;
  throw new SmithError(`This lab needs more programs. On Debian: sudo apt-get install ${missing.join(' ')}`);
}

const getJson = async <T>(url: string): Promise<T> =>
  (await fetch(url, { signal: AbortSignal.timeout(5000) })).json() as Promise<T>;

async function isHealthy(prometheusUrl: string, alertmanagerUrl: string): Promise<boolean> {
  const allUp = encodeURIComponent('min(haproxy_server_status{state="UP"}) == 1');
  // Any work on the machine can set that one off.
  const aboutTheLab = encodeURIComponent('alertname!="BackgroundLoad"');
  try {
    const [nodes, routes, alerts] = await Promise.all([
      getJson<{ data: { result: unknown[] } }>(`${prometheusUrl}/api/v1/query?query=${allUp}`),
      getJson<{ data: { activeAlertmanagers: unknown[] } }>(`${prometheusUrl}/api/v1/alertmanagers`),
      getJson<unknown[]>(`${alertmanagerUrl}/api/v2/alerts?filter=${aboutTheLab}`),
    ]);
    return nodes.data.result.length > 0 && routes.data.activeAlertmanagers.length > 0 && alerts.length === 0;
  } catch {
    return false;
  }
}

interface Server {
  /** Its last words, once it has ended. */
  failure(): string | undefined;
  stop(): Promise<void>;
}

function serve(program: string, args: string[], cwd: string, env: NodeJS.ProcessEnv): Server {
  const logFile = join(cwd, `${program}.log`);
  const log = openSync(logFile, 'w');
  const child = spawn(program, args, { cwd, env, stdio: ['ignore', log, log] });
  closeSync(log);
  writeFileSync(join(cwd, `${program}.pid`), `${child.pid}\n`);
  const exited = once(child, 'exit');
  return {
    failure: () =>
      (child.exitCode ?? child.signalCode) === null
        ? undefined
        : `${program} ended:\n${readFileSync(logFile, 'utf8').slice(-1000)}`,
    stop: async () => {
      child.kill('SIGKILL');
      await exited;
    },
  };
}

async function untilHealthy(lab: Lab, servers: Server[], signal: AbortSignal | undefined): Promise<void> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await lab.isHealthy())) {
    const failure = servers.map((server) => server.failure()).find(Boolean);
    if (failure) throw new SmithError(failure);
    if (Date.now() > deadline) throw new SmithError('Prometheus never saw every node of the lab up.');
    await sleep(200, undefined, { signal });
  }
}

/** Starts an example's nodes, HAProxy, Prometheus and Alertmanager, and resolves once they all see each other. */
export async function startExample(example: Example, signal?: AbortSignal): Promise<Lab> {
  requirePrograms(example);
  const source = fileURLToPath(example.folder);
  const root = rootAt(mkdtempSync(join(tmpdir(), 'smith-lab-')));
  const cwd = join(root.dir, 'lab');
  const ports: PortMap = new Map();
  await copyFolder(fileURLToPath(new URL('config', import.meta.url)), cwd, ports);
  await copyFolder(join(source, 'config'), cwd, ports);
  mkdirSync(root.home, { recursive: true });
  if (existsSync(join(source, 'actions'))) await copyFolder(join(source, 'actions'), join(root.home, 'actions'), ports);
  await copyWithFreePorts(join(source, 'registry.yaml'), root.registry, ports);

  const env = { PATH: [process.env.PATH, ...SYSTEM_FOLDERS].join(':'), LAB: basename(root.dir) };
  const nodes = (verb: 'up' | 'down'): Promise<unknown> => promisify(execFile)('./nodes.sh', [verb], { cwd, env });
  const address = (port: number): string => `${LOOPBACK}:${ports.get(port)}`;
  const url = (port: number): string => `http://${address(port)}`;
  const servers: Server[] = [];
  const pager = await startPager(ports.get(PAGER_PORT), join(cwd, 'pages.jsonl'));
  const lab: Lab = {
    root: root.dir,
    prometheusUrl: url(PROMETHEUS_PORT),
    alertmanagerUrl: url(ALERTMANAGER_PORT),
    url,
    isHealthy: () => isHealthy(lab.prometheusUrl, lab.alertmanagerUrl),
    stop: async () => {
      await Promise.all(servers.map((server) => server.stop()));
      await pager.stop();
      await nodes('down');
      rmSync(root.dir, { recursive: true, force: true, maxRetries: 5 });
    },
  };

  const monitoring = (name: string, port: number): string[] => [
    `--config.file=${name}.yml`,
    `--web.listen-address=${address(port)}`,
  ];
  const commands = {
    // With a master process, so that SIGUSR2 reloads it.
    haproxy: ['-W', '-db', '-f', 'haproxy.cfg'],
    prometheus: [
      ...monitoring('prometheus', PROMETHEUS_PORT),
      '--storage.tsdb.path=prometheus-data',
      '--web.enable-lifecycle',
    ],
    // An empty cluster address keeps it from listening for peers on every interface.
    'prometheus-alertmanager': [
      ...monitoring('alertmanager', ALERTMANAGER_PORT),
      '--storage.path=alertmanager-data',
      '--cluster.listen-address=',
    ],
    ...example.servers?.(address),
  };
  try {
    await nodes('up');
    servers.push(...Object.entries(commands).map(([program, args]) => serve(program, args, cwd, env)));
    await untilHealthy(lab, servers, signal);
    return lab;
  } catch (error) {
    await lab.stop();
    throw error;
  }
}
