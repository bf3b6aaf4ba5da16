// This module keeps the quota's state and the auditors' concerns in `.local/`, where they can be read with no engine.
import { join } from 'node:path';
import type { Concern } from '../../domain/clones/clone.js';
import type { QuotaState } from '../../domain/clones/quota-state.js';
import { readOwnJson, replaceFile } from '../files/files.js';
import { withLock } from '../files/lock.js';
import { localFolder, type Root } from '../root/root.js';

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
export const readConcerns = (root: Root): Concern[] => readOwnJson(pathOf(root, 'concerns.json')) ?? [];

/** Replaces an earlier concern about the same run. */
export async function keepConcern(root: Root, concern: Concern): Promise<void> {
  await withLock(localFolder(root, 'clones', 'lock'), () => {
    const others = readConcerns(root).filter((other) => other.run_id !== concern.run_id);
    save(root, 'concerns.json', [...others, concern].slice(-KEPT_CONCERNS));
  });
}
