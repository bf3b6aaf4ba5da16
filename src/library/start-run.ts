// This module hands a run to Temporal, and can take it back at any moment after.

import { type Connected, explain, startRun } from '../client.js';
import type { Root } from '../platform/root.js';
import type { Outcome, Preflight, RunRequest, RunStatus } from '../run/run-request.js';
import type { Following, Watcher } from './follow.js';

export const CANCEL_MS = 3000;

export interface StartedRun {
  id: string;
  /** What it takes to follow the run, once Temporal has it. */
  accepted: Promise<Omit<Following, keyof Watcher>>;
  /** Aborts this run alone. It never throws. */
  cancel(this: void): Promise<void>;
}

export interface Ended {
  outcome: Outcome;
  preflight?: Preflight | null;
  isCommented?: boolean;
}

export const endedWith = (outcome: Outcome, last: RunStatus | undefined): Ended => ({
  outcome,
  preflight: last?.preflight,
  isCommented: last?.ticket_commented,
});

export function start(root: Root | undefined, connected: Connected, id: string, request: RunRequest): StartedRun {
  const accepted = startRun(connected, request, id).then(
    (handle) => ({ root, connected, handle }),
    (error: unknown) => Promise.reject(explain(error)),
  );
  // It loads while the worker checks the gates, and before an upgrade could take its file away.
  const rescue = accepted.then(() => import('../run/rescue.js')).catch(() => undefined);
  /** The root is told as well as Temporal, which the fault may have cut off. */
  const cancel = async ({ handle }: Awaited<typeof accepted>): Promise<void> => {
    await Promise.allSettled([
      root && rescue.then((loaded) => loaded?.stopRun(root, id, { reason: 'cancelled' })),
      connected.client.withDeadline(Date.now() + CANCEL_MS, () => handle.cancel()),
    ]);
  };
  return { id, accepted, cancel: () => accepted.then(cancel, () => undefined) };
}
