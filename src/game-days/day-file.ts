// This module keeps the latest game day in a private file. Only workers write it, and only one day is open at a time.
// It is what a run of the day is checked against, and what commands read when no engine is up.
import { join } from 'node:path';
import { readOwnJson, replaceFile } from '../platform/files.js';
import { localFolder, type Root } from '../platform/root.js';
import type { DayProgress } from './day.js';

/** A day that is open during an upgrade keeps this file, so its shape may only grow. Times are epoch milliseconds. */
export interface DayFile extends DayProgress {
  /** Temporal's id for this execution of the workflow. A reset makes a new one. */
  execution: string;
  opened_at: number;
  /** If the day has not moved on by then, it starts no further run. */
  until: number;
  requested_by: string;
  /** The digests of each target's scripts when the day was announced. */
  shown_files?: Record<string, string[]>;
  approval: { by: string; reason: string | null } | null;
}

const DAY = 'game-day.json';
const CANCELLED = 'game-day-cancelled.json';

export const readDay = (root: Root): DayFile | undefined => readOwnJson<DayFile>(join(root.local, DAY));

export function writeDay(root: Root, day: DayFile): void {
  replaceFile(join(localFolder(root), DAY), JSON.stringify(day));
}

/** The day that may still start a run, from files alone. */
export function dayUnderWay(root: Root): DayFile | undefined {
  const day = readDay(root);
  return day && day.phase !== 'done' && Date.now() <= day.until ? day : undefined;
}

/** The day that is under way or has ended. One that no worker came back to is of no use to a command. */
export function latestDay(root: Root): DayFile | null {
  const day = readDay(root);
  return day?.phase === 'done' ? day : (dayUnderWay(root) ?? null);
}

/** A command tells the root as well as Temporal, which a fault may have cut off. */
export function noteCancelled(root: Root, id: string): void {
  if (readDay(root)?.id === id) replaceFile(join(root.local, CANCELLED), JSON.stringify(id));
}

export const wasCancelled = (root: Root, id: string): boolean =>
  readOwnJson<string>(join(root.local, CANCELLED)) === id;
