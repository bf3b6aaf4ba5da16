// This module samples the service and `must_deny` into the journal, from the inject to the restore. Only the failsafe
// runs it, so no other work of Smith's can hold it up.

import type { DenialCheck } from '../adapters/sources/contract.js';
import { answeredAt } from '../domain/journal/due.js';
import { awaitTurn, type Pace, poll } from './polling.js';
import type { Run } from './run.js';

/** With this many requests unanswered, further ones go out once a second at most. */
const MANY_OPEN = 20;

/** Requests go out at a steady rate and stay open side by side, since one that hangs may yet get through. */
async function sendDenials(run: Run, check: DenialCheck, index: number, pace: Pace, onNews: () => void): Promise<void> {
  const giveUp = new AbortController();
  let open = 0;
  const everySeconds = (): number => Math.max(pace.everySeconds(), open < MANY_OPEN ? 0 : 1);
  while (!pace.isOver()) {
    const startedAt = run.now();
    await run.note({ type: 'denial_sent', check: index, sentAt: startedAt });
    open += 1;
    void check.read(run.state.references.denials[index] ?? {}, giveUp.signal).then(async (value) => {
      if (!giveUp.signal.aborted)
        await run.note({ type: 'denial', check: index, read: { value, startedAt, endedAt: run.now() } });
      open -= 1;
      onNews();
    });
    await awaitTurn(run, startedAt, { ...pace, everySeconds });
  }
  await run.waitFor((state) => open === 0 || state.restoration !== undefined || state.restoreAt === undefined);
  giveUp.abort();
}

/** `onNews` is called after each answer, so that a breach is acted on at the sample that shows it. */
export async function sampleService(run: Run, isReplaced: () => boolean, onNews: () => void): Promise<void> {
  await run.waitFor((state) => state.inject ?? state.stop ?? isReplaced(), Infinity, 10);
  if (!run.state.inject) return;
  const pace: Pace = {
    everySeconds: () => run.target.service_poll_interval_seconds,
    alsoAt: () => [answeredAt(run.state) ?? Infinity],
    isOver: () => run.state.restoreAt !== undefined || isReplaced(),
  };
  await Promise.all([
    poll(run, {
      ...pace,
      finishesRead: true,
      read: () => run.outside.sources().service.read(run.state.references.service),
      onRead: async (read) => {
        if (!isReplaced()) await run.note({ type: 'service', read });
        onNews();
        return false;
      },
    }),
    ...run.outside.sources().mustDeny.map((check, index) => sendDenials(run, check, index, pace, onNews)),
  ]);
  if (!isReplaced()) await run.note({ type: 'sampling_ended' });
}
