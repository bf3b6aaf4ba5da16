// This module makes the private copy of a target's files before the inject, and tells later which originals differ.

import { spawnSync } from 'node:child_process';
import { closeSync, fsyncSync, mkdirSync, openSync, readFileSync, type Stats, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import type { Target } from '../../../domain/target.js';
import { discardFile, syncFolder } from '../../files/files.js';
import type { Root } from '../../root/root.js';
import { actionsOf, scriptOf } from '../program.js';
import { scriptsHash } from './hash.js';
import { isSettings } from './kinds.js';
import { type Chosen, filesToPin, isInput } from './selection.js';
import { linkTarget, namesIn, remembered, statOf, Survey } from './survey.js';

/** A file's times cannot show a second change within one tick of the file system's clock, which may be this long. */
const CLOCK_TICK_MS = 2000;
const GIT_TIMEOUT_MS = 2000;

export interface PinnedFile {
  /** Its path from the root, or an absolute path outside the root. */
  key: string;
  copy: string;
  /** For a symbolic link, the way to its target from its folder. */
  link?: string;
  /** People write `code` and `input`. Anything else may be a `state` that a running program keeps. */
  kind: 'code' | 'input' | 'state';
  /** The restore names it and the inject does not, so the inject is unlikely to have touched it. */
  isForRestore: boolean;
  /** An action runs it. */
  isProgram: boolean;
  mode: number;
  size: number;
  modifiedAt: number;
  /** While the original has this stamp, it is unchanged. */
  stamp: string | null;
}

/** Plain JSON, for the run's private journal. */
export interface PinnedScripts {
  /** Null where the actions name no file of the user's. */
  hash: string | null;
  /** Where the root was. */
  rootDir: string;
  folder: string;
  faultCheck: string[] | null;
  files: PinnedFile[];
}

const stampOf = ({ ino, size, mtimeMs, ctimeMs }: Stats): string => [ino, size, mtimeMs, ctimeMs].join();

/** Empty outside a repository, and without git. */
function trackedIn(folder: string, ...options: string[]): Set<string> {
  const { stdout } = spawnSync('git', ['-c', 'core.fsmonitor=', 'ls-files', '-z', ...options, '--', ':(glob)*'], {
    cwd: folder,
    encoding: 'utf8',
    timeout: GIT_TIMEOUT_MS,
  });
  return new Set((stdout ?? '').split('\0').map((name) => join(folder, name)));
}

function writeCopy(path: string, bytes: Buffer): void {
  const descriptor = openSync(path, 'w', 0o600);
  try {
    writeFileSync(descriptor, bytes);
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** A file that Smith may not read, such as a script that only `sudo` opens, is left where it is. */
function readOriginal(path: string): { stats: Stats; bytes: Buffer } | undefined {
  const stats = statOf(path);
  try {
    return stats && { stats, bytes: readFileSync(path) };
  } catch {
    return undefined;
  }
}

/** Copies the files of a target's actions into `folder`, and syncs them to the disk. Throws if it cannot. */
export function pinScripts(target: Target, root: Root, folder: string): PinnedScripts {
  const tracked = remembered(trackedIn);
  const kindOf = (file: Chosen): PinnedFile['kind'] => {
    if (file.isCode) return 'code';
    return isInput(file, target) || isSettings(file.path) || tracked(dirname(file.path)).has(file.path)
      ? 'input'
      : 'state';
  };
  const programs = actionsOf(target).map((action) => resolve(root.home, scriptOf(action) ?? action.run[0] ?? ''));
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const files = filesToPin(target, new Survey(root)).files.flatMap((file, index): PinnedFile[] => {
    const original = readOriginal(file.path);
    if (!original) return [];
    const { stats, bytes } = original;
    const copy = resolve(folder, `copy-${index}`);
    const stamp = Date.now() - stats.ctimeMs > CLOCK_TICK_MS ? stampOf(stats) : null;
    const isForRestore = file.namedBy.includes(target.restore) && !file.namedBy.includes(target.inject);
    writeCopy(copy, bytes);
    const { mode, mtimeMs: modifiedAt } = stats;
    const linked = linkTarget(file.path);
    const link = linked && relative(dirname(file.path), linked);
    const role = { kind: kindOf(file), isForRestore, isProgram: programs.includes(file.path) };
    return [{ key: file.key, copy, link, ...role, mode, size: bytes.length, modifiedAt, stamp }];
  });
  if (files.length > 0) [folder, dirname(folder)].forEach(syncFolder);
  const faultCheck = target.fault_check?.run ?? null;
  return { hash: scriptsHash(target, root), rootDir: root.dir, folder: resolve(folder), faultCheck, files };
}

function hasBytesOf({ copy }: PinnedFile, path: string): boolean {
  try {
    return readFileSync(path).equals(readFileSync(copy));
  } catch {
    return false;
  }
}

export function compare(file: PinnedFile, root: Root): 'same' | 'changed' | 'gone' {
  const path = resolve(root.dir, file.key);
  const stats = statOf(path);
  if (!stats) return 'gone';
  if (stampOf(stats) === file.stamp) return 'same';
  if (stats.size !== file.size || stats.mode !== file.mode) return 'changed';
  return hasBytesOf(file, path) ? 'same' : 'changed';
}

/** Whether a file that differs was only given another mode or name. That keeps its time of writing, as git never does. */
export function isSwitchedOff(file: PinnedFile, root: Root): boolean {
  const path = resolve(root.dir, file.key);
  const places = statOf(path) ? [path] : namesIn(dirname(path)).map((name) => join(dirname(path), name));
  return (
    !file.isProgram && places.some((place) => statOf(place)?.mtimeMs === file.modifiedAt && hasBytesOf(file, place))
  );
}

/** To be asked when the inject has just ended: the files that differ now are the fault's own, unless a checkout struck. */
export function changedFiles({ files }: PinnedScripts, root: Root): string[] {
  const differing = files.filter((file) => compare(file, root) !== 'same');
  const hasCheckoutStruck = differing.some((file) => file.kind === 'code' && !isSwitchedOff(file, root));
  const isFaultsOwn = (file: PinnedFile): boolean => {
    if (!hasCheckoutStruck || file.kind === 'state' || isSwitchedOff(file, root)) return true;
    if (file.kind === 'code' || file.isForRestore) return false;
    // A checkout leaves a file as git's index has it, and an inject does not.
    const path = resolve(root.dir, file.key);
    if (trackedIn(dirname(path), '--modified').has(path)) return true;
    return compare(file, root) === 'changed' && !trackedIn(dirname(path)).has(path);
  };
  return differing.filter(isFaultsOwn).map(({ key }) => key);
}

/** For a run that needs no more restoring. Its mirrors stay, since a daemon may be working in one. */
export function discardCopies({ files }: PinnedScripts): void {
  for (const { copy } of files) discardFile(copy);
}
