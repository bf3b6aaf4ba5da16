import { type ActionResult, describeResult, succeeded } from '../adapters/actions/runner.js';
import type { RunningAction } from '../adapters/run/entries.js';
import { endGroup, type ProcessId, stateOf } from '../adapters/system/processes.js';
import { waitFor } from '../adapters/system/wait.js';
import { plural } from '../domain/text.js';
import type { Restoration, Restorer } from '../domain/timeline.js';
import { confirmRecovery } from './confirm.js';
import type { Run } from './run.js';

const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 10_000;
/** How long a restore action may go on after whoever started it has died or frozen. */
const ORPHAN_GRACE_MS = 10_000;
/** Long after an action, its group's id may be another program's. */
const GROUP_ID_TRUSTED_MS = 3_600_000;
const KEPT_LOGS = 3;

const isGone = ({ process, deadline }: RunningAction): boolean =>
  stateOf(process) === 'ended' || (stateOf(process) === 'out_of_sight' && Date.now() > deadline);

/** Ends an inject that may still be running. Returns it if it could not be ended, and so may yet land. */
async function endInject({ folder }: Run): Promise<RunningAction | undefined> {
  const injection = folder.read('injection');
  if (!injection || folder.has('inject_ended')) return undefined;
  if (Date.now() < injection.deadline + GROUP_ID_TRUSTED_MS || stateOf(injection.process) === 'running')
    await endGroup(injection.process);
  // In another container, the injecting worker ends it on seeing the stop.
  return (await waitFor(() => isGone(injection) || folder.has('inject_ended'), 500)) ? undefined : injection;
}

/** Two restores never run at once, even when the first has outlived whoever started it. */
async function outlastOrphan({ folder }: Run): Promise<void> {
  const attempt = folder.read('restore_attempt');
  if (!attempt || isGone(attempt)) return;
  const graceMs = Math.min(ORPHAN_GRACE_MS, attempt.deadline - Date.now());
  if (!(await waitFor(() => isGone(attempt), graceMs))) await endGroup(attempt.process);
}

/** Runs the restore action until it succeeds or its allowance is spent. */
async function attemptRestore(run: Run, mayAct: () => boolean): Promise<ActionResult> {
  const { folder, target } = run;
  const allowedUntil = Date.now() + target.restore_timeout_seconds * 1000;
  for (let backoffMs = FIRST_BACKOFF_MS; ; backoffMs = Math.min(2 * backoffMs, LONGEST_BACKOFF_MS)) {
    const count = (folder.read('restore_attempt')?.count ?? 0) + 1;
    const timeoutMs = Math.min((target.restore.timeout_seconds ?? Infinity) * 1000, allowedUntil - Date.now());
    // Checked again after the attempt is written down, so that whoever takes the lock next is sure to see it.
    const admit = (process: ProcessId): boolean => {
      if (!mayAct()) return false;
      folder.write('restore_attempt', { process, deadline: Date.now() + timeoutMs, count });
      folder.claim('restore_at', Date.now());
      return mayAct();
    };
    const result = await run.act(target.restore, `restore-${Math.min(count, KEPT_LOGS)}`, { timeoutMs, admit });
    if (succeeded(result) || !mayAct() || Date.now() + backoffMs + FIRST_BACKOFF_MS >= allowedUntil) return result;
    await waitFor(() => !mayAct(), backoffMs, 250);
  }
}

/**
 * Undoes the fault and confirms recovery. The caller holds the restore's lock; `mayAct` turns false if it loses it, and
 * then the result means nothing.
 */
export async function undo(run: Run, by: Restorer, mayAct: () => boolean): Promise<Restoration> {
  const { folder, target } = run;
  const unended = await endInject(run);
  await outlastOrphan(run);
  let result = await attemptRestore(run, mayAct);
  if (unended && mayAct()) {
    await waitFor(() => isGone(unended) || folder.has('inject_ended'), unended.deadline - Date.now());
    result = await attemptRestore(run, mayAct);
  }

  const { complaint, witnessed } = await confirmRecovery(run, () => !mayAct());
  const attempts = folder.read('restore_attempt')?.count ?? 0;
  const acted = `${target.restore.name} ${describeResult(result)} (${plural(attempts, 'attempt')})`;
  const doubts = [
    complaint,
    !succeeded(result) && !witnessed && 'nothing could witness the recovery',
    unended && stateOf(unended.process) === 'running' && 'the inject action could not be ended',
  ].filter((doubt) => typeof doubt === 'string');
  return {
    by,
    started_at: folder.settle('restore_at', Date.now()),
    finished_at: Date.now(),
    attempts,
    confirmed: doubts.length === 0,
    witnessed,
    ...(doubts.length > 0 && { detail: `${acted}, and ${doubts[0]}` }),
  };
}
