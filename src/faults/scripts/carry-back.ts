// This module repeats on the real folders what an action did to the names in a mirror: what it made, replaced, moved or
// removed. Without it, `rm marker` would only remove a link, and the fault would stay.

import { cpSync, existsSync, linkSync, lstatSync, mkdirSync, readlinkSync, renameSync, symlinkSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { discardFile } from '../../platform/files.js';
import type { Root } from '../../platform/root.js';
import { isInside } from './file-kinds.js';
import { inMirror, markOf, type Mirror } from './mirror.js';
import { namesIn } from './survey.js';

const AS_IT_IS = { recursive: true, preserveTimestamps: true, verbatimSymlinks: true };

function succeeds(step: () => void): boolean {
  try {
    step();
    return true;
  } catch {
    return false;
  }
}

function move(from: string, to: string): void {
  if (succeeds(() => renameSync(from, to))) return;
  cpSync(from, to, AS_IT_IS);
  discardFile(from);
}

const isUntouched = (mirror: Mirror, real: string): boolean => {
  const entry = mirror.entries.get(real);
  return entry !== undefined && markOf(inMirror(mirror, real), entry.isCopy) === entry.mark;
};

/** Puts at `scratch` what the action left at `path` in the mirror. */
function stage(mirror: Mirror, path: string, scratch: string): void {
  let source = path;
  if (lstatSync(path).isSymbolicLink()) {
    const [target, tree] = [readlinkSync(path), inMirror(mirror, '.')];
    const isMovedLink = mirror.entries.has(target) && !isUntouched(mirror, target);
    if (!isMovedLink)
      return symlinkSync(isAbsolute(target) && isInside(tree, target) ? target.slice(tree.length) : target, scratch);
    source = target;
  }
  // A daemon that the action started keeps its log or socket, where a link or a move is possible.
  const stats = lstatSync(source);
  if (stats.isDirectory()) move(source, scratch);
  else if (succeeds(() => linkSync(source, scratch))) return;
  else if (stats.isSocket() || stats.isFIFO()) symlinkSync(source, scratch);
  else cpSync(source, scratch, AS_IT_IS);
}

/** What is removed is kept with the mirror, since a link that looks removed may have been moved out of sight. */
function setAside({ base }: Mirror, real: string): void {
  const kept = join(base, 'removed', real);
  mkdirSync(dirname(kept), { recursive: true });
  if (!succeeds(() => move(real, kept)) && !lstatSync(real).isDirectory()) discardFile(real);
}

function publish(mirror: Mirror, scratch: string, real: string): void {
  if (!succeeds(() => renameSync(scratch, real))) {
    setAside(mirror, real);
    renameSync(scratch, real);
  }
  // A rename between two links to one file leaves both.
  discardFile(scratch);
}

/** A daemon that goes on working in the mirror should see the real file, even once that has been replaced. */
function pointAtReal(mirror: Mirror, real: string): void {
  const path = inMirror(mirror, real);
  if (lstatSync(real).isSymbolicLink()) return;
  discardFile(path);
  symlinkSync(real, path);
}

function differences(mirror: Mirror, root: Root): { written: string[]; removed: string[] } {
  // A root that is gone is not made again. A mirror that somebody deleted says nothing of what the action removed.
  const folders = mirror.folders.filter(
    (folder) => existsSync(inMirror(mirror, folder)) && (existsSync(root.dir) || existsSync(folder)),
  );
  return {
    written: folders
      .flatMap((folder) => namesIn(inMirror(mirror, folder)).map((name) => join(folder, name)))
      .filter((real) => !mirror.folders.includes(real) && !isUntouched(mirror, real)),
    removed: [...mirror.entries.keys()].filter(
      (real) => folders.includes(dirname(real)) && markOf(inMirror(mirror, real), false) === undefined,
    ),
  };
}

/**
 * Returns the real paths that it changed, and never throws. Writes come first, and nothing is removed unless all of them
 * worked, so half a move loses no file.
 */
export function carryBack(mirror: Mirror, root: Root): string[] {
  const changed: string[] = [];
  const scratchOf = (real: string): string => join(dirname(real), `.${basename(real)}.${basename(mirror.base)}.tmp`);
  succeeds(() => {
    const { written, removed } = differences(mirror, root);
    // All are staged before any is published, since two files may have changed places.
    const staged = written.filter((real) =>
      succeeds(() => {
        mkdirSync(dirname(real), { recursive: true });
        stage(mirror, inMirror(mirror, real), scratchOf(real));
      }),
    );
    const published = staged.filter((real) => succeeds(() => publish(mirror, scratchOf(real), real)));
    changed.push(...published);
    if (published.length === written.length)
      changed.push(...removed.filter((real) => succeeds(() => setAside(mirror, real))));
    const hardLinked = [...mirror.entries]
      .filter(
        ([real, { isCopy }]) => !isCopy && isUntouched(mirror, real) && lstatSync(inMirror(mirror, real)).isFile(),
      )
      .map(([real]) => real);
    for (const real of [...published, ...hardLinked]) succeeds(() => pointAtReal(mirror, real));
  });
  return changed;
}
