// This module moves a game day's file from one phase to the next, for the execution of the workflow that opened it.
import { ApplicationFailure } from '@temporalio/client';
import { type DayFile, readDay, writeDay } from '../../adapters/game-day/day-file.js';
import type { Root } from '../../adapters/root/root.js';
import { currentExecution } from '../context.js';

/** Nobody expects a fault from a day that has sat this much longer than its last step could take. */
export const PATIENCE_MS = 15 * 60_000;

/** Undefined for a day that never opened or is over, and for a reset, which may not go on with what another began. */
export function ownDay(root: Root, id: string): DayFile | undefined {
  const day = readDay(root);
  return day?.id === id && day.execution === currentExecution() && day.phase !== 'done' ? day : undefined;
}

export function drivenDay(root: Root, id: string): DayFile {
  const day = ownDay(root, id);
  if (!day) throw ApplicationFailure.nonRetryable('The game day is over.');
  return day;
}

/** `longestMs` is how long the step that now begins may take. */
export function advance(root: Root, day: DayFile, changes: Partial<DayFile>, longestMs = 0): void {
  const since = Date.now();
  writeDay(root, { ...day, ...changes, since, until: since + longestMs + PATIENCE_MS });
}
