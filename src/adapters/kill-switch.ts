import { lstatSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { errorCode } from '../domain/errors.js';
import { iso, oneLine } from '../domain/text.js';
import type { Root } from './root.js';

export interface KillSwitch {
  engaged: boolean;
  reason: string | null;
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
  if (!isKillSwitchEngaged(root)) return { engaged: false, reason: null };
  try {
    const text = readFileSync(root.killSwitch, 'utf8');
    return { engaged: true, reason: oneLine(/^reason:(.*)$/m.exec(text)?.[1] ?? text, 500) || null };
  } catch {
    return { engaged: true, reason: null };
  }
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
