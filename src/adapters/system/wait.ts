// This module waits for a condition, up to a time limit.
import { setTimeout as sleep } from 'node:timers/promises';

/** Polls until `condition` gives a truthy value, which it returns. After `timeoutMs` it returns undefined. */
export async function waitFor<T>(
  condition: () => T | false | null | undefined,
  timeoutMs: number,
  everyMs = 25,
): Promise<T | undefined> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const value = condition();
    const leftMs = deadline - performance.now();
    if (value || leftMs <= 0) return value || undefined;
    await sleep(Math.min(everyMs, leftMs));
  }
}
