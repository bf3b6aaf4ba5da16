// This module finds which Temporal server a command should use, and keeps the files by which a root's embedded engine
// is found.

import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ClientConnectConfig } from '@temporalio/envconfig';
import { misuse, SmithError } from '../../shared/errors.js';
import { discardFile, listFolder, readOwnJson, replaceFile } from '../files.js';
import { identify, type ProcessId, stateOf } from '../processes.js';
import { localFolder, type Root } from '../root.js';

interface Listening {
  address: string;
  ui_url: string | null;
}

/** How other commands find a root's embedded engine. */
interface EngineFile {
  owner: ProcessId;
  queue: string;
  /** True when `smith run` started it, and it stops once nobody needs it. */
  transient: boolean;
  /** Null while it starts or stops. */
  ready: Listening | null;
}

const pathOf = (root: Root): string => join(root.local, 'engine.json');
const usersOf = (root: Root): string => join(root.local, 'engine-users');

export function readEngineFile(root: Root): EngineFile | undefined {
  const engine = readOwnJson<EngineFile>(pathOf(root));
  return engine && stateOf(engine.owner) === 'running' ? engine : undefined;
}

export function writeEngineFile(root: Root, engine: Omit<EngineFile, 'owner'>): void {
  replaceFile(pathOf(root), JSON.stringify({ owner: identify(process.pid), ...engine }), { durable: false });
}

export const removeEngineFile = (root: Root): void => discardFile(pathOf(root));

/** Keeps a transient engine up until this holder lets go of it, or its process ends. A process may have several. */
export function holdEngine(root: Root): () => void {
  const path = join(localFolder(root, 'engine-users'), randomUUID());
  replaceFile(path, JSON.stringify(identify(process.pid)), { durable: false });
  return () => discardFile(path);
}

/** Keeps a running transient engine up until this command ends, since the run that it is about may end first. */
export function holdRunningEngine(root: Root | undefined): void {
  if (!root || !readEngineFile(root)?.transient) return;
  try {
    process.once('exit', holdEngine(root));
  } catch {
    // A root that cannot be written must not stop anyone from watching or declining a run.
  }
}

export const isEngineHeld = (root: Root): boolean =>
  listFolder(usersOf(root)).some((name) => {
    const user = readOwnJson<ProcessId>(join(usersOf(root), name));
    return user !== undefined && stateOf(user) === 'running';
  });

/** Where a Temporal server is, and which of its queues is this installation's. */
export interface Engine {
  connection: ClientConnectConfig['connectionOptions'];
  namespace: string;
  queue: string;
  uiUrl: string | null;
  /** Started by `smith run`, and gone once that run is over. */
  isTransient: boolean;
}

export const queueName = (): string => process.env.SMITH_TASK_QUEUE || 'smith';

export const embeddedEngine = (
  { address, ui_url }: Listening,
  { queue, transient }: Pick<EngineFile, 'queue' | 'transient'>,
): Engine => ({
  connection: { address },
  namespace: 'default',
  queue,
  uiUrl: ui_url,
  isTransient: transient,
});

/** Saves loading Temporal's configuration library where there is nothing for it to read. */
function mayBeConfigured(): boolean {
  const { TEMPORAL_ADDRESS, TEMPORAL_PROFILE, TEMPORAL_CONFIG_FILE, XDG_CONFIG_HOME } = process.env;
  const folders = [
    XDG_CONFIG_HOME ?? '',
    join(homedir(), '.config'),
    join(homedir(), 'Library', 'Application Support'),
  ];
  return (
    Boolean(TEMPORAL_ADDRESS || TEMPORAL_PROFILE || TEMPORAL_CONFIG_FILE) ||
    folders.some((folder) => existsSync(join(folder, 'temporalio', 'temporal.toml')))
  );
}

async function configuredEngine(): Promise<Engine | undefined> {
  if (!mayBeConfigured()) return undefined;
  const { loadClientConnectConfig } = await import('./profile.js');
  try {
    const { connectionOptions: connection, namespace = 'default' } = loadClientConnectConfig();
    return connection.address
      ? { connection, namespace, queue: queueName(), uiUrl: null, isTransient: false }
      : undefined;
  } catch {
    throw misuse(
      "Temporal's settings cannot be read. Check TEMPORAL_PROFILE, TEMPORAL_CONFIG_FILE and the files that the TEMPORAL_TLS_* variables name.",
    );
  }
}

/** TEMPORAL_ADDRESS or a Temporal profile, else the root's running engine. */
export async function findEngine(root: Root | undefined): Promise<Engine | undefined> {
  const running = root && readEngineFile(root);
  return (await configuredEngine()) ?? (running?.ready ? embeddedEngine(running.ready, running) : undefined);
}

export async function requireEngine(root: Root | undefined): Promise<Engine> {
  const engine = await findEngine(root);
  if (engine) return engine;
  throw new SmithError(
    'No engine is running. Start one with "smith up", or set TEMPORAL_ADDRESS to an existing Temporal.',
  );
}
