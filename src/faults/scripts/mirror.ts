// This module builds a mirror: a scratch tree with the host's own paths, in which pinned copies stand in for some files
// and every other name is a link to the real thing. So a script finds both its old library and the live fault by the
// same relative paths as ever.

import { chmodSync, copyFileSync, linkSync, lstatSync, mkdirSync, mkdtempSync, symlinkSync, utimesSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Root } from '../../platform/root.js';
import type { PinnedFile } from './copies.js';
import { isInside, isPassing, smithsOwn } from './file-kinds.js';
import { namesIn } from './survey.js';

/** A folder above the root, such as /tmp, is not worth delaying a restore for if it holds more names than this. */
const MAX_NAMES_ABOVE = 2000;

export interface Mirror {
  /** The private folder that holds it. */
  base: string;
  /** The real folders that it stands in for. */
  folders: string[];
  /** What was put in those folders, by real path. */
  entries: Map<string, { isCopy: boolean; mark: string | undefined }>;
}

export const inMirror = ({ base }: Mirror, path: string): string => join(base, 'tree', path);

/** A write through a link reaches the real file by itself, so only a link's replacement changes its mark. */
export function markOf(path: string, isCopy: boolean): string | undefined {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats) return undefined;
  const { ino, size, mtimeMs, mode } = stats;
  return (isCopy || stats.isSymbolicLink() ? [ino, size, mtimeMs, mode] : [ino]).join();
}

const withParents = (folder: string): string[] =>
  dirname(folder) === folder ? [folder] : [...withParents(dirname(folder)), folder];

function placeCopy({ copy, mode, modifiedAt }: PinnedFile, path: string): void {
  const seconds = Math.floor(modifiedAt / 1000);
  copyFileSync(copy, path);
  chmodSync(path, mode);
  utimesSync(path, seconds, seconds);
}

/** A hard link can be moved anywhere, as the file itself could. It cannot cross from one disk to another. */
function linkFile(real: string, path: string): void {
  try {
    if (lstatSync(real).isFile()) return linkSync(real, path);
  } catch {
    return symlinkSync(real, path);
  }
  symlinkSync(real, path);
}

export function buildMirror(parent: string, root: Root, copies: PinnedFile[]): Mirror {
  const copyAt = new Map(copies.map((file) => [resolve(root.dir, file.key), file]));
  const holders = new Set([root.home, ...[...copyAt.keys()].map(dirname)]);
  const all = new Set([...holders].flatMap(withParents));
  const mirror: Mirror = { base: mkdtempSync(join(parent, 'smith-mirror-')), folders: [...all], entries: new Map() };
  const own = smithsOwn(root);

  for (const folder of all) {
    mkdirSync(inMirror(mirror, folder), { recursive: true });
    const [names, isAbove] = [namesIn(folder), ![root.dir, ...holders].some((top) => isInside(top, folder))];
    if (isAbove && names.length > MAX_NAMES_ABOVE) continue;
    for (const real of names.map((name) => join(folder, name))) {
      if (all.has(real) || copyAt.has(real)) continue;
      const path = inMirror(mirror, real);
      if (!isAbove && !isPassing(real) && !own.includes(real)) linkFile(real, path);
      else symlinkSync(real, path);
      mirror.entries.set(real, { isCopy: false, mark: markOf(path, false) });
    }
  }
  for (const [real, file] of copyAt) {
    // A script that is a link looks for its libraries beside its target.
    if (file.link && copyAt.has(resolve(dirname(real), file.link))) symlinkSync(file.link, inMirror(mirror, real));
    else placeCopy(file, inMirror(mirror, real));
    mirror.entries.set(real, { isCopy: true, mark: markOf(inMirror(mirror, real), true) });
  }
  return mirror;
}
