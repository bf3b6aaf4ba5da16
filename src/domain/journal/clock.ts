// This module defines a run's time: the wall clock up to the inject, and the monotonic clock from there on. So setting
// the wall clock under a fault moves no SLA and no deadline.

import type { JournalState } from './state.js';

export interface Clock {
  /** Monotonic times of one boot can be compared, whichever process took them. */
  boot: string;
  wallMs(): number;
  monotonicMs(): number;
  sleep(ms: number): Promise<void>;
}

/** In epoch milliseconds. On another host, or after a restart, only the wall clock is left. */
export function runTime({ inject }: JournalState, clock: Clock): number {
  const anchor = inject?.clock;
  if (anchor?.boot !== clock.boot) return clock.wallMs();
  return anchor.wallMs + Math.floor(clock.monotonicMs() - anchor.monotonicMs);
}
