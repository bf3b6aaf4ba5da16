import { ApplicationFailure } from '@temporalio/client';
import { engageKillSwitch } from '../adapters/root/kill-switch.js';
import { RunFolder } from '../adapters/run/folder.js';
import type { Answer } from '../domain/answers.js';
import { closingMilestone } from '../domain/milestones.js';
import type { Outcome, TurnedAway } from '../domain/run.js';
import type { Restorer, Stop } from '../domain/timeline.js';
import { conclude } from '../run/conclude.js';
import { injectingHost, mayActOn, restore } from '../run/restore.js';
import { reportToTicket } from '../run/ticket.js';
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
  return {
    findUnfinished(runId) {
      const run = new RunFolder(root, runId).has('outcome') ? undefined : context.open(runId);
      return Promise.resolve(run ? { host: injectingHost(run) } : null);
    },

    async restore(runId, stop, by) {
      const run = context.open(runId);
      if (!run) return;
      const undoing = restore(run, stop, by);
      if (run.folder.has('fault_at')) context.publish(runId, run.card, { type: 'fault_ended' });
      await undoing;
    },

    async record(runId, by, turnedAway) {
      const run = context.open(runId);
      const outcome = run
        ? await conclude(run, by, turnedAway ?? undefined)
        : new RunFolder(root, runId).read('outcome');
      if (!outcome)
        throw ApplicationFailure.nonRetryable("The run's private files are gone. Do all workers share one root?");
      if (run) context.publish(runId, run.card, closingMilestone(outcome));
      return outcome;
    },

    commentOnTicket: (ticket, outcome) =>
      reportToTicket(root, ticket, outcome).then(
        () => true,
        () => false,
      ),

    engageKillSwitch({ by, reason }) {
      // The restore starts from here if it can, which saves the round trips to the experiment. That then joins it.
      const run = context.inflight();
      if (run && mayActOn(run)) restore(run, { reason: 'kill_switch' }, 'workflow').catch(() => undefined);
      return Promise.resolve(void engageKillSwitch(root, by ?? 'unnamed', reason ?? 'The kill signal was sent.'));
    },
  };
}
