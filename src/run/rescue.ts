// This module ends a run that nobody is looking after. Whoever meets one calls it: a worker, `abort`, `recover`, or a
// command that is attached to the run.

import { isKillSwitchEngaged } from '../adapters/root/kill-switch.js';
import type { Root } from '../adapters/root/root.js';
import { viewpointOn } from '../adapters/run/current.js';
import { openRuns } from '../adapters/run/store.js';
import { EXIT, safeMessage, SmithError } from '../domain/errors.js';
import { isDriverDead, isPresent, isStranded, isUndone, leaseAgeMs, outcomeOf } from '../domain/journal/questions.js';
import { NOT_RESTORED } from '../domain/summary.js';
import type { Restoration, Stop } from '../domain/timeline.js';
import { isWatchedBy010 } from '../release-0.1/files.js';
import { conclude } from './conclude.js';
import { openRun } from './open.js';
import { mayActOn, restore } from './restore.js';
import type { Run } from './run.js';

export type Say = (line: string) => void;

export interface Recovery {
  run_id: string;
  target: string;
  restore_confirmed: boolean;
  /** Why not. */
  detail: string | null;
  /** The record's path from the root. */
  record: string | null;
  /** A person said so, and Smith checked nothing. */
  mended?: true;
}

/** A live worker renews the lease every second. */
export const SILENT_LEASE_MS = 3000;

export const hasLostDriver = ({ state, view }: Run): boolean =>
  isDriverDead(state, view) || leaseAgeMs(state, view.now) > SILENT_LEASE_MS;

export function recoveryOf(
  { id, target, state }: Run,
  restoration: Restoration | undefined = state.restoration,
): Recovery {
  const outcome = outcomeOf(state);
  return {
    run_id: id,
    target: target.id,
    restore_confirmed: restoration?.confirmed ?? true,
    detail: restoration?.detail ?? null,
    record: outcome?.outcome === 'recorded' ? outcome.record_path : null,
  };
}

/** What became of the fault matters more than why its record is missing, so it comes first. */
function unrecorded(run: Run, error: unknown): SmithError {
  const { target, restore_confirmed, detail } = recoveryOf(run);
  const fault = restore_confirmed ? 'restored, and its recovery confirmed' : `${NOT_RESTORED}: ${detail}`;
  return new SmithError(
    `${target} is ${fault}. Its run is not recorded yet; run "smith recover" once the root can be written. ${safeMessage(error)}`,
    restore_confirmed ? undefined : EXIT.unrecovered,
  );
}

/** Restores at once. The record is left to the workflow if that has come back meanwhile. */
export async function rescue(root: Root, run: Run, say: Say): Promise<Recovery> {
  if (!isUndone(run.state)) say(`Restoring ${run.target.id} with ${run.target.restore.name}, and confirming recovery…`);
  await restore(run, { reason: isKillSwitchEngaged(root) ? 'kill_switch' : 'interrupted' }, 'recover');
  if (hasLostDriver(run))
    await conclude(run, 'recover').catch((error: unknown) => Promise.reject(unrecorded(run, error)));
  return recoveryOf(run);
}

/** Those that this host may restore. */
export const armedRuns = (root: Root): Run[] =>
  openRuns(root)
    .filter(({ id, state }) => state.armed && !state.closed && !isWatchedBy010(root, id))
    .flatMap(({ id }) => openRun(root, id) ?? [])
    .filter(mayActOn);

export async function rescueStranded(root: Root, say: Say): Promise<Recovery[]> {
  // A look that writes nothing comes first, since this is asked often.
  if (!openRuns(root).some(({ state }) => isStranded(state, viewpointOn(state)))) return [];
  const recoveries = [];
  for (const run of armedRuns(root)) if (isStranded(run.state, run.view)) recoveries.push(await rescue(root, run, say));
  return recoveries;
}

/** Tells a run's journal to stop, for when the fault may have cut the way to Temporal. */
export async function stopRun(root: Root, runId: string, stop: Stop): Promise<void> {
  const run = isWatchedBy010(root, runId) ? undefined : openRun(root, runId);
  if (run && !run.state.closed) await run.stop(stop, 'workflow');
}

/** Stops every armed run of the installation on this host, and restores those that nobody else takes up. */
export async function abortRuns(root: Root, say: Say): Promise<Recovery[]> {
  const recoveries = [];
  for (const run of armedRuns(root)) {
    await run.stop({ reason: 'kill_switch' }, 'workflow');
    const isTakenUp = (): boolean =>
      isPresent(run.state, run.state.restorer, run.view) || run.state.closed !== undefined;
    const isAbandoned = (): boolean => hasLostDriver(run) && !isPresent(run.state, run.state.failsafe, run.view);
    await run.waitFor((state) => isTakenUp() || isAbandoned() || isUndone(state), 2 * SILENT_LEASE_MS);
    if (!isTakenUp() && (isAbandoned() || !isUndone(run.state))) recoveries.push(await rescue(root, run, say));
  }
  return recoveries;
}
