import { waitFor } from '../adapters/system/wait.js';
import type { Read } from '../domain/verdict/spans.js';

const TICK_MS = 100;
/** After a longer stall, a timeout says more about this process than about the source. */
const STALL_MS = 1000;
/** So that a signal which comes just inside its SLA is read inside it. */
const EARLY_READ_MS = 100;

/** Undefined if this process was frozen meanwhile, which would turn a healthy check into a timed-out one. */
async function timedRead<T>(read: () => Promise<T>): Promise<Read<T> | undefined> {
  const startedAt = Date.now();
  let tickedAt = startedAt;
  let longestStallMs = 0;
  const tick = (): void => {
    longestStallMs = Math.max(longestStallMs, Date.now() - tickedAt);
    tickedAt = Date.now();
  };
  const timer = setInterval(tick, TICK_MS);
  const value = await read().finally(() => clearInterval(timer));
  tick();
  return longestStallMs > STALL_MS ? undefined : { value, startedAt, endedAt: tickedAt };
}

export interface Poll<T> {
  read: () => Promise<T>;
  everySeconds: number;
  /** Moments to read at, whatever the rhythm. Asked again before each wait. */
  alsoAt?: () => number[];
  /** Returns true to end the poll. */
  onRead: (read: Read<T>) => boolean;
  isOver: () => boolean;
}

export const aroundDeadline = (deadline: number): number[] => [deadline - EARLY_READ_MS, deadline];

/** Reads one source at a steady rate, one read at a time. */
export async function poll<T>({ read, everySeconds, alsoAt = () => [], onRead, isOver }: Poll<T>): Promise<void> {
  while (!isOver()) {
    const startedAt = Date.now();
    const result = await timedRead(read);
    if (!result) continue;
    if (onRead(result)) return;
    const isDue = (): boolean => alsoAt().some((moment) => moment > startedAt && moment <= Date.now());
    await waitFor(() => isOver() || isDue(), startedAt + everySeconds * 1000 - Date.now());
  }
}
