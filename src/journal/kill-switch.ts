// This module reads and writes KILL_SWITCH, the file whose presence stops every run.

import { lstatSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { readHead } from '../platform/files.js';
import type { Root } from '../platform/root.js';
import { errorCode } from '../shared/errors.js';
import { iso, oneLine } from '../shared/text.js';

export interface KillSwitch {
  engaged: boolean;
  reason: string | null;
  by: string | null;
  /** The time that the file gives. */
  since?: string;
}

/** Anything of that name counts, and so does being unable to look. */
export function isKillSwitchEngaged(root: Root): boolean {
  try {
    return lstatSync(root.killSwitch, { throwIfNoEntry: false }) !== undefined;
  } catch {
    return true;
  }
}

export function readKillSwitch(root: Root): KillSwitch {
  if (!isKillSwitchEngaged(root)) return { engaged: false, reason: null, by: null };
  const text = readHead(root.killSwitch, 4096);
  const field = (name: string): string | undefined => new RegExp(`^${name}:(.*)$`, 'm').exec(text)?.[1];
  return {
    engaged: true,
    reason: oneLine(field('reason') ?? text, 500) || null,
    by: oneLine(field('by') ?? '', 100) || null,
    since: oneLine(field('time') ?? '', 40) || undefined,
  };
}

/** Tells one engagement from the next. */
export function killSwitchStamp(root: Root): string | undefined {
  const stats = lstatSync(root.killSwitch, { throwIfNoEntry: false });
  return stats && `${stats.ino}-${stats.birthtimeMs || stats.mtimeMs}`;
}

/**
 * Returns false if it was engaged already; the first reason stays. The file's presence is what counts, so it is
 * created in place: on a full disk, an empty one still stops everything.
 */
export function engageKillSwitch(root: Root, by: string, reason: string): boolean {
  const text = `time: ${iso(Date.now())}\nby: ${oneLine(by, 100)}\nreason: ${oneLine(reason, 500)}\n`;
  try {
    mkdirSync(root.home, { recursive: true });
    writeFileSync(root.killSwitch, text, { flag: 'wx' });
  } catch (error) {
    if (errorCode(error) === 'EEXIST') return false;
    if (!lstatSync(root.killSwitch, { throwIfNoEntry: false })) throw error;
  }
  return true;
}

export function liftKillSwitch(root: Root): void {
  rmSync(root.killSwitch, { force: true, recursive: true });
}
