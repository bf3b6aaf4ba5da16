// This module decides where an action runs: in place while its files are as they were before the inject, and from their
// pinned copy once they are not. A checkout, a clean or a rename in mid-run must not take the restore away.

import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { discardFile } from '../../platform/files.js';
import type { Root } from '../../platform/root.js';
import type { Action } from '../../shared/target.js';
import { carryBack } from './carry-back.js';
import { compare, isSwitchedOff, type PinnedFile, type PinnedScripts } from './copies.js';
import { isPassing, SEPARATORS } from './file-kinds.js';
import { buildMirror, inMirror, type Mirror } from './mirror.js';

export { changedFiles, digestsOfRun, discardCopies, pinScripts, type PinnedScripts, watchWrites } from './copies.js';
export { filesFlaws, filesProblem } from './declared.js';
export { type Scripts, scriptsReader } from './scripts-hash.js';

export interface PlacedAction {
  run: string[];
  cwd: string;
  fromCopy: boolean;
  /** To be called once the action has ended. True if some of what it did to files takes effect only now. */
  finish(): boolean;
}

/** Replaces an absolute path, and the start of any path below it, wherever it is a word of an argument. */
function repath(run: string[], from: string, to: string): string[] {
  const literal = from.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const word = new RegExp(`(?<=^|[${SEPARATORS}])${literal}(?=$|[/${SEPARATORS}])`, 'g');
  return run.map((argument) => argument.replace(word, () => to));
}

/** A stale copy of the fault's own state would hide the fault, so that stays live. */
function besidesTheFault({ files }: PinnedScripts, root: Root, changedByInject: string[] | undefined): PinnedFile[] {
  if (changedByInject) return files.filter(({ key }) => !changedByInject.includes(key));
  return files.filter((file) => file.kind !== 'code' || compare(file, root) === 'same' || !isSwitchedOff(file, root));
}

/** Whether somebody has edited a script or its input, and so may have mended it. */
export const isEdited = (pinned: PinnedScripts, root: Root, changedByInject: string[] | undefined): boolean =>
  besidesTheFault(pinned, root, changedByInject).some(
    (file) => file.kind !== 'state' && compare(file, root) === 'changed',
  );

/** The files whose originals will not do. */
function outdatedFiles(
  files: PinnedFile[],
  root: Root,
  changedByInject: string[] | undefined,
  isCheck: boolean,
): PinnedFile[] {
  const differing = files.map((file) => ({ file, state: compare(file, root) })).filter(({ state }) => state !== 'same');
  const hasCodeChanged = differing.some(({ file }) => file.kind === 'code');
  const isOutdated = ({ file, state }: (typeof differing)[number]): boolean => {
    if (file.kind === 'code') return true;
    if (state === 'changed') return changedByInject !== undefined && file.kind === 'input';
    // Whatever took the code or the whole folder away took this file too.
    if (hasCodeChanged || !existsSync(dirname(resolve(root.dir, file.key)))) return true;
    return changedByInject === undefined ? file.isForRestore : file.kind === 'input' || !isCheck;
  };
  return differing.filter(isOutdated).map(({ file }) => file);
}

/** The temporary folder is the second choice, for when the first is full or read-only. */
function mirrorOf({ folder }: PinnedScripts, root: Root, copies: PinnedFile[]): Mirror | undefined {
  for (const parent of [folder, tmpdir()]) {
    try {
      return buildMirror(parent, root, copies);
    } catch {
      continue;
    }
  }
  return undefined;
}

/**
 * Never throws: where no mirror can be built, the action is tried in place. `root` is where the root is now, and need not
 * exist. `changedByInject` is undefined if the inject's end was not seen. A check, like a probe, only looks.
 */
export function placeAction(
  action: Pick<Action, 'run'>,
  pinned: PinnedScripts,
  root: Root,
  changedByInject: string[] | undefined,
  isCheck = isDeepStrictEqual(action.run, pinned.faultCheck),
): PlacedAction {
  const run = root.dir === pinned.rootDir ? action.run : repath(action.run, pinned.rootDir, root.dir);
  const inPlace = { run, cwd: root.home, fromCopy: false, finish: (): boolean => false };
  const files = besidesTheFault(pinned, root, changedByInject);
  const outdated = outdatedFiles(files, root, changedByInject, isCheck);
  if (outdated.length === 0 && existsSync(root.home)) return inPlace;

  // Unchanged code is copied too, since Node and Python follow a link to the real folder and load libraries from there.
  const copies = files.filter((file) => file.kind === 'code' || outdated.includes(file));
  const mirror = mirrorOf(pinned, root, copies);
  if (!mirror) return inPlace;
  return {
    run: copies
      .map(({ key }) => resolve(root.dir, key))
      .reduce((words, path) => repath(words, path, inMirror(mirror, path)), run),
    cwd: inMirror(mirror, root.home),
    fromCopy: true,
    finish(): boolean {
      const changed = carryBack(mirror, root);
      // Any other action may have started a daemon that works in the mirror.
      if (isCheck) discardFile(mirror.base);
      return changed.some((path) => !isPassing(path));
    },
  };
}
