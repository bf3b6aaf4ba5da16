// This module is the workflow of one run, and reads from top to bottom as its runbook. Its id is the run's id.

import {
  CancellationScope,
  condition,
  getExternalWorkflowHandle,
  isCancellation,
  workflowInfo,
} from '@temporalio/workflow';
import { termsOf } from '../approvals/terms.js';
import type { Stop } from '../claims/timeline.js';
import { beforeBaseline010, beforeRecord010, fault010 } from '../compat/release-0.1-workflow.js';
import { type Outcome, parseRunRequest, type TurnedAway } from '../run/run-request.js';
import { CONTROL, controlId, guardId } from '../shared/protocol.js';
import type { TargetCard } from '../shared/target.js';
import { passGates, seekApproval } from './admission.js';
import { restoreOn, startGuard } from './guard.js';
import { activities } from './policies.js';
import { RunState } from './run-state.js';

type Ending = Stop | TurnedAway;

const LOST_STEP: Stop = {
  reason: 'interrupted',
  detail: 'A step was lost with its worker, or the workflow was reset.',
};

export async function experiment(input: unknown): Promise<Outcome> {
  const run = new RunState(parseRunRequest(input));
  const card = await passGates(run);
  if ('outcome' in card) return close(run, card);

  const steps = new CancellationScope();
  const killed = condition(() => run.ending !== undefined);
  let outcome: Outcome;
  try {
    run.end(await Promise.race([steps.run(() => runSteps(run, card)), killed.then(() => undefined)]));
  } catch (error) {
    run.end(isCancellation(error) ? { reason: 'cancelled' } : LOST_STEP);
  } finally {
    steps.cancel();
    outcome = await CancellationScope.nonCancellable(() => restoreAndRecord(run, card));
  }
  return close(run, outcome);
}

/** The steps up to the restore. Each gives a reason to end the run, or null to go on. */
async function runSteps(run: RunState, card: TargetCard): Promise<Ending> {
  await startGuard(run.id);
  beforeBaseline010(run);

  const objection = (await takeBaseline(run, card)) ?? (await announce(run));
  if (objection) return objection;
  const terms = termsOf([card]);
  // A run of a game day comes approved.
  if (terms && run.status.approved_by === null) {
    const change = (await seekApproval(run, terms)) ?? (await takeBaseline(run, card));
    if (change) return change;
  }
  // Nobody expects a fault from a run that sat for long with no worker.
  if (Date.now() - run.goAheadAt > (card.baseline_samples * (card.poll_interval_seconds + 10) + 120) * 1000)
    return { reason: 'interrupted', detail: 'The run was held up for too long before its inject.' };

  if (card.zone) return runInZone(run, card);
  run.enter('injecting');
  return fault010(run, card) ?? injectAndObserve(run, card);
}

/** A zone takes its baseline once it has the grant. */
function takeBaseline(run: RunState, card: TargetCard): Promise<Stop | null> | null {
  if (card.zone) return null;
  run.enter('baseline');
  return activities('step', run.host).takeBaseline(run.id);
}

async function announce(run: RunState): Promise<TurnedAway | null> {
  run.enter('announcing');
  const announced = await activities('step').announce(run.id);
  if (typeof announced !== 'string') return announced;
  run.status.announced = announced;
  return null;
}

/** The signals are watched from the inject's start. Each activity returns once the journal holds a reason to stop. */
async function injectAndObserve(run: RunState, card: TargetCard): Promise<Stop> {
  const { holdFault, pollProbe, checkAlert } = activities('step', run.host);
  run.status.alerted_at = card.alert_sources.map(() => null);

  const inject = async (): Promise<void> => {
    const injected = await activities('once', run.host).inject(run.id);
    if ('stop' in injected) return;
    run.status.fault_at = injected.faultAt;
    run.enter('observing');
  };
  const watchProbe = async (): Promise<void> => {
    if (card.drill) return;
    const { at, stop } = await pollProbe(run.id, 'answered');
    run.status.detected_at = at;
    if (!stop) await pollProbe(run.id, 'restore');
  };
  const watchAlerts = async (_: string, index: number): Promise<void> => {
    const { at, stop } = await checkAlert(run.id, index, 'answered');
    run.status.alerted_at[index] = at;
    if (!stop) await checkAlert(run.id, index, 'restore');
  };
  const [stop] = await Promise.all([holdFault(run.id), inject(), watchProbe(), ...card.alert_sources.map(watchAlerts)]);
  return stop;
}

/** The zone takes every step up to the restore by itself, and this only shows how far it has come. */
async function runInZone(run: RunState, card: TargetCard): Promise<Stop> {
  run.status.alerted_at = card.alert_sources.map(() => null);
  run.enter('baseline');
  await activities('once', run.host).grantZone(run.id);
  for (;;) {
    const { fault_at, detected_at, alerted_at } = run.status;
    const { sighted, stop } = await activities('step').followZone(run.id, { fault_at, detected_at, alerted_at });
    Object.assign(run.status, sighted);
    if (stop) return stop;
    if (fault_at === null && sighted.fault_at !== null) run.enter('observing');
  }
}

async function restoreAndRecord(run: RunState, card: TargetCard): Promise<Outcome> {
  const ending = run.ending ?? LOST_STEP;
  const [stop, turnedAway] = 'outcome' in ending ? [{ reason: 'interrupted' } as const, ending] : [ending, null];
  if (!turnedAway) run.enter('restoring');
  await restoreOn(card.host_independent ? null : run.host, run.id, stop, 'workflow');
  await beforeRecord010(run);
  run.enter('recording');
  return activities('untilDone').record(run.id, 'workflow', turnedAway);
}

function close(run: RunState, outcome: Outcome): Promise<Outcome> {
  return CancellationScope.nonCancellable(async () => {
    const control = getExternalWorkflowHandle(controlId(workflowInfo().taskQueue));
    await Promise.allSettled([
      // If this is lost, the next run finds that the slot's holder is over.
      control.signal(CONTROL.releaseSlot, run.id),
      // After a reset, the guard is the child of an earlier execution, and closing this one would not end it.
      getExternalWorkflowHandle(guardId(run.id)).cancel(),
    ]);
    const { ticket } = run.request;
    if (ticket)
      run.status.ticket_commented = await activities('step')
        .commentOnTicket(ticket, outcome)
        .catch(() => false);
    await run.answers.untilAudited();
    run.enter('done', outcome);
    return outcome;
  });
}
