// This module is the one way in which a fault ends. Any number of processes may ask for it, at any time: the first stop
// stands, they restore one at a time, and the first to finish speaks for all.

import { isPresent, isUndone } from '../domain/journal/questions.js';
import type { Restoration, Restorer, Stop } from '../domain/timeline.js';
import type { Run } from './run.js';
import { undo } from './undo.js';

const underWay = new WeakMap<Run, Promise<void>>();

/** The one host on which the run's actions may run; null if any will do. */
export const injectingHost = ({ state, target }: Run): string | null =>
  target.host_independent ? null : (state.armed?.host ?? null);

export const mayActOn = (run: Run): boolean => [null, run.outside.host].includes(injectingHost(run));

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

async function restoreOnce(run: Run, by: Restorer): Promise<void> {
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
