// This module ends a run that nobody is looking after, or whose recovery is not confirmed. Whoever meets one calls it:
// a worker, `abort`, `recover`, or a command that is attached to the run.

import { NOT_RESTORED } from '../claims/summary.js';
import type { Restoration, Stop } from '../claims/timeline.js';
import { isWatchedBy010 } from '../compat/release-0.1-files.js';
import { appendAudit } from '../evidence/audit-log.js';
import { listUnrecovered, type UnrecoveredRecord } from '../evidence/unrecovered.js';
import { runsInFlight, runWithoutJournal, tidyRuns, viewpointOn } from '../journal/current-run.js';
import { isKillSwitchEngaged } from '../journal/kill-switch.js';
import { clearInflight, privateFilesProblem } from '../journal/run-folders.js';
import {
  isDriverDead,
  isElsewhere,
  isPresent,
  isStranded,
  isUndone,
  leaseAgeMs,
  outcomeOf,
  SILENT_MS,
} from '../journal/state.js';
import { openRuns } from '../journal/store.js';
import type { Root } from '../platform/root.js';
import { mark, wrap } from '../platform/screen.js';
import { EXIT, type ExitCode, safeMessage, SmithError } from '../shared/errors.js';
import { oneLine } from '../shared/text.js';
import { linkTo } from '../zones/link.js';
import { conclude } from './conclude.js';
import type { Run } from './open-run.js';
import { openRun } from './real-host.js';
import { giveUpRestoring, mayActOn, restore, restoreInTurn } from './restore.js';

type Say = (line: string) => void;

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
const SILENT_LEASE_MS = 3000;

const hasLostDriver = ({ state, view }: Run): boolean =>
  isDriverDead(state, view) || leaseAgeMs(state, view.now) > SILENT_LEASE_MS;

interface Confirmed {
  confirmed: boolean;
  detail?: string | null;
}

function recoveryOf({ id, target, state }: Run, restoration: Confirmed | undefined = state.restoration): Recovery {
  const outcome = outcomeOf(state);
  return {
    run_id: id,
    target: target.id,
    restore_confirmed: restoration?.confirmed ?? true,
    detail: restoration?.detail ?? null,
    record: outcome?.outcome === 'recorded' ? outcome.record_path || null : null,
  };
}

function whatBecameOf({ target, restore_confirmed, detail, mended }: Recovery): string {
  if (mended) return `${target} counts as mended, on your word. Commit the audit log.`;
  return restore_confirmed
    ? `${target} is restored, and its recovery confirmed.`
    : `${target} is ${NOT_RESTORED}: ${detail}.`;
}

export function recoveryLine(recovery: Recovery): string {
  const commit = recovery.record ? ` Commit ${recovery.record} and the audit log.` : '';
  return `${mark(recovery.restore_confirmed)} ${wrap(whatBecameOf(recovery) + commit, 4)}`;
}

export const recoveryExitCode = (recoveries: Recovery[]): ExitCode =>
  recoveries.every(({ restore_confirmed }) => restore_confirmed) ? EXIT.ok : EXIT.unrecovered;

/** What became of the fault matters more than why its record is missing, so it comes first. */
const notRecorded = (recovery: Recovery, error: unknown): SmithError =>
  new SmithError(
    `${whatBecameOf(recovery)} Its run is not recorded yet; run "smith recover" once the root can be written. ${safeMessage(error)}`,
    recovery.restore_confirmed ? undefined : EXIT.unrecovered,
  );

/** Restores at once. The record is left to the workflow if that has come back meanwhile. */
export async function rescue(root: Root, run: Run, say: Say): Promise<Recovery> {
  const { id, zone, restore: action } = run.target;
  if (!isUndone(run.state))
    say(
      isElsewhere(run.state)
        ? `Waiting for the zone ${zone} to restore ${id}. That needs a worker there, and one at control…`
        : `Restoring ${id} with ${action.name}, and confirming recovery…`,
    );
  await restore(run, { reason: isKillSwitchEngaged(root) ? 'kill_switch' : 'interrupted' }, 'recover');
  if (hasLostDriver(run))
    await conclude(run, 'recover').catch((error: unknown) => Promise.reject(notRecorded(recoveryOf(run), error)));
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

/**
 * For a worker that is starting, and may not get a second look. After a container's restart nobody can see that the old
 * processes are gone, so a run counts as stranded too if nobody writes to its journal.
 */
export async function rescueUnattended(root: Root, say: Say): Promise<Recovery[]> {
  const recoveries = [];
  for (const run of armedRuns(root)) {
    const heard = (): string => [...run.state.heardAt.values()].join();
    const before = heard();
    const isSettled = await run.waitFor((state) => isStranded(state, run.view) || heard() !== before, SILENT_MS);
    if (!isSettled || isStranded(run.state, run.view)) recoveries.push(await rescue(root, run, say));
  }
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

const BY_HAND = 'restore it by hand, and then run "smith recover --mended --reason TEXT"';

const outOfReach = ({ run_id, target }: UnrecoveredRecord, run: Run | undefined): Recovery => ({
  run_id,
  target,
  restore_confirmed: false,
  detail: run
    ? `it was injected from another host. Run "smith recover" there, or here with that host's name in SMITH_HOST_ID; or ${BY_HAND}`
    : `this host has no journal of the run ${run_id}. Run "smith recover" where it ran; or ${BY_HAND}`,
  record: null,
});

/** The armed runs that have no outcome. It throws for one that is in good hands. */
async function abandonedRuns(root: Root): Promise<Run[]> {
  const problem = privateFilesProblem(root);
  if (problem) throw new SmithError(problem);
  const runs = runsInFlight(root).flatMap(({ id, state }) => (state.armed && openRun(root, id)) || []);
  for (const run of runs) {
    if (await run.waitFor((state) => hasLostDriver(run) || state.closed, SILENT_LEASE_MS + 200)) continue;
    throw new SmithError(`A live worker is driving the run ${run.id}. To end it now, run "smith abort".`, EXIT.refused);
  }
  return runs;
}

export async function restoreAgain(run: Run): Promise<Restoration> {
  const restoration = await restoreInTurn(run, 'recover', () => true);
  if (restoration) return restoration;
  throw new SmithError(`Another process is restoring ${run.target.id} now. Wait for it.`, EXIT.refused);
}

function restoreAgainIn(zone: string, root: Root, run: Run): Promise<Confirmed> {
  return linkTo(root, zone)('recover', run.id).catch((error: unknown) => {
    throw new SmithError(`${run.target.id} is ${NOT_RESTORED}. ${safeMessage(error)} Or ${BY_HAND}.`, EXIT.unrecovered);
  });
}

/** The run's record stands as it is. The audit log says what came of the new attempt. */
async function recoverAgain(root: Root, run: Run, by: string, say: Say): Promise<Recovery> {
  const { id: target, zone, restore } = run.target;
  say(`Restoring ${target} with ${restore.name} again, and confirming recovery…`);
  const restoration = await (zone && isElsewhere(run.state) ? restoreAgainIn(zone, root, run) : restoreAgain(run));
  const { confirmed } = restoration;
  if (!run.state.pinned.grant) await appendAudit(root, { event: 'recovery', target, run_id: run.id, confirmed, by });
  await run.note({ type: 'recovery', confirmed });
  return recoveryOf(run, restoration);
}

const isInReach = (run: Run): boolean => mayActOn(run) || isElsewhere(run.state);

export async function recover(root: Root, by: string, say: Say): Promise<Recovery[]> {
  const recoveries: Recovery[] = [];
  const unrecovered = listUnrecovered(root);
  for (const run of await abandonedRuns(root)) {
    const isHere = isInReach(run) || isUndone(run.state);
    recoveries.push(isHere ? await rescue(root, run, say) : outOfReach({ run_id: run.id, target: run.target.id }, run));
  }
  tidyRuns(root);
  const lost = runWithoutJournal(root);
  for (const listed of [...(lost ? [lost] : []), ...unrecovered]) {
    if (recoveries.some(({ run_id }) => run_id === listed.run_id)) continue;
    const run = openRun(root, listed.run_id);
    recoveries.push(run && isInReach(run) ? await recoverAgain(root, run, by, say) : outOfReach(listed, run));
  }
  tidyRuns(root);
  return recoveries;
}

/** Takes a person's word that every unconfirmed fault is gone. A stranded one that this host can restore is restored first. */
export async function markMended(root: Root, by: string, reason: string, say: Say): Promise<Recovery[]> {
  const recoveries: Recovery[] = [];
  for (const run of await abandonedRuns(root)) {
    await run.stop({ reason: 'interrupted' }, 'recover');
    if (!mayActOn(run) && !isUndone(run.state))
      await giveUpRestoring(run, 'recover', 'the injecting host did not restore it');
    const recovery = await rescue(root, run, say);
    await conclude(run, 'recover');
    if (recovery.restore_confirmed) recoveries.push(recovery);
  }
  const lost = runWithoutJournal(root);
  for (const { run_id, target } of [...(lost ? [lost] : []), ...listUnrecovered(root)]) {
    const run = openRun(root, run_id);
    const line = { event: 'recovery', target, run_id, confirmed: true, by, mended: true } as const;
    if (!run?.state.pinned.grant) await appendAudit(root, { ...line, reason: oneLine(reason, 500) });
    await run?.note({ type: 'recovery', confirmed: true });
    clearInflight(root, run_id);
    recoveries.push({ run_id, target, restore_confirmed: true, detail: null, record: null, mended: true });
  }
  tidyRuns(root);
  return recoveries;
}
