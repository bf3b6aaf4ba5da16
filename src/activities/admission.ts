// This module gives Temporal the steps before the baseline and around the approval: gates, announcement and decision.

import { ApplicationFailure } from '@temporalio/client';
import { appendAudit, readAudit } from '../adapters/evidence/audit-log.js';
import { outcomeOfRun } from '../adapters/run/current.js';
import { signaturesOf } from '../adapters/signing/two-signers.js';
import { postToSlack, slackIsSetUp } from '../adapters/slack/post.js';
import { hostId } from '../adapters/system/processes.js';
import type { Decision } from '../domain/answers.js';
import { EXIT, safeMessage, SmithError } from '../domain/errors.js';
import { announcement } from '../domain/messages.js';
import type { Outcome, RunRequest, TurnedAway } from '../domain/run.js';
import { cardOf } from '../domain/target.js';
import { conclude } from '../run/conclude.js';
import { checkGates, refusedAt } from '../run/preflight.js';
import { auditRefusal } from '../run/refusal.js';
import { firstExecutionOf } from '../temporal/control-client.js';
import { begin, type Begun } from './begin.js';
import { currentExecution, type WorkerContext } from './context.js';
import { claimTurn } from './turn.js';

export type Admission =
  | ({ kind: 'checked'; host: string | null; link: string | null } & Begun)
  | { kind: 'wait' }
  /** The workflow was reset to before its gates. */
  | { kind: 'over'; outcome: Outcome };

export interface AdmissionActivities {
  admit(
    this: void,
    runId: string,
    request: RunRequest,
    timing: { isLate: boolean; mayWait: boolean },
  ): Promise<Admission>;
  announce(this: void, runId: string): Promise<'slack' | 'printed_only' | TurnedAway>;
  awaitApproval(this: void, runId: string): Promise<void>;
  auditDecision(this: void, runId: string, decision: Decision): Promise<void>;
  recheckGates(this: void, runId: string): Promise<{ refusal: TurnedAway | null; host: string | null }>;
}

const TOO_LATE = 'No worker took this run up in time, and a run is never made up late. Start it again.';

const NOW_SIGNED = 'The target has been given signed_approval since this run was requested. Start it again.';

const ID_TAKEN = 'An earlier run had this id. Start the workflow with an id of its own.';

export function admissionActivities(context: WorkerContext): AdmissionActivities {
  const { root, client } = context;

  /** Whether the id is new to the root, this execution's own, its own from before a reset, or another run's. */
  async function ownerOfId(runId: string): Promise<'nobody' | 'self' | 'reset' | 'other'> {
    const pinnedBy = context.open(runId)?.state.pinned.execution;
    if (pinnedBy === currentExecution()) return 'self';
    const isKnown = pinnedBy !== undefined || outcomeOfRun(root, runId) !== undefined;
    if (!isKnown)
      return readAudit(root).lines.some(({ event, run_id }) => event === 'record' && run_id === runId)
        ? 'other'
        : 'nobody';
    const first = await firstExecutionOf(client, runId, currentExecution());
    return first !== currentExecution() && (pinnedBy ?? first) === first ? 'reset' : 'other';
  }

  return {
    async admit(runId, request, { isLate, mayWait }) {
      const owner = await ownerOfId(runId);
      if (owner === 'reset')
        return {
          kind: 'over',
          outcome: outcomeOfRun(root, runId) ?? (await conclude(await context.driven(runId), 'workflow')),
        };

      const pinned = owner === 'self' ? context.open(runId)?.target : undefined;
      const checked =
        owner === 'other'
          ? refusedAt(request.target, 'run_id', ID_TAKEN)
          : isLate
            ? refusedAt(request.target, 'expired', TOO_LATE)
            : await checkGates(root, request.target, {
                live: true,
                pinned,
                findObstacle: () => claimTurn(context, runId),
              });
      if (checked.preflight.refusal?.gate === 'concurrency' && mayWait) return { kind: 'wait' };
      const { preflight, mandate } = await begin(context, runId, request, checked);
      if (preflight.refusal) {
        await auditRefusal(root, preflight.refusal, owner === 'other' ? null : runId, request.requested_by);
        if (preflight.card)
          context.publish(runId, preflight.card, { type: 'run_refused', gate: preflight.refusal.gate });
      }
      return { kind: 'checked', preflight, mandate, host: hostId(), link: context.linkTo(runId, currentExecution()) };
    },

    async announce(runId) {
      const run = await context.driven(runId);
      const { stop, announced, pinned } = run.state;
      if (stop ?? announced) return announced ?? 'printed_only';
      await run.note({ type: 'phase', phase: 'announcing' });
      const how = slackIsSetUp() ? 'slack' : 'printed_only';
      try {
        const facts = { id: runId, requestedBy: pinned.requested_by, link: context.linkTo(runId, currentExecution()) };
        if (how === 'slack') await postToSlack(pinned.slack, root.home, announcement(cardOf(run.target), facts));
      } catch (error) {
        const reason = `The announcement could not be posted, and no run goes unannounced. ${safeMessage(error)}`;
        return { outcome: 'refused', target: run.target.id, gate: 'announcement', reason };
      }
      await run.note({ type: 'announced', how });
      return how;
    },

    async awaitApproval(runId) {
      const run = await context.driven(runId);
      // As after a reset. Nobody is asked to approve a run that can no longer inject.
      if (run.state.stop) throw ApplicationFailure.nonRetryable('The run was stopped.');
      await run.note({ type: 'phase', phase: 'awaiting_approval' });
    },

    async auditDecision(runId, decision) {
      const run = await context.driven(runId);
      const signatures = signaturesOf(root, runId, currentExecution());
      if (decision.event === 'approval' && run.target.signed_approval && signatures?.approval?.by !== decision.by)
        throw new SmithError('No worker has checked a signature for this approval.', EXIT.usage);
      await appendAudit(root, { ...decision, target: run.target.id, run_id: runId }, { key: `decision:${runId}` });
      if (decision.event === 'approval') await run.note({ type: 'approved', by: decision.by, signatures });
    },

    async recheckGates(runId) {
      const run = await context.driven(runId);
      const { target } = run;
      await run.note({ type: 'phase', phase: 'preflight' });
      const options = { live: true, pinned: target, findObstacle: () => claimTurn(context, runId) };
      const checked = await checkGates(root, target.id, options).catch((error: unknown) =>
        refusedAt(target.id, 'enrolled', safeMessage(error)),
      );
      const isNowSigned = checked.target?.signed_approval === true && !target.signed_approval;
      const { preflight } = isNowSigned ? refusedAt(target.id, 'approval', NOW_SIGNED) : checked;
      return { refusal: preflight.refusal, host: hostId() };
    },
  };
}
