// This module reads a source at a steady rate, and times each read on the run's clock.

import type { Read } from '../journal/entries.js';
import type { Run } from '../run/open-run.js';

const TICK_MS = 50;
/** After a longer stall, a timeout says more about this process than about the source. */
const STALL_MS = 1000;

/** Undefined if it became unwanted, or this process froze meanwhile, which turns a healthy check into a timed-out one. */
export async function timedRead<T>(
  run: Run,
  read: () => Promise<T>,
  shouldStop = (): boolean => false,
): Promise<Read<T> | undefined> {
  const { clock } = run.outside;
  const startedAt = run.now();
  let tickedAt = clock.monotonicMs();
  let hasStalled = false;
  const answer = read().then((value) => ({ value, startedAt, endedAt: run.now() }));
  for (;;) {
    const result = await Promise.race([answer, run.sleep(TICK_MS)]);
    hasStalled ||= clock.monotonicMs() - tickedAt > STALL_MS;
    tickedAt = clock.monotonicMs();
    if (result) return hasStalled ? undefined : result;
    if (shouldStop()) return undefined;
  }
}

export interface Pace {
  /** Asked again after each read, and while waiting. */
  everySeconds: () => number;
  /** Moments to read at, whatever the rhythm. */
  alsoAt?: () => number[];
  isOver: () => boolean;
}

/** Waits until the read after the one at `lastAt` is due. */
export async function awaitTurn(
  run: Run,
  lastAt: number,
  { everySeconds, alsoAt = () => [], isOver }: Pace,
): Promise<void> {
  // Never for longer than the interval, in case the wall clock is set back before the inject.
  const latest = run.outside.clock.monotonicMs() + everySeconds() * 1000;
  while (!isOver()) {
    const dueAt = Math.min(lastAt + everySeconds() * 1000, ...alsoAt().filter((moment) => moment > lastAt));
    const leftMs = Math.min(dueAt - run.now(), latest - run.outside.clock.monotonicMs());
    if (leftMs <= 0) return;
    await run.sleep(Math.min(leftMs, TICK_MS));
  }
}

export interface Poll<T> extends Pace {
  read: () => Promise<T>;
  /** Gives true to end the poll. */
  onRead: (read: Read<T>) => Promise<boolean>;
  /** The read that is under way when the poll is over is waited for. */
  finishesRead?: boolean;
}

/** Reads one source, one read at a time. */
export async function poll<T>(run: Run, { read, onRead, finishesRead, ...pace }: Poll<T>): Promise<void> {
  while (!pace.isOver()) {
    const result = await timedRead(run, read, () => !finishesRead && pace.isOver());
    if (!result) continue;
    if (await onRead(result)) return;
    await awaitTurn(run, result.startedAt, pace);
  }
}
