// This module gives Temporal the steps of a run from its baseline to the end of its fault.

import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/client';
import type { Stop } from '../domain/timeline.js';
import { takeBaseline } from '../run/baseline.js';
import { holdFault } from '../run/drive.js';
import { inject, type Injected } from '../run/inject.js';
import type { Run } from '../run/run.js';
import { checkAlert, pollProbe, type Sighting, type Until } from '../run/signals.js';
import { glanceWhileOverdue, noteGlance } from './alert-path.js';
import type { WorkerContext } from './context.js';

export interface FaultActivities {
  takeBaseline(this: void, runId: string): Promise<Stop | null>;
  inject(this: void, runId: string): Promise<Injected>;
  pollProbe(this: void, runId: string, until: Until): Promise<Sighting>;
  checkAlert(this: void, runId: string, index: number, until: Until): Promise<Sighting>;
  holdFault(this: void, runId: string): Promise<Stop>;
}

export function faultActivities(context: WorkerContext): FaultActivities {
  /** Work that was cut short has no answer. Failing lets another worker go on from the journal. */
  async function unlessCutShort<T>(
    runId: string,
    work: (run: Run, isCancelled: () => boolean) => Promise<T>,
  ): Promise<T> {
    const { cancellationSignal } = Context.current();
    const result = await work(await context.driven(runId), () => cancellationSignal.aborted);
    if (cancellationSignal.aborted) throw ApplicationFailure.retryable('This attempt was cut short.');
    return result;
  }

  return {
    takeBaseline: (runId) =>
      unlessCutShort(runId, async (run, isCancelled) => {
        const objection = await takeBaseline(run, isCancelled);
        if (!objection) await noteGlance(run, context.root.home);
        return objection;
      }),

    async inject(runId) {
      const run = await context.driven(runId);
      if (context.isLeaving)
        await run.stop({ reason: 'interrupted', detail: 'The worker was shutting down.' }, 'workflow');
      // The workflow waits for the approval. This holds even where another program has taken the workflow's tasks.
      if (run.target.signed_approval && !run.state.approved)
        await run.stop({ reason: 'interrupted', detail: 'The run has no signed approval.' }, 'workflow');
      context.holding = run;
      const injected = await inject(run);
      if ('faultAt' in injected) context.publish(runId, run.target, { type: 'fault_live' });
      return injected;
    },

    pollProbe: (runId, until) => unlessCutShort(runId, (run, isCancelled) => pollProbe(run, until, isCancelled)),

    checkAlert: (runId, index, until) =>
      unlessCutShort(runId, (run, isCancelled) => checkAlert(run, index, until, isCancelled)),

    holdFault: (runId) =>
      unlessCutShort(runId, (run, isCancelled) => {
        context.holding = run;
        // Not awaited, so that a slow Prometheus cannot hold the fault for longer.
        glanceWhileOverdue(run, context.root.home, isCancelled).catch(() => undefined);
        return context.withLease(run, () => holdFault(run, isCancelled));
      }),
  };
}
