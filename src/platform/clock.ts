// This module is the host's two clocks, and a bounded wait for a condition. The monotonic clock is the same for every
// process of one boot.

import { hostname, uptime } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Clock } from '../journal/state.js';
import { sha256 } from './digest.js';
import { readHead } from './files.js';

/** Without an id from the kernel, the minute in which the host started names the boot. */
const boot =
  readHead('/proc/sys/kernel/random/boot_id', 64) || `${hostname()} ${Math.round((Date.now() / 1000 - uptime()) / 60)}`;

export const systemClock: Clock = {
  boot: sha256(boot).slice(0, 12),
  wallMs: () => Date.now(),
  monotonicMs: () => Number(process.hrtime.bigint()) / 1e6,
  sleep: (ms) => sleep(ms),
};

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
