// This module attends a program's run, as a terminal does a command's: it passes on the news, and aborts when told to.

import { narration } from '../run/progress-screens.js';
import type { RunStatus } from '../run/run-request.js';
import { SmithError } from '../shared/errors.js';
import type { Say } from './caller.js';
import { follow } from './follow.js';
import type { Progress } from './smith.js';
import { type Ended, endedWith, type StartedRun } from './start-run.js';

export async function attend(
  run: StartedRun,
  signal: AbortSignal,
  say: Say,
  tell: (event: Progress) => void,
): Promise<Ended> {
  let last: RunStatus | undefined;
  const onStatus = (status: RunStatus): false => {
    if (status.phase !== last?.phase) tell({ type: 'phase', run_id: run.id, phase: status.phase });
    narration(status).forEach((line) => say(line));
    last = status;
    return false;
  };
  let cancelling: Promise<void> | undefined;
  const cancel = (): void => void (cancelling = run.cancel());
  signal.addEventListener('abort', cancel);
  try {
    const outcome = await follow({ ...(await run.accepted), say, onStatus });
    if (!outcome) throw new SmithError(`The run ${run.id} gave no result. "smith status" shows what is in flight.`);
    return endedWith(outcome, last);
  } catch (error) {
    // Nothing may stay queued to inject once the caller has been told that the run failed.
    cancel();
    throw error;
  } finally {
    signal.removeEventListener('abort', cancel);
    await cancelling;
  }
}
