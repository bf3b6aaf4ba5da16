// This module tells whether any worker of a root is alive. Each worker keeps a file fresh. Temporal's own list of
// pollers names a dead worker for minutes, and needs a server.
import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { listFolder, readOwnJson, replaceFile } from '../files/files.js';
import { localFolder, type Root } from '../root/root.js';
import { identify, type ProcessId, stateOf } from '../system/processes.js';

const REFRESH_MS = 3000;
/** Only for a worker on another host or in another container, whose process cannot be looked at. */
const STALE_MS = 10_000;

function workerFiles(root: Root): string[] {
  const folder = join(root.local, 'clones', 'workers');
  return listFolder(folder).map((name) => join(folder, name));
}

function isAlive(file: string): boolean {
  const worker = readOwnJson<ProcessId>(file);
  const state = worker ? stateOf(worker) : 'ended';
  if (state !== 'out_of_sight') return state === 'running';
  return Date.now() - (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0) < STALE_MS;
}

export const isAnyWorkerAlive = (root: Root): boolean => workerFiles(root).some(isAlive);

/** Marks this process as a worker of the root for as long as it runs. Gives `cold` if no other one is alive. */
export function announceWorker(root: Root): 'cold' | 'joined' {
  const self = identify(process.pid);
  const own = join(localFolder(root, 'clones', 'workers'), `${self.space}-${self.pid}`);
  const others = workerFiles(root).filter((file) => file !== own);
  const dead = others.filter((file) => !isAlive(file));
  for (const file of dead) rmSync(file, { force: true });

  const refresh = (): void => {
    try {
      replaceFile(own, JSON.stringify(self), { durable: false });
    } catch {
      // On a full disk this worker goes unseen, and the worst result is that its clones are reaped.
    }
  };
  refresh();
  setInterval(refresh, REFRESH_MS).unref();
  return others.length > dead.length ? 'joined' : 'cold';
}
