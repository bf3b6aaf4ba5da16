// This module is a worker's care for a live fault: it renews the lease, keeps a failsafe running, and says when the run
// has seen enough.

import { checkFaultOnceMore } from '../claims/hold.js';
import type { Stop } from '../claims/timeline.js';
import { normalStop } from '../journal/next-step.js';
import { isPresent, isUndone, type JournalState } from '../journal/state.js';
import type { Run } from './open-run.js';

const FAILSAFE_START_MS = 10_000;
const RESTARTED: Stop = { reason: 'interrupted', detail: 'The host was restarted while the fault was live.' };

/** Whether Temporal answers, and says that the workflow which this worker drives is running. */
export type IsDriven = () => Promise<boolean>;

const hasFailsafe = (run: Run): boolean => isPresent(run.state, run.state.failsafe, run.view);

/** False if none is standing by in time. */
export async function armFailsafe(run: Run, mayWaitForService: boolean): Promise<boolean> {
  run.outside.startFailsafe(mayWaitForService);
  await run.waitFor((state) => hasFailsafe(run) || isUndone(state), FAILSAFE_START_MS, 10);
  return hasFailsafe(run);
}

async function keepFailsafe(run: Run, isOver: () => boolean): Promise<void> {
  const isMissing = (): boolean => {
    const { inject, armed } = run.state;
    return inject !== undefined && armed?.host === run.outside.host && !isUndone(run.state) && !hasFailsafe(run);
  };
  while (await run.waitFor(() => isOver() || isMissing(), Infinity, 200).then(() => !isOver())) {
    if (!(await armFailsafe(run, false)))
      await run.stop(
        { reason: 'interrupted', detail: 'The failsafe was lost, and no other could be started.' },
        'workflow',
      );
  }
}

/** The lease is renewed only while Temporal answers, so that a worker which is cut off leaves the run to the failsafe. */
export function driving<T>(run: Run, isDriven: IsDriven, work: () => Promise<T>): Promise<T> {
  let isOver = false;
  void keepFailsafe(run, () => isOver);
  const renew = async (): Promise<unknown> => (await isDriven()) && !run.state.closed && run.renewLease();
  return run.beating(work, renew).finally(() => (isOver = true));
}

/** Returns when the fault is to end: because the evidence is in, or because somebody has stopped the run. */
export async function holdFault(run: Run, isCancelled: () => boolean): Promise<Stop> {
  // A power cut can lose the last lines, a stop among them, and it leaves nothing that could be timed.
  const restart = ({ inject }: JournalState): Stop | undefined =>
    inject && inject.clock?.boot !== run.outside.clock.boot ? RESTARTED : undefined;
  const stop = await run.waitFor(
    (state) => state.stop?.stop ?? restart(state) ?? normalStop(state, run.now()) ?? isCancelled(),
  );
  if (typeof stop !== 'object') return { reason: 'interrupted' };
  if (stop !== RESTARTED) await checkFaultOnceMore(run, () => isCancelled() || run.state.stop !== undefined);
  return isCancelled() ? { reason: 'interrupted' } : run.stop(stop, 'workflow');
}
