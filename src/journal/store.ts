// This module keeps journals on disk, and lists the runs that are still open.

import { randomBytes } from 'node:crypto';
import {
  closeSync,
  constants,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readSync,
  statSync,
  writeSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { linesOf010, openRunIds010 } from '../compat/release-0.1-files.js';
import { discardCopies, type PinnedScripts } from '../faults/scripts/pinned-scripts.js';
import { createFile, discardFile, listFolder, orNothing, readText } from '../platform/files.js';
import { localFolder, type Root } from '../platform/root.js';
import { DAY_MS } from '../shared/text.js';
import type { Line } from './entries.js';
import { Journal, type JournalFile, textOf } from './journal-file.js';
import { journalPath, openMarker, rememberId, rootNow, runFolder, stateStores } from './run-folders.js';
import { foldLine, isUnrecovered, type JournalState } from './state.js';

/** Longer than Temporal keeps a history, so that a reset always finds that its run is over. */
const KEEP_RUNS_MS = 100 * DAY_MS;
const KEPT_IN_MEMORY = 8;
const NOTHING = Buffer.alloc(0);

const storesOf = (root: Root): string[] => [rootNow(root).local, ...stateStores(root)];
const idsIn = (folder: string): string[] => orNothing(() => listFolder(folder).map(decodeURIComponent)) ?? [];

function withFile<T>(path: string, flags: number, work: (descriptor: number) => T): T | undefined {
  return orNothing(() => {
    const descriptor = openSync(path, flags);
    try {
      return work(descriptor);
    } finally {
      closeSync(descriptor);
    }
  });
}

/** It never creates the file: a copy without the first lines would be no journal. */
const fileAt = (path: () => string): JournalFile => ({
  append(text, sync) {
    const isWhole = withFile(path(), constants.O_WRONLY | constants.O_APPEND, (descriptor) => {
      const written = writeSync(descriptor, text);
      if (sync) fsyncSync(descriptor);
      return written === Buffer.byteLength(text);
    });
    return Promise.resolve(isWhole === true);
  },
  readFrom(offset) {
    const file = path();
    const size = orNothing(() => statSync(file, { throwIfNoEntry: false })?.size) ?? 0;
    if (size <= offset) return NOTHING;
    const bytes = Buffer.allocUnsafe(size - offset);
    return bytes.subarray(
      0,
      withFile(file, constants.O_RDONLY, (from) => readSync(from, bytes, 0, bytes.length, offset)) ?? 0,
    );
  },
});

const journals = new Map<string, Journal>();

/** One for each run in this process, so that it is read once and followed from there. */
export function journalOf(root: Root, runId: string): Journal {
  const key = journalPath(root.local, runId);
  const backups = (): JournalFile[] => stateStores(root).map((store) => fileAt(() => journalPath(store, runId)));
  const journal =
    journals.get(key) ??
    new Journal(
      [fileAt(() => journalPath(rootNow(root, runId).local, runId)), ...backups()],
      randomBytes(6).toString('hex'),
    );
  journals.delete(key);
  journals.set(key, journal);
  for (const oldest of [...journals.keys()].slice(0, -KEPT_IN_MEMORY)) journals.delete(oldest);
  return journal;
}

function addCopy(store: string, runId: string, text: string): void {
  // The marker comes first, so that no journal is ever open without one.
  for (const [path, content] of [
    [openMarker(store, runId), ''],
    [journalPath(store, runId), text],
  ] as const) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    createFile(path, content);
  }
}

/** Copies the root's journal into this host's state folder, unless it is there. Returns the store that holds it. */
export function backUp(root: Root, runId: string): string | undefined {
  const stores = stateStores(root);
  const holding = stores.find((store) => existsSync(journalPath(store, runId)));
  const [store] = stores;
  const text = holding ? undefined : readText(journalPath(root.local, runId));
  if (!store || !text) return holding;
  return orNothing(() => {
    addCopy(store, runId, text);
    rememberId(root);
    return store;
  });
}

/** It throws if the root cannot take the journal. Of several processes that start one, the first stands. */
export function startJournal(root: Root, runId: string, lines: Line[]): void {
  addCopy(localFolder(root), runId, textOf(lines));
  backUp(root, runId);
}

/** Writes nothing. */
export const stateOfRun = (root: Root, runId: string): JournalState | undefined =>
  journalOf(root, runId).read() ?? linesOf010(root, runId).reduce(foldLine, undefined);

export interface StoredRun {
  id: string;
  state: JournalState;
}

const needsCare = (state: JournalState): boolean => !state.closed || isUnrecovered(state);

function markedRuns(root: Root): StoredRun[] {
  const ids = new Set([...storesOf(root).flatMap((store) => idsIn(join(store, 'open'))), ...openRunIds010(root)]);
  return [...ids].flatMap((id) => {
    const state = stateOfRun(root, id);
    return state ? [{ id, state }] : [];
  });
}

/** The runs that have no outcome yet or are not recovered, of any checkout on this host. Oldest first. */
export const openRuns = (root: Root): StoredRun[] =>
  markedRuns(root)
    .filter(({ state }) => needsCare(state))
    .sort((a, b) => a.state.pinned.started_at - b.state.pinned.started_at);

/** Takes the runs that need no more care off the list of open ones, and frees the room that their scripts take. */
export function unmarkFinished(root: Root): void {
  for (const { id, state } of markedRuns(root).filter(({ state }) => !needsCare(state))) {
    if (state.armed?.scripts) discardCopies(state.armed.scripts as PinnedScripts);
    for (const store of storesOf(root)) discardFile(openMarker(store, id));
  }
}

const changedAt = (store: string, runId: string): number =>
  orNothing(() => statSync(journalPath(store, runId)).mtimeMs) ??
  orNothing(() => statSync(runFolder(store, runId)).mtimeMs) ??
  0;

export function latestRunId(root: Root): string | undefined {
  const runs = idsIn(join(root.local, 'runs')).map((id) => ({ id, at: changedAt(root.local, id) }));
  return runs.sort((a, b) => b.at - a.at)[0]?.id;
}

/** Removes the private files of old runs, apart from those that may still need a restore. */
export function pruneRuns(root: Root): void {
  const needed = openRuns(root).flatMap(({ id, state }) => (state.armed ? [id] : []));
  for (const store of storesOf(root)) {
    for (const id of idsIn(join(store, 'runs'))) {
      if (needed.includes(id) || Date.now() - changedAt(store, id) < KEEP_RUNS_MS) continue;
      for (const path of [runFolder(store, id), openMarker(store, id)]) discardFile(path);
    }
  }
}
