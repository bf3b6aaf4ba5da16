// This module keeps the files by which commands find a root's embedded engine, and keep it running.
import { join } from 'node:path';
import { discardFile, listFolder, readOwnJson, replaceFile } from '../adapters/files/files.js';
import { localFolder, type Root } from '../adapters/root/root.js';
import { identify, type ProcessId, stateOf } from '../adapters/system/processes.js';

export interface Listening {
  address: string;
  ui_url: string | null;
}

/** How other commands find a root's embedded engine. */
export interface EngineFile {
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

/** Keeps a transient engine up until this process lets go of it, or ends. */
export function holdEngine(root: Root): () => void {
  const path = join(localFolder(root, 'engine-users'), `${process.pid}`);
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
