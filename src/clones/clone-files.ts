// This module keeps the quota's state, the auditors' concerns and each worker's presence in files, and gathers from
// them what `smith status` says of clones.

import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { listFolder, readOwnJson, replaceFile } from '../platform/files.js';
import { withLock } from '../platform/lock.js';
import { identify, type ProcessId, stateOf } from '../platform/processes.js';
import { localFolder, type Root } from '../platform/root.js';
import { errorCode } from '../shared/errors.js';
import { listQuarantines, type Quarantine } from './quarantine.js';
import { type CapRequest, cloneSummaryOf, type QuotaState } from './quota-state.js';
import type { CloneSummary, Concern } from './roles.js';

const KEPT_CONCERNS = 20;

/** A copy of the quota's state, for `smith status` and for the next quota if this one is terminated. */
export interface SavedQuota {
  queue: string;
  state: QuotaState;
}

const pathOf = (root: Root, name: string): string => join(root.local, 'clones', name);

function save(root: Root, name: string, value: unknown): void {
  localFolder(root, 'clones');
  replaceFile(pathOf(root, name), JSON.stringify(value), { durable: false });
}

export const readSavedQuota = (root: Root): SavedQuota | undefined => readOwnJson(pathOf(root, 'quota.json'));
export const saveQuota = (root: Root, saved: SavedQuota): void => save(root, 'quota.json', saved);

/** The latest concerns, oldest first. The audit log has them all, but is too long for `smith status` to read. */
const readConcerns = (root: Root): Concern[] => readOwnJson(pathOf(root, 'concerns.json')) ?? [];

/** Replaces an earlier concern about the same run. */
export async function keepConcern(root: Root, concern: Concern): Promise<void> {
  await withLock(localFolder(root, 'clones', 'lock'), () => {
    const others = readConcerns(root).filter((other) => other.run_id !== concern.run_id);
    save(root, 'concerns.json', [...others, concern].slice(-KEPT_CONCERNS));
  });
}

// Each worker keeps a file fresh, since Temporal's own list of pollers names a dead worker for minutes, and needs a
// server.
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

const isAnyWorkerAlive = (root: Root): boolean => workerFiles(root).some(isAlive);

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

const CONCERN_SHOWN_MS = 7 * 24 * 3600_000;

export interface CloneStatus {
  clones: CloneSummary[];
  /** Those of the last week, oldest first. */
  concerns: Concern[];
  requests: CapRequest[];
  quarantines: Quarantine[];
}

export function readCloneStatus(root: Root): CloneStatus {
  const quarantines = listQuarantines(root);
  try {
    const { clones = [], requests = [] } = readSavedQuota(root)?.state ?? {};
    return {
      // With no worker the clones do nothing, and the next one to start reaps them.
      clones: clones.length > 0 && isAnyWorkerAlive(root) ? clones.map(cloneSummaryOf) : [],
      concerns: readConcerns(root).filter(({ at }) => Date.now() - Date.parse(at) < CONCERN_SHOWN_MS),
      requests,
      quarantines,
    };
  } catch (error) {
    // `.local/` is private to the workers' user.
    if (errorCode(error) === 'EACCES') return { clones: [], concerns: [], requests: [], quarantines };
    throw error;
  }
}
