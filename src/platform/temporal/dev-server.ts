// This module starts Temporal's development server on loopback, and waits until it takes work.
import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { get } from 'node:http';
import { basename, dirname, resolve as resolvePath } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { misuse, SmithError } from '../../shared/errors.js';
import { freePort, isPortFree, LOOPBACK } from '../ports.js';

const START_TIMEOUT_MS = 60_000;
const STOP_GRACE_MS = 5000;
const READY_POLL_MS = 20;
/** A port that was free a moment ago may be taken before the server binds it. */
const START_ATTEMPTS = 3;

export interface DevServerOptions {
  /** The path of `temporal`. */
  program: string;
  port?: number;
  uiPort?: number;
  /** On by default. */
  ui?: boolean;
  /** Without it, the server's state is in memory. */
  dbFile?: string;
  logFile?: string;
}

export interface DevServer {
  address: string;
  uiUrl: string | null;
  pid: number;
  stop(): Promise<void>;
  /** Settles when the server has ended, for any reason. */
  exited: Promise<void>;
}

interface Ports {
  grpc: number;
  http: number;
  ui: number | undefined;
}

async function claimPort(asked: number | undefined, flag: string): Promise<number> {
  if (!asked) return freePort();
  if (await isPortFree(asked)) return asked;
  throw misuse(
    `Port ${asked} is in use, or not open to this user. Stop what listens there, or choose another with ${flag}.`,
  );
}

async function choosePorts({ port, uiPort, ui = true }: DevServerOptions): Promise<Ports> {
  if (ui && port && port === uiPort) throw misuse('--port and --ui-port must differ.');
  return {
    grpc: await claimPort(port, '--port'),
    http: await freePort(),
    ui: ui ? await claimPort(uiPort, '--ui-port') : undefined,
  };
}

function launch({ program, dbFile, logFile }: DevServerOptions, ports: Ports): ChildProcess {
  const args = [
    ...['server', 'start-dev', '--ip', LOOPBACK, '--port', `${ports.grpc}`, '--http-port', `${ports.http}`],
    ...(ports.ui ? ['--ui-port', `${ports.ui}`] : ['--headless']),
    // The server puts this name in a URL, where a #, ? or % in a folder's name would lead it to another file.
    ...(dbFile ? ['--db-filename', basename(dbFile)] : []),
  ];
  // With no HOME and none of the user's variables, no Temporal profile applies and no secret is passed on.
  const env = { PATH: process.env.PATH, TMPDIR: process.env.TMPDIR, TEMPORAL_VERSION_CHECK_DISABLED: '1' };
  const log = logFile ? openSync(logFile, 'w', 0o600) : 'ignore';
  try {
    // In a process group of its own, so that Ctrl-C cannot take the server away from a restore.
    return spawn(resolvePath(program), args, {
      cwd: dbFile && dirname(dbFile),
      env,
      detached: true,
      stdio: ['ignore', log, log],
    });
  } finally {
    if (log !== 'ignore') closeSync(log);
  }
}

const answers = (port: number, path: string): Promise<boolean> =>
  new Promise((resolve) => {
    const request = get({ host: LOOPBACK, port, path, agent: false, timeout: 2000 }, (response) => {
      response.resume();
      resolve(response.statusCode === 200);
    });
    request.on('timeout', () => request.destroy()).on('error', () => resolve(false));
  });

/** Counting workflows needs the namespace to be loaded, which merely describing it does not. */
const isReady = async ({ http, ui }: Ports): Promise<boolean> =>
  (await answers(http, '/api/v1/namespaces/default/workflow-count')) && (!ui || (await answers(ui, '/')));

/** Gives undefined if the server ended before it was ready. */
async function tryStart(options: DevServerOptions): Promise<DevServer | undefined> {
  const ports = await choosePorts(options);
  const child = launch(options, ports);
  const exited = new Promise<void>((resolve) => child.once('exit', () => resolve()).once('error', () => resolve()));
  const { pid } = child;
  if (pid === undefined) return undefined;

  const isRunning = (): boolean => child.exitCode === null && child.signalCode === null;
  const stop = async (): Promise<void> => {
    // An orderly stop takes two seconds, and a server with no database has nothing to save.
    child.kill(options.dbFile ? 'SIGTERM' : 'SIGKILL');
    const force = setTimeout(() => child.kill('SIGKILL'), STOP_GRACE_MS);
    await exited;
    clearTimeout(force);
  };

  const deadline = Date.now() + START_TIMEOUT_MS;
  while (isRunning()) {
    if ((await isReady(ports)) && isRunning()) {
      const uiUrl = ports.ui ? `http://${LOOPBACK}:${ports.ui}` : null;
      return { address: `${LOOPBACK}:${ports.grpc}`, uiUrl, pid, stop, exited };
    }
    if (Date.now() > deadline) {
      await stop();
      throw startFailure(`did not answer within ${START_TIMEOUT_MS / 1000} s`, options);
    }
    await sleep(READY_POLL_MS);
  }
  return undefined;
}

const startFailure = (what: string, { logFile }: DevServerOptions): SmithError =>
  new SmithError(
    `The embedded Temporal server ${what}. ` +
      (logFile ? `Its log is ${logFile}.` : 'Check that "temporal server start-dev" works on this machine.'),
  );

/** Starts Temporal's development server on loopback, and resolves once its default namespace answers. */
export async function startDevServer(options: DevServerOptions): Promise<DevServer> {
  for (let attempt = 0; attempt < START_ATTEMPTS; attempt++) {
    const server = await tryStart(options);
    if (server) return server;
  }
  throw startFailure('ended as soon as it was started', options);
}
