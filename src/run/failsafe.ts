import { setTimeout as sleep } from 'node:timers/promises';
import { isKillSwitchEngaged } from '../adapters/root/kill-switch.js';
import { readInflight } from '../adapters/run/inflight.js';
import { identify } from '../adapters/system/processes.js';
import type { Restorer, Stop } from '../domain/timeline.js';
import { conclude } from './conclude.js';
import { restore } from './restore.js';
import type { Run } from './run.js';

const TICK_MS = 100;
/** A live worker gets this long to answer the kill switch itself. */
const KILL_GRACE_MS = 1000;
const RETRY_MS = 1000;
/** After this, a record that still cannot be written is left to the next worker or `smith recover`. */
const RECORD_PATIENCE_MS = 86_400_000;

export const isLeaseExpired = ({ folder, target }: Run): boolean =>
  folder.leaseAgeMs() >= target.failsafe_seconds * 1000;

/** A workflow that is stuck can leave a worker renewing the lease for ever. */
function isOverdue({ folder, target }: Run): boolean {
  const injectAt = folder.read('injection')?.at ?? Infinity;
  return Date.now() > injectAt + (target.max_duration_seconds + target.failsafe_seconds) * 1000;
}

/** Restores at once. The record is left to the workflow if it has come back meanwhile. */
export async function rescue(run: Run, by: Restorer, isAbandoned = (): boolean => isLeaseExpired(run)): Promise<void> {
  const stop: Stop = { reason: isKillSwitchEngaged(run.folder.root) ? 'kill_switch' : 'interrupted' };
  await restore(run, stop, by);
  if (isAbandoned()) await conclude(run, by);
}

/** Watches one run until it has its outcome, and ends it if nobody else does. It needs no Temporal. */
export async function standBy(run: Run, isLeaving: () => boolean): Promise<void> {
  const { folder, target } = run;
  const self = identify(process.pid);
  const signIn = (): void => folder.write('failsafe', { process: self, at: Date.now() });
  const presence = setInterval(signIn, 1000);
  signIn();

  const giveUpAt = Date.now() + target.max_duration_seconds * 1000 + RECORD_PATIENCE_MS;
  let switchedAt = Infinity;
  while (!folder.has('outcome') && Date.now() < giveUpAt) {
    try {
      if (!folder.has('injection') && readInflight(folder.root)?.run_id !== folder.id && !folder.has('stop')) break;
      switchedAt = isKillSwitchEngaged(folder.root) ? Math.min(switchedAt, Date.now()) : Infinity;
      const isDue = isLeaseExpired(run) || isOverdue(run) || Date.now() - switchedAt >= KILL_GRACE_MS;
      if (isDue || isLeaving()) await rescue(run, 'failsafe');
    } catch {
      await sleep(RETRY_MS);
    }
    if (isLeaving() && folder.has('undoing')) break;
    await sleep(TICK_MS);
  }
  clearInterval(presence);
}
