// This module makes the private copy of a target's files before the inject, and tells later which originals differ.

import {
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readFileSync,
  type Stats,
  writeFileSync,
} from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { Inference } from '../../compat/inferred-files.js';
import { discardFile, syncFolder } from '../../platform/files.js';
import type { Root } from '../../platform/root.js';
import type { Action, Target } from '../../shared/target.js';
import { actionsOf, scriptOf } from '../program-check.js';
import { declaredFiles } from './declared.js';
import { trackedIn, wordsIn } from './file-kinds.js';
import { scriptsReader } from './scripts-hash.js';
import { type Found, linkTarget, MAX_BYTES, namesIn, statOf, Survey } from './survey.js';

/** A file's times cannot show a second change within one tick of the file system's clock, which may be this long. */
const CLOCK_TICK_MS = 2000;

export interface PinnedFile {
  /** Its path from the root, or an absolute path outside the root. */
  key: string;
  copy: string;
  /** For a symbolic link, the way to its target from its folder. */
  link?: string;
  /** People write `code` and `input`. Only a file that was guessed can be a `state`, which a running program keeps. */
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
  digest?: string;
}

/** Plain JSON, for the run's private journal. */
export interface PinnedScripts {
  /** Null where the actions name no file of the user's. */
  hash: string | null;
  /** Absent in a run that release 0.2.0 armed. */
  digests?: string[];
  /** Where the root was. */
  rootDir: string;
  folder: string;
  faultCheck: string[] | null;
  files: PinnedFile[];
}

const stampOf = ({ ino, size, mtimeMs, ctimeMs }: Stats): string => [ino, size, mtimeMs, ctimeMs].join();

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

const pathsIn = ({ run }: Action, { home }: Root): Set<string> =>
  new Set(wordsIn(run).map((word) => resolve(home, word)));

/** Copies a target's files into `folder`, and syncs them to the disk. Throws if it cannot. */
export function pinScripts(target: Target, root: Root, folder: string): PinnedScripts {
  const survey = new Survey(root);
  // Only a program can be too large here, since `filesFlaws` has passed the list. It is hashed all the same.
  const chosen: (Found & { isState?: boolean })[] = target.files
    ? declaredFiles(target, survey).filter(({ size }) => size <= MAX_BYTES)
    : new Inference(survey).filesToPin(target);
  const programs = actionsOf(target).map((action) => resolve(root.home, scriptOf(action) ?? action.run[0] ?? ''));
  const [ofInject, ofRestore] = [pathsIn(target.inject, root), pathsIn(target.restore, root)];
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const files = chosen.flatMap((file, index): PinnedFile[] => {
    const original = readOriginal(file.path);
    if (!original) return [];
    const { stats, bytes } = original;
    const copy = resolve(folder, `copy-${index}`);
    const stamp = Date.now() - stats.ctimeMs > CLOCK_TICK_MS ? stampOf(stats) : null;
    writeCopy(copy, bytes);
    const { mode, mtimeMs: modifiedAt } = stats;
    const linked = linkTarget(file.path);
    const link = linked && relative(dirname(file.path), linked);
    const kind: PinnedFile['kind'] = file.isCode ? 'code' : file.isState ? 'state' : 'input';
    const isForRestore = ofRestore.has(file.path) && !ofInject.has(file.path);
    const role = { kind, isForRestore, isProgram: programs.includes(file.path) };
    return [
      {
        key: file.key,
        copy,
        link,
        ...role,
        mode,
        size: bytes.length,
        modifiedAt,
        stamp,
        digest: survey.digestOf(file),
      },
    ];
  });
  if (files.length > 0) [folder, dirname(folder)].forEach(syncFolder);
  const faultCheck = target.fault_check?.run ?? null;
  const { scriptsHash: hash, fileDigests: digests } = scriptsReader(root, survey)(target);
  return { hash, digests, rootDir: root.dir, folder: resolve(folder), faultCheck, files };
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

const writtenMark = ({ copy }: PinnedFile): string => `${copy}.written`;

/** To be called as an action starts, and its result as the action ends. It marks the data that changed in between. */
export function watchWrites({ files }: PinnedScripts, root: Root): () => void {
  const intact = files.filter((file) => file.kind === 'input' && compare(file, root) === 'same');
  return () => {
    for (const file of intact) if (compare(file, root) !== 'same') writeFileSync(writtenMark(file), '');
  };
}

/** The files that a result rests on. One that an action wrote to and left changed is the run's output, such as a history. */
export function digestsOfRun({ files, digests }: PinnedScripts, root: Root): string[] | undefined {
  const outputs = files.filter((file) => existsSync(writtenMark(file)) && compare(file, root) !== 'same');
  return digests?.filter((digest) => !outputs.some((file) => file.digest === digest));
}

/** For a run that needs no more restoring. Its mirrors stay, since a daemon may be working in one. */
export function discardCopies({ files }: PinnedScripts): void {
  for (const file of files) [file.copy, writtenMark(file)].forEach((path) => discardFile(path));
}
