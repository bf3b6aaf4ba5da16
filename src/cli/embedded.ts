// This module starts a root's embedded engine, which is Temporal's development server and a worker.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { tryLock } from '../platform/lock.js';
import { isPortFree } from '../platform/ports.js';
import { endWithThisProcess } from '../platform/processes.js';
import { localFolder, type Root } from '../platform/root.js';
import { type DevServer, startDevServer } from '../platform/temporal/dev-server.js';
import {
  embeddedEngine,
  queueName,
  readEngineFile,
  removeEngineFile,
  writeEngineFile,
} from '../platform/temporal/locate.js';
import { findTemporal } from '../platform/temporal/temporal-program.js';
import { EXIT, SmithError } from '../shared/errors.js';
import type { SmithWorker } from '../worker.js';

const USUAL_PORTS = { port: 7233, uiPort: 8233 };

export interface EmbeddedOptions {
  port?: number;
  uiPort?: number;
  /** For one `smith run`. Its database is in memory, so that nothing in it can fire or resume another day. */
  transient: boolean;
  onProgress: (line: string) => void;
}

export interface Embedded {
  server: DevServer;
  worker: SmithWorker;
  /** Tells other commands whether they may use it. */
  setReady(this: void, isReady: boolean): void;
  stop(this: void): Promise<void>;
}

export class EngineRunningError extends SmithError {
  constructor() {
    super('An engine is already running for this root. Use it, or stop it first.', EXIT.usage);
  }
}

async function startServer(root: Root, { port, uiPort, transient, onProgress }: EmbeddedOptions): Promise<DevServer> {
  const usual = async (usualPort: number): Promise<number | undefined> =>
    !transient && (await isPortFree(usualPort)) ? usualPort : undefined;
  const server = await startDevServer({
    program: await findTemporal(onProgress),
    port: port ?? (await usual(USUAL_PORTS.port)),
    uiPort: uiPort ?? (await usual(USUAL_PORTS.uiPort)),
    dbFile: transient ? undefined : join(root.local, 'temporal.db'),
    logFile: join(root.local, 'temporal.log'),
  });
  endWithThisProcess(server.pid, server.exited, 'KILL');
  return server;
}

/** Temporal's development server, its UI and a worker. A root has one at most. */
export async function startEmbedded(root: Root, options: EmbeddedOptions): Promise<Embedded> {
  const lock = readEngineFile(root) ? undefined : tryLock([localFolder(root, 'engine-lock')]);
  if (!lock) throw new EngineRunningError();
  const about = { queue: queueName(), transient: options.transient };
  let server: DevServer | undefined;
  const release = async (): Promise<void> => {
    await server?.stop();
    removeEngineFile(root);
    lock.release();
  };
  try {
    writeEngineFile(root, { ...about, ready: null });
    const starting = startServer(root, options);
    // Loading blocks this thread, so the server is given the time to be launched first.
    const loading = sleep(50).then(() => import('../worker.js'));
    server = await starting;
    const listening = { address: server.address, ui_url: server.uiUrl };
    const worker = await (await loading).startWorker(root, embeddedEngine(listening, about));
    const setReady = (isReady: boolean): void => writeEngineFile(root, { ...about, ready: isReady ? listening : null });
    setReady(true);
    return { server, worker, setReady, stop: () => worker.stop().finally(release) };
  } catch (error) {
    await release();
    throw error;
  }
}
