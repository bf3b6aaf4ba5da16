// This module gives Temporal the steps before the baseline and around the approval: gates, announcement and decision.

import { readFileSync } from 'node:fs';
import { ApplicationFailure } from '@temporalio/client';
import type { Decision } from '../approvals/terms.js';
import { signaturesOf } from '../approvals/two-signers.js';
import { appendFromWorkflow, readAudit } from '../evidence/audit-log.js';
import { outcomeOfRun } from '../journal/current-run.js';
import { orNothing } from '../platform/files.js';
import { hostId } from '../platform/processes.js';
import type { Root } from '../platform/root.js';
import { firstExecutionOf } from '../platform/temporal/control-client.js';
import { shownFor, whyNotCovered } from '../run/approval-check.js';
import { conclude } from '../run/conclude.js';
import { announcement } from '../run/messages.js';
import { checkGates, refusedAt } from '../run/preflight.js';
import { auditRefusal } from '../run/publish.js';
import type { Outcome, RunRequest, TurnedAway } from '../run/run-request.js';
import { postToSlack, slackIsSetUp } from '../run/slack-post.js';
import { misuse, safeMessage } from '../shared/errors.js';
import { cardOf } from '../shared/target.js';
import { begin, type Begun } from './approval.js';
import { claimTurn, currentExecution, type WorkerContext } from './worker-context.js';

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

const ID_TAKEN = 'An earlier run had this id. Start the workflow with an id of its own.';

/** Checking a long log is slow, and a new id is nowhere in its text. */
const wasRecorded = (root: Root, runId: string): boolean =>
  orNothing(() => readFileSync(root.audit).includes(JSON.stringify(runId))) !== false &&
  readAudit(root).lines.some(({ event, run_id }) => event === 'record' && run_id === runId);

export function admissionActivities(context: WorkerContext): AdmissionActivities {
  const { root, client } = context;

  /** Whether the id is new to the root, this execution's own, its own from before a reset, or another run's. */
  async function ownerOfId(runId: string): Promise<'nobody' | 'self' | 'reset' | 'other'> {
    const pinnedBy = context.open(runId)?.state.pinned.execution;
    if (pinnedBy === currentExecution()) return 'self';
    const isKnown = pinnedBy !== undefined || outcomeOfRun(root, runId) !== undefined;
    if (!isKnown) return wasRecorded(root, runId) ? 'other' : 'nobody';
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
        throw misuse('No worker has checked a signature for this approval.');
      await appendFromWorkflow(
        root,
        { ...decision, target: run.target.id, run_id: runId },
        { key: `decision:${runId}` },
      );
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
      const change = checked.target && whyNotCovered(root, target.id, shownFor(run.state.pinned));
      const { preflight } = change ? refusedAt(target.id, 'approval', change) : checked;
      return { refusal: preflight.refusal, host: hostId() };
    },
  };
}
