// This module gives Temporal the steps that end a run: the restore, the record, and the kill switch.

import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/client';
import { engageKillSwitch } from '../adapters/root/kill-switch.js';
import { outcomeOfRun } from '../adapters/run/current.js';
import type { Answer } from '../domain/answers.js';
import { closingMilestone } from '../domain/milestones.js';
import type { Outcome, TurnedAway } from '../domain/run.js';
import type { Restorer, Stop } from '../domain/timeline.js';
import { watchClearing } from '../run/clearing.js';
import { conclude } from '../run/conclude.js';
import { injectingHost, mayActOn, restore } from '../run/restore.js';
import type { Run } from '../run/run.js';
import { reportToTicket } from '../run/ticket.js';
import { notePath } from './alert-path.js';
import type { WorkerContext } from './context.js';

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
    if (by !== 'workflow') return restore(run, stop, by);
    const { cancellationSignal } = Context.current();
    let hasFailed = false;
    await Promise.all([
      restore(run, stop, by).catch((error: unknown) => {
        hasFailed = true;
        throw error;
      }),
      watchClearing(run, () => hasFailed || context.isLeaving || cancellationSignal.aborted),
    ]);
    await notePath(run, root.home);
  }

  return {
    findUnfinished(runId) {
      const run = outcomeOfRun(root, runId) ? undefined : context.open(runId);
      return Promise.resolve(run ? { host: injectingHost(run) } : null);
    },

    async restore(runId, stop, by) {
      const run = context.open(runId);
      if (!run) return;
      if (run.state.evidence?.sureAt) context.publish(runId, run.target, { type: 'fault_ended' });
      // A worker that may not act takes no lease, which would only hold back the failsafe that may.
      await (mayActOn(run) ? context.withLease(run, () => restoreAndSeeOut(run, stop, by)) : restore(run, stop, by));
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
