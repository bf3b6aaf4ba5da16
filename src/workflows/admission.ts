// This module takes a run through its gates and its approval.

import { CancellationScope, sleep, workflowInfo } from '@temporalio/workflow';
import type { ApprovalTerms } from '../approvals/terms.js';
import type { Outcome, TurnedAway } from '../run/run-request.js';
import type { TargetCard } from '../shared/target.js';
import { activities } from './policies.js';
import type { RunState } from './run-state.js';

/** A run that no worker took up in this time is refused: nothing is ever made up late. */
export const START_WITHIN_MS = 60_000;
/** How long a scheduled run waits for the slot. With the longest pause, that is about 5,000 history events. */
const TURN_WITHIN_MS = 4 * 3_600_000;
const LONGEST_PAUSE_MS = 30_000;

/** The card of a run that now holds the slot and has its definition pinned, or else the run's outcome. */
export async function passGates(run: RunState): Promise<TargetCard | Outcome> {
  run.enter('preflight');
  const startedAt = workflowInfo().startTime.getTime();
  for (;;) {
    const waitedMs = Date.now() - startedAt;
    const timing = {
      isLate: Date.now() - run.goAheadAt > START_WITHIN_MS,
      mayWait: run.request.scheduled === true && waitedMs < TURN_WITHIN_MS,
    };
    // Not cancellable, or a run could take the slot and pin its definition without the workflow knowing.
    const admission = await CancellationScope.nonCancellable(() =>
      activities('gates').admit(run.id, run.request, timing),
    );
    if (admission.kind === 'over') return admission.outcome;
    if (admission.kind === 'checked') {
      const { preflight, host, link, mandate } = admission;
      Object.assign(run.status, { preflight, link }, mandate);
      run.host = host;
      return preflight.refusal ?? preflight.card;
    }
    const pauseMs = Math.min(1000 + waitedMs / 10, LONGEST_PAUSE_MS);
    run.goAheadAt = Date.now() + pauseMs;
    await sleep(pauseMs);
  }
}

/** Null after a yes, if the gates still pass on today's files. */
export async function seekApproval(run: RunState, terms: ApprovalTerms): Promise<TurnedAway | null> {
  const { awaitApproval, auditDecision } = activities('step');
  run.enter('awaiting_approval');
  const { decision, why } = await run.answers.wait(terms, awaitApproval(run.id));
  run.goAheadAt = Date.now();
  await auditDecision(run.id, decision);
  if (decision.event === 'decline')
    return { outcome: 'declined', target: run.request.target, gate: 'approval', reason: why };

  run.status.approved_by = decision.by;
  run.enter('preflight');
  const { refusal, host } = await activities('gates').recheckGates(run.id);
  run.host = host;
  return refusal;
}
