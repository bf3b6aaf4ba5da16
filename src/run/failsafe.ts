// This module is the failsafe: the breaker of one run. It needs no Temporal, and in an emergency it restores without
// waiting for anybody.

import { claimsIn } from '../claims/claims.js';
import { type Pace, poll } from '../claims/polling.js';
import type { Stop } from '../claims/timeline.js';
import { sourceCommandsOf } from '../faults/program-check.js';
import { answeredAt, failsafeStep, rulesIn } from '../journal/next-step.js';
import { isUndone } from '../journal/state.js';
import { conclude } from './conclude.js';
import type { Run } from './open-run.js';
import { restore } from './restore.js';

const TICK_MS = 20;
const RETRY_MS = 1000;
/** After this, a record that still cannot be written is left to the next worker or `smith recover`. */
const RECORD_PATIENCE_MS = 86_400_000;

const SHUTDOWN: Stop = { reason: 'interrupted', detail: 'The failsafe was shut down while the fault was live.' };

/** A command reads the pinned copy of data that has changed, which would blind a probe that watches that data. */
async function watchListedData(run: Run, pace: Pace): Promise<void> {
  if (!run.target.files || sourceCommandsOf(run.target).length === 0) return;
  await run.waitFor((state) => state.injectEnded ?? pace.isOver());
  await poll(run, {
    ...pace,
    read: () => Promise.resolve(run.outside.changedFiles()),
    onRead: async ({ value }) => {
      const name = value.find((key) => !run.state.injectEnded?.changed.includes(key));
      if (name === undefined) return false;
      const detail = `${name} changed under the fault, so a command would read an old copy of it. If something keeps it up to date, take it out of files.`;
      await run.stop({ reason: 'interrupted', detail }, 'failsafe');
      return true;
    },
  });
}

/**
 * Only the failsafe takes these samples, so no other work of Smith's can hold them up. `onNews` is called after each
 * answer, so that a breach is acted on at the sample that shows it.
 */
async function sample(run: Run, isReplaced: () => boolean, onNews: () => void): Promise<void> {
  await run.waitFor((state) => state.inject ?? state.stop ?? isReplaced(), Infinity, 10);
  if (!run.state.inject) return;
  const pace: Pace = {
    everySeconds: () => run.target.service_poll_interval_seconds,
    alsoAt: () => [answeredAt(run.state)],
    isOver: () => run.state.restoreAt !== undefined || isReplaced(),
  };
  const samples = claimsIn(rulesIn(run.state)).flatMap((claim) => claim.sample?.(run, pace, onNews) ?? []);
  await Promise.all([...samples, watchListedData(run, pace)]);
  if (!isReplaced()) await run.note({ type: 'sampling_ended' });
}

/** Watches one run until it has its outcome, and ends it if nobody else does. */
export async function standBy(run: Run, isLeaving: () => boolean): Promise<void> {
  const { outside } = run;
  // The first request of a process is slow, and must not be one that is timed.
  if (!run.state.inject) await outside.sources().service?.read(run.state.references.service);
  await run.note({ type: 'failsafe', process: outside.self });
  const isReplaced = (): boolean => run.state.failsafe?.writer !== run.journal.writer;
  const next = (): ReturnType<typeof failsafeStep> =>
    failsafeStep(run.state, run.now(), outside.veto() ?? (isLeaving() ? SHUTDOWN : undefined));

  let wake = (): void => undefined;
  const sampling = sample(run, isReplaced, () => wake()).catch(() =>
    run.stop({ reason: 'interrupted', detail: 'The failsafe could not sample the service.' }, 'failsafe'),
  );
  const giveUpAt = run.now() + run.target.max_duration_seconds * 1000 + RECORD_PATIENCE_MS;
  const stopWatching = outside.watchKillSwitch?.(() => wake());
  await run
    .beating(async () => {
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
    })
    .finally(stopWatching);
}
