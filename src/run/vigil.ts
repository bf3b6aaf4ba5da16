import { loadBlackouts } from '../adapters/config/blackouts.js';
import { isKillSwitchEngaged } from '../adapters/root/kill-switch.js';
import { waitFor } from '../adapters/system/wait.js';
import { blackoutDuring } from '../domain/calendar.js';
import type { Stop } from '../domain/timeline.js';
import type { Run } from './run.js';

const LEASE_EVERY_MS = 1000;

/** Whether Temporal answers, and says that the execution which this worker drives is running. */
export type IsDriven = () => Promise<boolean>;

/** A reason to stop that somebody put in a file. */
export function outsideStop({ folder: { root }, target }: Run): Stop | undefined {
  if (isKillSwitchEngaged(root)) return { reason: 'kill_switch' };
  const { windows, problems } = loadBlackouts(root);
  if (problems.length > 0)
    return {
      reason: 'blackout',
      detail: 'blackout.yaml became malformed, so it may hold a veto. Run "smith validate".',
    };
  const now = Date.now();
  const blackout = blackoutDuring(windows, target, now, now);
  return blackout && { reason: 'blackout', detail: `The blackout "${blackout.name}" stopped the run.` };
}

/** Renews the lease only while Temporal answers, so that a worker which is cut off leaves the run to the failsafe. */
export async function keepLease(run: Run, isDriven: IsDriven, isOver: () => boolean): Promise<void> {
  while (!isOver()) {
    const startedAt = Date.now();
    if (await isDriven()) run.folder.renewLease();
    await waitFor(isOver, startedAt + LEASE_EVERY_MS - Date.now(), 100);
  }
}

/** Looks after a run until its watchdog takes over. */
export async function attend(run: Run, isDriven: IsDriven, isCancelled: () => boolean): Promise<Stop | null> {
  let stop: Stop | undefined;
  const isOver = (): boolean => stop !== undefined || isCancelled() || run.folder.has('watching');
  void keepLease(run, isDriven, isOver);
  await waitFor(() => (stop = run.folder.read('stop') ?? outsideStop(run)) ?? isOver(), Infinity, 200);
  return stop ?? null;
}
