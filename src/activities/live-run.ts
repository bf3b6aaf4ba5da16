// This module gives Temporal the steps of a run from its baseline on: the fault, the restore and the record.

import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/client';
import type { Answer } from '../approvals/terms.js';
import { checkAlert } from '../claims/alert.js';
import { watchClearing } from '../claims/clearing.js';
import { pollProbe } from '../claims/detection.js';
import type { Sighting, Until } from '../claims/signal.js';
import type { Restorer, Stop } from '../claims/timeline.js';
import { closingMilestone } from '../clones/run-events.js';
import { outcomeOfRun } from '../journal/current-run.js';
import { engageKillSwitch } from '../journal/kill-switch.js';
import { isElsewhere } from '../journal/state.js';
import { conclude } from '../run/conclude.js';
import { holdFault } from '../run/drive.js';
import { takeBaseline } from '../run/health.js';
import { inject, type Injected } from '../run/inject.js';
import { reportToTicket } from '../run/linear.js';
import type { Run } from '../run/open-run.js';
import { injectingHost, mayActOn, restore } from '../run/restore.js';
import type { Outcome, TurnedAway } from '../run/run-request.js';
import { noteCheckpointWhileOverdue, noteDrillCauses, noteCheckpoint, noteLastAlerts, notePath } from './alert-path.js';
import type { WorkerContext } from './worker-context.js';

export interface FaultActivities {
  takeBaseline(this: void, runId: string): Promise<Stop | null>;
  inject(this: void, runId: string): Promise<Injected>;
  pollProbe(this: void, runId: string, until: Until): Promise<Sighting>;
  checkAlert(this: void, runId: string, index: number, until: Until): Promise<Sighting>;
  holdFault(this: void, runId: string): Promise<Stop>;
}

export function faultActivities(context: WorkerContext): FaultActivities {
  async function drivenHere(runId: string): Promise<Run> {
    const run = await context.driven(runId);
    if (run.target.zone) throw ApplicationFailure.nonRetryable("Only its zone takes this run's steps.");
    return run;
  }

  /** Work that was cut short has no answer. Failing lets another worker go on from the journal. */
  async function unlessCutShort<T>(
    runId: string,
    work: (run: Run, isCancelled: () => boolean) => Promise<T>,
  ): Promise<T> {
    const { cancellationSignal } = Context.current();
    const result = await work(await drivenHere(runId), () => cancellationSignal.aborted);
    if (cancellationSignal.aborted) throw ApplicationFailure.retryable('This attempt was cut short.');
    return result;
  }

  return {
    takeBaseline: (runId) =>
      unlessCutShort(runId, async (run, isCancelled) => {
        const objection = await takeBaseline(run, isCancelled);
        if (!objection) await noteCheckpoint(run, context.root.home);
        return objection;
      }),

    async inject(runId) {
      const run = await drivenHere(runId);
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
        noteCheckpointWhileOverdue(run, context.root.home, isCancelled).catch(() => undefined);
        return context.withLease(run, () => holdFault(run, isCancelled));
      }),
  };
}

export interface ClosingActivities {
  /** Null if the run has its outcome. */
  findUnfinished(this: void, runId: string): Promise<{ host: string | null } | null>;
  restore(this: void, runId: string, stop: Stop, by: Restorer): Promise<void>;
  record(this: void, runId: string, by: Restorer, turnedAway: TurnedAway | null): Promise<Outcome>;
  commentOnTicket(this: void, ticket: string, outcome: Outcome): Promise<boolean>;
  engageKillSwitch(this: void, answer: Answer): Promise<void>;
}

export function closingActivities(context: WorkerContext): ClosingActivities {
  const { root } = context;

  async function restoreAndSeeOut(run: Run, stop: Stop, by: Restorer): Promise<void> {
    if (by !== 'workflow' || isElsewhere(run.state)) return restore(run, stop, by);
    const { cancellationSignal } = Context.current();
    let hasFailed = false;
    await Promise.all([
      restore(run, stop, by).catch((error: unknown) => {
        hasFailed = true;
        throw error;
      }),
      watchClearing(run, () => hasFailed || context.isLeaving || cancellationSignal.aborted),
      noteLastAlerts(run, root.home),
    ]);
    await notePath(run, root.home);
    await noteDrillCauses(run);
  }

  return {
    findUnfinished(runId) {
      const run = outcomeOfRun(root, runId) ? undefined : context.open(runId);
      return Promise.resolve(run ? { host: injectingHost(run) } : null);
    },

    async restore(runId, stop, by) {
      const run = context.open(runId);
      if (!run) return;
      if (run.state.evidence?.sureAt ?? run.state.zone?.progress?.fault_at)
        context.publish(runId, run.target, { type: 'fault_ended' });
      // A worker that may not act takes no lease, which would only hold back the failsafe that may.
      const isOurs = mayActOn(run) || isElsewhere(run.state);
      await (isOurs ? context.withLease(run, () => restoreAndSeeOut(run, stop, by)) : restore(run, stop, by));
    },

    async record(runId, by, turnedAway) {
      const run = context.open(runId);
      const outcome = run
        ? await context.withLease(run, () => conclude(run, by, turnedAway ?? undefined))
        : outcomeOfRun(root, runId);
      if (!outcome)
        throw ApplicationFailure.nonRetryable("The run's private files are gone. Do all workers share one root?");
      if (run) context.publish(runId, run.target, closingMilestone(outcome));
      return outcome;
    },

    commentOnTicket: (ticket, outcome) =>
      reportToTicket(root, ticket, outcome).then(
        () => true,
        () => false,
      ),

    engageKillSwitch: ({ by, reason }) =>
      Promise.resolve(void engageKillSwitch(root, by ?? 'unnamed', reason ?? 'The kill signal was sent.')),
  };
}
