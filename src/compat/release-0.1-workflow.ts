// This module issues the commands that histories of release 0.1.0 hold, so that they replay. Temporal matches activities
// by their names and order, so neither may change here. A run that had not come to its inject takes today's path.

import { CancellationScope, condition, isCancellation, patched, sleep } from '@temporalio/workflow';
import type { Stop } from '../claims/timeline.js';
import type { TargetCard } from '../shared/target.js';
import { activities } from '../workflows/policies.js';
import type { RunState } from '../workflows/run-state.js';

const watching = new WeakSet<RunState>();

function alongside(run: RunState, work: Promise<Stop | null | undefined>): void {
  work.then(
    (stop) => run.end(stop),
    (error: unknown) => run.end({ reason: isCancellation(error) ? 'cancelled' : 'interrupted' }),
  );
}

export function beforeBaseline010(run: RunState): void {
  if (!patched('quiet-before-the-fault')) alongside(run, activities('step').attend(run.id));
}

/** Undefined unless 0.1.0 began the fault. */
export const fault010 = (run: RunState, card: TargetCard): Promise<Stop> | undefined =>
  patched('journal') ? undefined : injectAndWatch(run, card);

async function injectAndWatch(run: RunState, card: TargetCard): Promise<Stop> {
  const { watchService, pollProbe, checkAlert, settle } = activities('step', run.host);
  watching.add(run);
  const watched = CancellationScope.nonCancellable(() => watchService(run.id)).finally(() => watching.delete(run));
  alongside(run, watched);
  const injected = await activities('once', run.host).inject(run.id);
  if ('stop' in injected) return injected.stop;

  const detection = async (): Promise<void> => {
    const { stop } = await pollProbe(run.id, 'answered');
    run.end(stop);
    if (!stop)
      alongside(
        run,
        pollProbe(run.id, 'restore').then((later) => later.stop),
      );
  };
  const alert = async (index: number): Promise<void> => run.end((await checkAlert(run.id, index, 'answered')).stop);
  const hold = card.min_hold_seconds > 0 ? sleep(card.min_hold_seconds * 1000) : undefined;
  await Promise.all([detection(), ...card.alert_sources.map((_, index) => alert(index)), hold]);
  if (!run.ending) await settle(run.id);
  return watched;
}

export async function beforeRecord010(run: RunState): Promise<void> {
  if (watching.has(run)) await condition(() => !watching.has(run), '10s');
}
