// This module is the guard: a child workflow that restores and records a run whose own workflow was terminated.

import { CancellationScope, startChild } from '@temporalio/workflow';
import type { Restorer, Stop } from '../claims/timeline.js';
import { guardId, WORKFLOW_TASK_TIMEOUT } from '../shared/protocol.js';
import { activities } from './policies.js';

/** If the injecting host has no worker, any other waits for that host's failsafe. Recording tries once more. */
export async function restoreOn(host: string | null, runId: string, stop: Stop, by: Restorer): Promise<void> {
  await activities('step', host)
    .restore(runId, stop, by)
    .catch(() => activities('step').restore(runId, stop, by))
    .catch(() => undefined);
}

/**
 * Terminating a workflow skips its `finally`, but cancels this child. So does every normal end, and then there is
 * nothing left to do.
 */
export async function guard(runId: string): Promise<void> {
  await CancellationScope.current().cancelRequested.catch(() => undefined);
  await CancellationScope.nonCancellable(async () => {
    const unfinished = await activities('untilDone').findUnfinished(runId);
    if (!unfinished) return;
    await restoreOn(unfinished.host, runId, { reason: 'interrupted' }, 'guard');
    await activities('untilDone').record(runId, 'guard', null);
  });
}

export async function startGuard(runId: string): Promise<void> {
  await startChild(guard, {
    workflowId: guardId(runId),
    args: [runId],
    parentClosePolicy: 'REQUEST_CANCEL',
    cancellationType: 'ABANDON',
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
    staticSummary: 'Restores and records its run if that is terminated or reset.',
  });
}
