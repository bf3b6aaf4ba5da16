import {
  CancellationScope,
  condition,
  getExternalWorkflowHandle,
  isCancellation,
  sleep,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import { controlId, guardId } from '../domain/ids.js';
import { CONTROL, WORKFLOW_TASK_TIMEOUT } from '../domain/protocol.js';
import { type Outcome, parseRunRequest, type TurnedAway } from '../domain/run.js';
import type { TargetCard } from '../domain/target.js';
import type { Stop } from '../domain/timeline.js';
import { passGates, seekApproval } from './admission.js';
import { guard, restoreOn } from './guard.js';
import { activities } from './policies.js';
import { RunState } from './run-state.js';

type Ending = Stop | TurnedAway;

/** The watchdog finishes its last read within this, so that the record holds it. */
const LAST_READ = '10s';

/** One run, from its gates to its record. Its id is the run's id. */
export async function experiment(input: unknown): Promise<Outcome> {
  const run = new RunState(parseRunRequest(input));
  const admitted = await passGates(run);
  if ('outcome' in admitted) return close(run, admitted);

  const steps = new CancellationScope();
  let outcome: Outcome;
  try {
    alongside(
      run,
      steps.run(() => conduct(run, admitted)),
    );
    await condition(() => run.ending !== undefined);
  } catch (error) {
    run.end(stopFor(error));
  } finally {
    steps.cancel();
    outcome = await CancellationScope.nonCancellable(() => restoreAndRecord(run));
  }
  return close(run, outcome);
}

/** The steps up to the restore. Whatever this returns, or anything alongside it, ends the run. */
async function conduct(run: RunState, card: TargetCard): Promise<Ending | null> {
  await startChild(guard, {
    workflowId: guardId(run.id),
    args: [run.id],
    parentClosePolicy: 'REQUEST_CANCEL',
    cancellationType: 'ABANDON',
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
    staticSummary: 'Restores and records its run if that is terminated or reset.',
  });
  alongside(run, activities('step').attend(run.id));

  const objection = (await takeBaseline(run)) ?? (await announce(run));
  if (objection) return objection;
  if (card.blast_radius !== 'trivial') {
    const change = (await seekApproval(run, card)) ?? (await takeBaseline(run));
    if (change) return change;
  }
  // Nobody expects a fault from a run that sat for long with no worker.
  if (Date.now() - run.goAheadAt > (card.baseline_samples * (card.poll_interval_seconds + 10) + 120) * 1000) {
    return { reason: 'interrupted', detail: 'The run was held up for too long before its inject.' };
  }

  run.enter('injecting');
  startWatchdog(run);
  const injected = await activities('once', run.host).inject(run.id);
  if ('stop' in injected) return injected.stop;
  await observe(run, card, injected.faultAt);
  return null;
}

function takeBaseline(run: RunState): Promise<Stop | null> {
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

/** It outlives the other steps, since the service is watched until the restore begins. */
function startWatchdog(run: RunState): void {
  run.isWatchdogRunning = true;
  const watching = CancellationScope.nonCancellable(() => activities('step', run.host).watchService(run.id));
  alongside(
    run,
    watching.finally(() => (run.isWatchdogRunning = false)),
  );
}

/** Once every signal has come or is past its grace, the watchdog takes a last look at the service and ends the fault. */
async function observe(run: RunState, card: TargetCard, faultAt: number): Promise<void> {
  const { pollProbe, checkAlert, settle } = activities('step', run.host);
  Object.assign(run.status, { fault_at: faultAt, alerted_at: card.alert_sources.map(() => null) });
  run.enter('observing');

  const detection = async (): Promise<void> => {
    const { at, stop } = await pollProbe(run.id, 'answered');
    run.status.detected_at = at;
    run.end(stop);
    if (!stop)
      alongside(
        run,
        pollProbe(run.id, 'restore').then((later) => later.stop),
      );
  };
  const alert = async (index: number): Promise<void> => {
    const { at, stop } = await checkAlert(run.id, index);
    run.status.alerted_at[index] = at;
    run.end(stop);
  };
  const hold = card.min_hold_seconds > 0 ? sleep(card.min_hold_seconds * 1000) : undefined;
  await Promise.all([detection(), ...card.alert_sources.map((_, index) => alert(index)), hold]);
  if (!run.ending) await settle(run.id);
}

async function restoreAndRecord(run: RunState): Promise<Outcome> {
  const ending = run.ending ?? { reason: 'interrupted' };
  const turnedAway = 'outcome' in ending ? ending : null;
  if (!turnedAway) run.enter('restoring');
  await restoreOn(run.host, run.id, 'outcome' in ending ? { reason: 'interrupted' } : ending, 'workflow');
  if (run.isWatchdogRunning) await condition(() => !run.isWatchdogRunning, LAST_READ);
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
    run.enter('done', outcome);
    return outcome;
  });
}

function alongside(run: RunState, work: Promise<Ending | null | undefined>): void {
  work.then(
    (ending) => run.end(ending),
    (error: unknown) => run.end(stopFor(error)),
  );
}

const stopFor = (error: unknown): Stop =>
  isCancellation(error)
    ? { reason: 'cancelled' }
    : { reason: 'interrupted', detail: 'A step was lost with its worker, or the workflow was reset.' };
