// This module is the one way in which a fault ends. Any number of processes may ask for it, at any time: the first stop
// stands, they restore one at a time, and the first to finish speaks for all.

import { awaitFault } from '../claims/hold.js';
import type { Restoration, Restorer, Stop } from '../claims/timeline.js';
import { type ActionResult, describeResult, succeeded } from '../faults/runner.js';
import type { ProcessId, RunningAction } from '../journal/entries.js';
import { isElsewhere, isPresent, isUndone } from '../journal/state.js';
import { EXIT, SmithError } from '../shared/errors.js';
import { plural } from '../shared/text.js';
import { confirmRecovery } from './health.js';
import { type Run, timeoutMsOf } from './open-run.js';

const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 10_000;
/** How long a restore action may go on after whoever started it has died or frozen. */
const ORPHAN_GRACE_MS = 10_000;
/** Long after an action, its group's id may be another program's. */
const GROUP_ID_TRUSTED_MS = 3_600_000;

/** How long control waits for a silent zone before it says so. */
const ZONE_PATIENCE_MS = 20_000;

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

async function undoWith(versions: Version[], run: Run, by: Restorer, mayAct: () => boolean): Promise<Restoration> {
  const unended = await endInject(run);
  await outlastOrphans(run, mayAct);
  let last = await attemptRestore(run, mayAct, versions);
  if (unended && mayAct()) {
    // A reboot may have set the clock back, so no wait is longer than what it waits for could take.
    const leftMs = Math.min(unended.deadline - run.now(), timeoutMsOf(run.target.inject));
    await run.waitFor((state) => isGone(run, unended) || state.injectEnded, leftMs);
    last = await attemptRestore(run, mayAct, versions);
  }
  // However an inject ends, a request that it sent may still be on its way, so an unseen fault gets the rest of its time.
  const pace = { everySeconds: () => run.target.poll_interval_seconds, isOver: () => !mayAct() };
  const isUnseen = run.target.fault_check && run.state.evidence?.seenAt === null;
  if (isUnseen && (await awaitFault(run, pace, Math.min(run.state.restoreAt ?? Infinity, run.now()))))
    last = await attemptRestore(run, mayAct, versions);

  const { result, unpinned } = last;
  const { complaint, checkSawFault, ...seen } = await confirmRecovery(run, () => !mayAct());
  const { restores, restoreAt = run.now() } = run.state;
  const acted = `${run.target.restore.name} ${describeResult(result)} (${plural(restores.length, 'attempt')})`;
  const unconfirmed = [
    complaint,
    // A probe can turn healthy with the fault still in place.
    !succeeded(result) && !checkSawFault && 'only a fault_check that saw the fault can confirm a restore that failed',
    // The edited script may be another branch's, which knows nothing of this fault.
    unpinned &&
      !seen.witnessed &&
      'only a probe or fault_check that saw the fault can confirm a script that was edited since',
    unended && run.outside.stateOf(unended.process) === 'running' && 'the inject action could not be ended',
  ].filter((reason) => typeof reason === 'string');
  return {
    by,
    started_at: restoreAt,
    finished_at: run.now(),
    attempts: restores.length,
    confirmed: unconfirmed.length === 0,
    ...seen,
    ...(unconfirmed.length > 0 && { detail: `${acted}, and ${unconfirmed[0]}` }),
  };
}

/** `mayAct` turns false if the caller loses its turn, and then the result means nothing. */
async function undo(run: Run, by: Restorer, mayAct: () => boolean): Promise<Restoration> {
  // Once a run is on record as not restored, a person may have mended the script, so that version gets its turns too.
  if (!run.state.closed || !run.outside.areScriptsEdited()) return undoWith(['pinned'], run, by, mayAct);
  const first = await undoWith(['pinned', 'edited'], run, by, mayAct);
  // The pinned one may have hung, or exited 0 to no effect.
  return first.confirmed || !mayAct() ? first : undoWith(['edited'], run, by, mayAct);
}

const underWay = new WeakMap<Run, Promise<void>>();

/** The one host on which the run's actions may run; null if any will do. */
export const injectingHost = ({ state, target }: Run): string | null =>
  target.host_independent || isElsewhere(state) ? null : (state.armed?.host ?? null);

export const mayActOn = (run: Run): boolean =>
  !isElsewhere(run.state) && [null, run.outside.host].includes(injectingHost(run));

/** Restores if the turn is free or its holder is dead or frozen. Undefined if it is not, or the turn was lost meanwhile. */
export async function restoreInTurn(run: Run, by: Restorer, isNeeded: () => boolean): Promise<Restoration | undefined> {
  const { writer } = run.journal;
  const { restorer, turn } = run.state;
  if (restorer?.writer !== writer && isPresent(run.state, restorer, run.view)) return undefined;
  await run.note({ type: 'restorer', turn: turn + 1, process: run.outside.self });
  const mayAct = (): boolean => run.state.restorer?.writer === writer && isNeeded();
  if (!mayAct()) return undefined;
  return run.beating(async () => {
    const restoration = await undo(run, by, mayAct);
    // Before the result is written, so that a crash in between repeats the escalation and never drops it.
    if (mayAct() && !restoration.confirmed && !run.state.closed) await run.outside.escalate(restoration.detail ?? '');
    return mayAct() ? restoration : undefined;
  });
}

/** For a fault that no process which can be asked is able to restore. */
export async function giveUpRestoring(run: Run, by: Restorer, detail: string): Promise<void> {
  await run.outside.escalate(detail);
  const at = run.now();
  const restoration = { by, started_at: at, finished_at: at, attempts: 0, confirmed: false, witnessed: false, detail };
  await run.note({ type: 'restored', restoration });
}

/** A zone restores by itself, and only its signed evidence shows that it has. Until then the run stays open. */
async function awaitZone(run: Run, by: Restorer): Promise<void> {
  const since = by === 'recover' ? run.now() : (run.state.stop?.at ?? 0);
  const isSilent = (): boolean => run.now() - Math.max(since, run.state.zone?.heardAt ?? 0) > ZONE_PATIENCE_MS;
  await run.waitFor((state) => isUndone(state) || isSilent(), Infinity, 50);
  if (isUndone(run.state)) return;
  const { id, zone } = run.target;
  const silence = `The zone ${zone} is silent, so ${id} counts as NOT RESTORED (run ${run.id}). A zone that is cut off restores by itself. Runs are refused until its worker and control's are in touch again, which records this one. If its host is lost, mend the target and run "smith recover --mended --reason TEXT".`;
  if (!run.state.zone?.silencePosted) {
    await run.note({ type: 'zone_silence_posted' });
    if (run.state.zone?.silencePosted === run.journal.writer) await run.outside.tellSlack(silence);
  }
  throw new SmithError(silence, EXIT.unrecovered);
}

async function restoreOnce(run: Run, by: Restorer): Promise<void> {
  if (isElsewhere(run.state)) return awaitZone(run, by);
  const { restore_timeout_seconds, failsafe_seconds } = run.target;
  // Only the injecting host may act, so all that another can do is wait for that host's failsafe.
  if (!mayActOn(run) && !(await run.waitFor(isUndone, (2 * restore_timeout_seconds + failsafe_seconds) * 1000, 250)))
    await giveUpRestoring(run, by, 'neither a worker nor the failsafe on the injecting host restored it');
  while (!isUndone(run.state)) {
    const restoration = await restoreInTurn(run, by, () => !isUndone(run.state));
    await (restoration ? run.note({ type: 'restored', restoration }) : run.sleep(25));
  }
}

export async function restore(run: Run, stop: Stop, by: Restorer): Promise<void> {
  await run.stop(stop, by, by !== 'failsafe' && mayActOn(run));
  const restoring = underWay.get(run) ?? restoreOnce(run, by).finally(() => underWay.delete(run));
  underWay.set(run, restoring);
  return restoring;
}
