import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { DAY_MS } from '../../domain/day.js';
import { discardFile, listFolder, readOwnJson, replaceFile } from '../files/files.js';
import { localFolder, type Root } from '../root/root.js';
import { folderName } from './folder.js';
import { readInflight } from './inflight.js';

/** A recorded run whose recovery was not confirmed. Its pinned definition is kept for `smith recover`. */
export interface Unrecovered {
  run_id: string;
  target: string;
}

/** Longer than Temporal keeps a history, so that a reset always finds that its run is over. */
const KEEP_RUN_FOLDERS_MS = 100 * DAY_MS;

const folderOf = (root: Root): string => join(root.local, 'unrecovered');

export function markUnrecovered(root: Root, run: Unrecovered): void {
  replaceFile(join(localFolder(root, 'unrecovered'), folderName(run.run_id)), JSON.stringify(run));
}

export function clearUnrecovered(root: Root, runId: string): void {
  discardFile(join(folderOf(root), folderName(runId)));
}

/** Another user cannot see into `.local/`, and gets an empty list. */
export const listUnrecovered = (root: Root): Unrecovered[] =>
  (existsSync(folderOf(root)) ? listFolder(folderOf(root)) : []).flatMap(
    (name) => readOwnJson<Unrecovered>(join(folderOf(root), name)) ?? [],
  );

/** Removes the private files of old runs, apart from those that may still need a restore. */
export function pruneRunFolders(root: Root): void {
  const needed = [...listUnrecovered(root), readInflight(root)].map((run) => run && folderName(run.run_id));
  for (const name of listFolder(join(root.local, 'runs'))) {
    const path = join(root.local, 'runs', name);
    const changedAt = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
    if (!needed.includes(name) && Date.now() - changedAt > KEEP_RUN_FOLDERS_MS) discardFile(path);
  }
}
