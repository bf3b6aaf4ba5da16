// This module is one restorer's turn: it ends what is still running, runs the restore action, and confirms recovery.

import { type ActionResult, describeResult, succeeded } from '../adapters/actions/runner.js';
import type { ProcessId, RunningAction } from '../domain/journal/entries.js';
import { plural } from '../domain/text.js';
import type { Restoration, Restorer } from '../domain/timeline.js';
import { confirmRecovery } from './confirm.js';
import { poll } from './polling.js';
import type { Run } from './run.js';

const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 10_000;
/** How long a restore action may go on after whoever started it has died or frozen. */
const ORPHAN_GRACE_MS = 10_000;
/** Long after an action, its group's id may be another program's. */
const GROUP_ID_TRUSTED_MS = 3_600_000;

/** Of the scripts: as they were before the inject, or as somebody has left them since. */
type Version = 'pinned' | 'edited';

interface Attempt {
  result: ActionResult;
  unpinned: boolean;
}

function isGone(run: Run, { process, deadline }: RunningAction): boolean {
  const state = run.outside.stateOf(process);
  return state === 'ended' || (state === 'out_of_sight' && run.now() > deadline);
}

/** Ends an inject that may still be running. Returns it if it could not be ended, and so may yet land. */
async function endInject(run: Run): Promise<RunningAction | undefined> {
  const { inject, injectEnded } = run.state;
  if (!inject || injectEnded) return undefined;
  const { action } = inject;
  if (run.now() < action.deadline + GROUP_ID_TRUSTED_MS || run.outside.stateOf(action.process) === 'running')
    await run.outside.endGroup(action.process);
  // In another container, the injecting worker ends it on seeing the stop.
  return (await run.waitFor((state) => isGone(run, action) || state.injectEnded, 500)) ? undefined : action;
}

/** Two restores never run at once, even when the first has outlived whoever started it. */
async function outlastOrphans(run: Run, mayAct: () => boolean): Promise<void> {
  const orphans = run.state.restores.filter((action) => !isGone(run, action));
  const graceMs = Math.min(ORPHAN_GRACE_MS, Math.max(0, ...orphans.map(({ deadline }) => deadline - run.now())));
  if (await run.waitFor(() => orphans.every((action) => isGone(run, action)) || !mayAct(), graceMs)) return;
  for (const { process } of orphans)
    if (run.outside.stateOf(process) === 'running') await run.outside.endGroup(process);
}

/** Runs the restore action until it succeeds or its allowance is spent. The attempts take the `versions` in turn. */
async function attemptRestore(run: Run, mayAct: () => boolean, versions: Version[]): Promise<Attempt> {
  const { outside, target } = run;
  const allowedUntil = run.allow(target.restore_timeout_seconds * 1000);
  for (let attempt = 0; ; attempt++) {
    const timeoutMs = Math.min((target.restore.timeout_seconds ?? Infinity) * 1000, allowedUntil() - run.now());
    // The attempt is written down before the others are looked at, so of two that start at once, one sees the other.
    const admit = async (process: ProcessId): Promise<boolean> => {
      await run.note({ type: 'restore', action: { process, deadline: run.now() + timeoutMs } });
      const others = run.state.restores.filter((action) => action.process.pid !== process.pid);
      return mayAct() && others.every((action) => outside.stateOf(action.process) !== 'running');
    };
    const unpinned = versions[attempt % versions.length] === 'edited';
    const result = await outside.act('restore', { timeoutMs, admit, unpinned });
    const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** attempt, LONGEST_BACKOFF_MS);
    if (succeeded(result) || !mayAct() || run.now() + backoffMs + FIRST_BACKOFF_MS >= allowedUntil())
      return { result, unpinned };
    await run.waitFor(() => !mayAct(), backoffMs, 250);
    if (result.ended === 'withheld') await outlastOrphans(run, mayAct);
  }
}

/**
 * However an inject ends, a request that it sent may still be on its way. If `fault_check` has yet to see the fault, that
 * gets the rest of its time to land.
 */
async function landsLate(run: Run, mayAct: () => boolean): Promise<boolean> {
  const { fault_check, detect_sla_seconds, poll_interval_seconds } = run.target;
  const { injectEnded, evidence, restoreAt = run.now() } = run.state;
  if (!fault_check || evidence?.seenAt !== null) return false;
  const dueAt = (injectEnded?.at ?? restoreAt) + detect_sla_seconds * 1000;
  let hasLanded = false;
  await poll(run, {
    read: () => run.checkFault(),
    everySeconds: () => poll_interval_seconds,
    alsoAt: () => [dueAt],
    isOver: () => !mayAct(),
    onRead: async (read) => {
      hasLanded = read.value === 'present';
      if (hasLanded) await run.note({ type: 'fault_check', read });
      return hasLanded || read.startedAt >= dueAt;
    },
  });
  return hasLanded;
}

async function undoWith(versions: Version[], run: Run, by: Restorer, mayAct: () => boolean): Promise<Restoration> {
  const unended = await endInject(run);
  await outlastOrphans(run, mayAct);
  let last = await attemptRestore(run, mayAct, versions);
  if (unended && mayAct()) {
    await run.waitFor((state) => isGone(run, unended) || state.injectEnded, unended.deadline - run.now());
    last = await attemptRestore(run, mayAct, versions);
  }
  if (await landsLate(run, mayAct)) last = await attemptRestore(run, mayAct, versions);

  const { result, unpinned } = last;
  const { complaint, checkSawFault, ...seen } = await confirmRecovery(run, () => !mayAct());
  const { restores, restoreAt = run.now() } = run.state;
  const acted = `${run.target.restore.name} ${describeResult(result)} (${plural(restores.length, 'attempt')})`;
  const doubts = [
    complaint,
    // A probe can turn healthy with the fault still in place.
    !succeeded(result) && !checkSawFault && 'only a fault_check that saw the fault can confirm a restore that failed',
    // The edited script may be another branch's, which knows nothing of this fault.
    unpinned &&
      !seen.witnessed &&
      'only a probe or fault_check that saw the fault can confirm a script that was edited since',
    unended && run.outside.stateOf(unended.process) === 'running' && 'the inject action could not be ended',
  ].filter((doubt) => typeof doubt === 'string');
  return {
    by,
    started_at: restoreAt,
    finished_at: run.now(),
    attempts: restores.length,
    confirmed: doubts.length === 0,
    ...seen,
    ...(doubts.length > 0 && { detail: `${acted}, and ${doubts[0]}` }),
  };
}

/** `mayAct` turns false if the caller loses its turn, and then the result means nothing. */
export async function undo(run: Run, by: Restorer, mayAct: () => boolean): Promise<Restoration> {
  // Once a run is on record as not restored, a person may have mended the script, so that version gets its turns too.
  if (!run.state.closed || !run.outside.areScriptsEdited()) return undoWith(['pinned'], run, by, mayAct);
  const first = await undoWith(['pinned', 'edited'], run, by, mayAct);
  // The pinned one may have hung, or exited 0 to no effect.
  return first.confirmed || !mayAct() ? first : undoWith(['edited'], run, by, mayAct);
}
