// This module follows a run to its outcome, and undoes its fault if it finds that stranded.

import { setTimeout as sleep } from 'node:timers/promises';
import { ActivityFailure, WorkflowFailedError } from '@temporalio/client';
import { findRoot, type Root } from '../adapters/root/root.js';
import { currentRun } from '../adapters/run/current.js';
import { stateOfRun } from '../adapters/run/store.js';
import { waitFor } from '../adapters/system/wait.js';
import { type Connected, explain, queryStatus, type RunHandle } from '../client.js';
import { termsOf } from '../domain/approval/terms.js';
import { EXIT, SmithError } from '../domain/errors.js';
import type { Outcome, Phase, RunStatus } from '../domain/run.js';
import { rescueStranded } from '../run/rescue.js';
import { workerAnswers } from '../temporal/worker-check.js';
import { approvalPrompt, type Waiting } from './approval-prompt.js';
import { ask } from './ask.js';
import type { GlobalOptions } from './context.js';
import type { LiveView } from './live-view.js';
import { warning } from './render/screen.js';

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

export interface Following {
  options: GlobalOptions;
  connected: Connected;
  handle: RunHandle;
  view: LiveView;
  /** Returns true to stop following. */
  onStatus: (status: RunStatus) => boolean;
  onInterrupt: () => void;
}

/** Then there may be no worker left to answer a query. */
const wasRescued = (root: Root, runId: string): boolean => {
  const state = stateOfRun(root, runId);
  return state?.closed !== undefined && state.closed.writer !== state.lease?.writer;
};

const waitingOf = ({ phase, target, preflight, requested_by }: RunStatus): Waiting | false =>
  phase === 'awaiting_approval' && {
    question: `Inject the fault into ${target}?`,
    terms: termsOf(preflight?.card ? [preflight.card] : []),
    requester: requested_by,
  };

/**
 * Follows a run to its outcome. If the workflow is terminated, or Temporal or the workers are lost, the guard or the
 * failsafe ends the run, and its outcome is read from the root.
 */
export async function follow(following: Following): Promise<Outcome | undefined> {
  const { options, connected, handle, view, onStatus, onInterrupt } = following;
  const prompt = approvalPrompt(handle, view, onInterrupt);
  const end: { outcome?: Outcome; error?: unknown } = {};
  const ended = handle.result().then(
    (outcome) => void (end.outcome = outcome),
    (error: unknown) => void (end.error = error),
  );

  const root = findRoot(options.root);
  const isStillWaiting = (): boolean => root !== undefined && currentRun(root)?.phase === 'awaiting_approval';
  let seenAt = performance.now();
  try {
    for (;;) {
      if (root) await rescueStranded(root, (line) => view.say(warning(line)));
      const { outcome, error } = end;
      if (error instanceof WorkflowFailedError && error.cause instanceof ActivityFailure) throw explain(error);
      const isOver = error !== undefined || (!outcome && root !== undefined && wasRescued(root, handle.workflowId));
      const status = isOver
        ? undefined
        : await queryStatus<RunStatus>(connected, handle.workflowId).catch(() => undefined);
      if (status && onStatus(status)) return undefined;
      if (status) prompt(waitingOf(status));
      if (outcome) return outcome;
      if (!status) {
        const found = await ask(options, 'whereabouts', handle.workflowId).catch(() => undefined);
        if (found?.outcome) return found.outcome;
        view.say(warning('The run is out of reach. If its fault is live, the guard or the failsafe will restore it.'));
        const current = found?.current?.run_id === handle.workflowId ? found.current : undefined;
        if (current?.stranded === false && WITH_FAILSAFE.includes(current.phase)) seenAt = performance.now();
        const silentMs = performance.now() - seenAt;
        const mayBeBusy = async (): Promise<boolean> =>
          !error && !current?.stranded && silentMs < BUSY_MS && workerAnswers(connected.client, connected.queue);
        if (silentMs > LOST_MS && !(await mayBeBusy()) && !end.outcome) throw current?.stranded ? STRANDED : LOST;
      } else seenAt = performance.now();
      const pause = sleep(process.stderr.isTTY || status?.preflight === null ? POLL_MS.quick : POLL_MS.slow);
      await (error ? pause : Promise.race([ended, pause]));
      if (status?.phase !== 'awaiting_approval') continue;
      await waitFor(() => end.outcome ?? end.error ?? !isStillWaiting(), WAITING_POLL_MS, POLL_MS.quick);
      seenAt = performance.now();
    }
  } finally {
    prompt(false);
  }
}
