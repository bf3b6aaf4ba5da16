// This module finds which Temporal server a command should use.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ClientConnectConfig } from '@temporalio/envconfig';
import type { Root } from '../adapters/root/root.js';
import { EXIT, SmithError } from '../domain/errors.js';
import { type EngineFile, type Listening, readEngineFile } from './engine-file.js';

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
    throw new SmithError(
      "Temporal's settings cannot be read. Check TEMPORAL_PROFILE, TEMPORAL_CONFIG_FILE and the files that the TEMPORAL_TLS_* variables name.",
      EXIT.usage,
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
