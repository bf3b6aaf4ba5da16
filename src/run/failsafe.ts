// This module is the failsafe: the breaker of one run. It needs no Temporal, and in an emergency it restores without
// waiting for anybody.

import { failsafeStep } from '../domain/journal/due.js';
import { isUndone } from '../domain/journal/questions.js';
import type { Stop } from '../domain/timeline.js';
import { sampleService } from './breaker.js';
import { conclude } from './conclude.js';
import { restore } from './restore.js';
import type { Run } from './run.js';

const TICK_MS = 20;
const RETRY_MS = 1000;
/** After this, a record that still cannot be written is left to the next worker or `smith recover`. */
const RECORD_PATIENCE_MS = 86_400_000;

const SHUTDOWN: Stop = { reason: 'interrupted', detail: 'The failsafe was shut down while the fault was live.' };

/** Watches one run until it has its outcome, and ends it if nobody else does. */
export async function standBy(run: Run, isLeaving: () => boolean): Promise<void> {
  const { outside } = run;
  // The first request of a process is slow, and must not be one that is timed.
  if (!run.state.inject) await outside.sources().service.read(run.state.references.service);
  await run.note({ type: 'failsafe', process: outside.self });
  const isReplaced = (): boolean => run.state.failsafe?.writer !== run.journal.writer;
  const next = (): ReturnType<typeof failsafeStep> =>
    failsafeStep(run.state, run.now(), outside.veto() ?? (isLeaving() ? SHUTDOWN : undefined));

  let wake = (): void => undefined;
  const sampling = sampleService(run, isReplaced, () => wake()).catch(() =>
    run.stop({ reason: 'interrupted', detail: 'The failsafe could not sample the service.' }, 'failsafe'),
  );
  const giveUpAt = run.now() + run.target.max_duration_seconds * 1000 + RECORD_PATIENCE_MS;
  await run.beating(async () => {
    while (!isReplaced() && run.now() < giveUpAt) {
      try {
        const due = next();
        if (due.step === 'leave') return;
        if (due.step === 'restore') await restore(run, due.stop, 'failsafe');
        if (due.step === 'record') await conclude(run, 'failsafe');
      } catch {
        await run.sleep(RETRY_MS);
      }
      if (isLeaving() && isUndone(run.state)) return void (await sampling);
      await Promise.race([run.sleep(TICK_MS), new Promise<void>((resolve) => (wake = resolve))]);
    }
  });
}
