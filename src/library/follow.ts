// This module follows a run to its outcome, and undoes the fault if it finds the run stranded.

import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ActivityFailure, WorkflowFailedError } from '@temporalio/client';
import { type Connected, explain, queryStatus, type RunHandle } from '../client.js';
import { currentRun, outcomeOfRun } from '../journal/current-run.js';
import { stateOfRun } from '../journal/store.js';
import { waitFor } from '../platform/clock.js';
import type { Root } from '../platform/root.js';
import { warning } from '../platform/screen.js';
import { workerAnswers } from '../platform/temporal/control-client.js';
import { rescueStranded } from '../run/rescue.js';
import type { Outcome, Phase, RunStatus } from '../run/run-request.js';
import { EXIT, SmithError } from '../shared/errors.js';
import { isControl } from '../zones/keys.js';
import { askRoot } from './ask.js';
import type { Say } from './caller.js';

/** Each poll is a query that a worker must answer, so they come quickly only for a terminal, and until the gates decide. */
const POLL_MS = { quick: 150, slow: 500 };
/** How long a run may be out of reach, with no sign of it in flight, before it counts as lost. */
const LOST_MS = 10_000;
/** The same while a worker is alive, and so may only be too busy for the run's queries. */
const BUSY_MS = 120_000;
/** While a run waits for approval, its journal is watched instead, since Temporal Cloud bills each query. */
export const WAITING_POLL_MS = 60_000;
const WITH_FAILSAFE: Phase[] = ['injecting', 'observing', 'restoring', 'recording'];

const LOST = new SmithError(
  'The run was lost with its workflow, worker or server. "smith status" shows what is in flight.',
);
const STRANDED = new SmithError(
  'The run is stranded, and its fault may be live. Run "smith recover".',
  EXIT.unrecovered,
);

export interface Watcher {
  /** It may be given the same line again. */
  say: Say;
  /** Returns true to stop following. */
  onStatus: (status: RunStatus) => boolean;
  /** For somebody who watches the clocks tick. */
  isEager?: boolean;
}

export interface Following extends Watcher {
  root: Root | undefined;
  connected: Connected;
  handle: RunHandle;
}

/** Then there may be no worker left to answer a query. */
const wasRescued = (root: Root, runId: string): boolean => {
  const state = stateOfRun(root, runId);
  return state?.closed !== undefined && state.closed.writer !== state.lease?.writer;
};

/** Whoever polls Temporal can end a workflow with any result. Control keeps the journal, and so goes by that. */
export function vouchedFor(root: Root | undefined, runId: string, outcome: Outcome): Outcome {
  if (!root || !isControl(root)) return outcome;
  const own = outcomeOfRun(root, runId);
  if (own ?? (outcome.outcome !== 'recorded' && !stateOfRun(root, runId))) return own ?? outcome;
  throw new SmithError(
    `Temporal gave a result for ${runId} that control's files do not hold, so it is not believed. See "smith status", and find out who else polls the task queue.`,
  );
}

/**
 * Follows a run to its outcome. If the workflow is terminated, or Temporal or the workers are lost, the guard or the
 * failsafe ends the run, and its outcome is read from the root.
 */
export async function follow(following: Following): Promise<Outcome | undefined> {
  const { root, connected, handle, say, onStatus, isEager } = following;
  // A long poll that is left open would keep the caller's process alive. The SDK leaves a listener for each.
  const over = new AbortController();
  setMaxListeners(0, over.signal);
  const end: { outcome?: Outcome; error?: unknown } = {};
  const ended = connected.client
    .withAbortSignal(over.signal, () => handle.result())
    .then(
      (outcome) => void (end.outcome = outcome),
      (error: unknown) => void (end.error = error),
    );

  const isStillWaiting = (): boolean => root !== undefined && currentRun(root)?.phase === 'awaiting_approval';
  let seenAt = performance.now();
  try {
    for (;;) {
      if (root) await rescueStranded(root, (line) => say(warning(line)));
      const { outcome, error } = end;
      if (error instanceof WorkflowFailedError && error.cause instanceof ActivityFailure) throw explain(error);
      const isOver = error !== undefined || (!outcome && root !== undefined && wasRescued(root, handle.workflowId));
      const status = isOver
        ? undefined
        : await queryStatus<RunStatus>(connected, handle.workflowId).catch(() => undefined);
      if (status && onStatus(status)) return undefined;
      if (outcome) return vouchedFor(root, handle.workflowId, outcome);
      if (!status) {
        const found = await askRoot(root, 'whereabouts', handle.workflowId).catch(() => undefined);
        if (found?.outcome) return found.outcome;
        say(warning('The run is out of reach. If its fault is live, the guard or the failsafe will restore it.'));
        const current = found?.current?.run_id === handle.workflowId ? found.current : undefined;
        if (current?.stranded === false && WITH_FAILSAFE.includes(current.phase)) seenAt = performance.now();
        const silentMs = performance.now() - seenAt;
        const mayBeBusy = async (): Promise<boolean> =>
          !error && !current?.stranded && silentMs < BUSY_MS && workerAnswers(connected.client, connected.queue);
        if (silentMs > LOST_MS && !(await mayBeBusy()) && !end.outcome) throw current?.stranded ? STRANDED : LOST;
      } else seenAt = performance.now();
      const pause = sleep(isEager || status?.preflight === null ? POLL_MS.quick : POLL_MS.slow);
      await (error ? pause : Promise.race([ended, pause]));
      if (status?.phase !== 'awaiting_approval') continue;
      await waitFor(() => end.outcome ?? end.error ?? !isStillWaiting(), WAITING_POLL_MS, POLL_MS.quick);
      seenAt = performance.now();
    }
  } finally {
    over.abort();
  }
}
