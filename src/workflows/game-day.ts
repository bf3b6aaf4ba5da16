// This module is the workflow of a game day: one announcement, one approval, and then each run in turn. A run is a
// child `experiment` whose input says nothing of the day. The worker tells from its own files what covers it.

import {
  CancellationScope,
  condition,
  defineQuery,
  defineSignal,
  getExternalWorkflowHandle,
  setCurrentDetails,
  setHandler,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import type { ApprovalTerms } from '../approvals/terms.js';
import { dayPage } from '../game-days/day-words.js';
import {
  CANCELLED,
  type Day,
  type DayEnding,
  type DayRequest,
  type DayStatus,
  dayTerms,
  KILLED,
  parseDayRequest,
  stoppedDay,
  type Turn,
} from '../game-days/day.js';
import type { Outcome, RunRequest, TurnedAway } from '../run/run-request.js';
import { EXIT } from '../shared/errors.js';
import { CONTROL, controlId, EXPERIMENT, WORKFLOW_TASK_TIMEOUT } from '../shared/protocol.js';
import { START_WITHIN_MS } from './admission.js';
import { Answers } from './answers.js';
import { activities } from './policies.js';

// What a game day shows to the outside, and what it has been told. No handler here throws or waits.
class DayState {
  readonly id = workflowInfo().workflowId;
  readonly status: DayStatus;
  readonly answers: Answers;

  constructor(readonly request: DayRequest) {
    this.status = {
      id: this.id,
      phase: 'preflight',
      since: Date.now(),
      plan: [],
      turns: [],
      current: null,
      ending: null,
      link: null,
      announced: 'not_reached',
      requested_by: request.requested_by,
      approved_by: null,
      ignored: null,
      pending_answers: 0,
      to_sign: null,
    };
    this.answers = new Answers(null, this.status, () => setCurrentDetails(dayPage(this.status)));
    setHandler(defineSignal(EXPERIMENT.kill), () => this.end(KILLED), {
      description: 'Stop the run in flight, restore, and end the game day.',
    });
    setHandler(defineQuery<DayStatus>(EXPERIMENT.status), () => this.status);
    CancellationScope.current().cancelRequested.catch(() => this.end(CANCELLED));
  }

  enter(phase: DayStatus['phase'], current: string | null = null): void {
    Object.assign(this.status, { phase, current, since: Date.now() });
    setCurrentDetails(dayPage(this.status));
  }

  /** The first reason to end stands. */
  end(ending: DayEnding | null): void {
    this.status.ending ??= ending;
  }

  isEnding = (): boolean => this.status.ending !== null;
}

export function gameDay(input: unknown): Promise<Day> {
  const day = new DayState(parseDayRequest(input));
  // A cancel only sets the day's ending, so that no step is cut short and the live run is always waited for.
  return CancellationScope.nonCancellable(async () => {
    await conduct(day).catch(() => day.end(stoppedDay('a step failed, and the log of its worker says why')));
    return close(day);
  });
}

async function conduct(day: DayState): Promise<void> {
  await open(day);
  if (!day.isEnding()) await announce(day);
  const terms = dayTerms(day.status.plan);
  if (terms && !day.isEnding()) await seekApproval(day, terms);
  // Until here the day has held the slot, and so has heard the kill switch's broadcast.
  await releaseSlot(day);
  for (const turn of day.status.turns) if (!day.isEnding()) await takeTurn(day, turn);
}

async function open(day: DayState): Promise<void> {
  day.enter('preflight');
  const isLate = Date.now() - workflowInfo().startTime.getTime() > START_WITHIN_MS;
  const { ending, ...opened } = await activities('gates').openDay(day.id, day.request, isLate);
  Object.assign(day.status, opened);
  day.end(ending);
}

async function announce(day: DayState): Promise<void> {
  day.enter('announcing');
  const announced = await activities('step').announceDay(day.id);
  if (typeof announced === 'string') day.status.announced = announced;
  else day.end(announced);
}

async function seekApproval(day: DayState, terms: ApprovalTerms): Promise<void> {
  const { awaitDayApproval, auditDayDecision } = activities('step');
  day.enter('awaiting_approval');
  const { decision, why } = await day.answers.wait(terms, awaitDayApproval(day.id), day.isEnding);
  if (day.isEnding()) return;
  await auditDayDecision(day.id, decision);
  if (decision.event === 'approval') day.status.approved_by = decision.by;
  else day.end({ outcome: 'declined', gate: 'approval', reason: why, exit_code: EXIT.refused });
}

/** If this is lost, the next run finds that the slot's holder is over. */
const releaseSlot = ({ id }: DayState): Promise<void> =>
  getExternalWorkflowHandle(controlId(workflowInfo().taskQueue))
    .signal(CONTROL.releaseSlot, id)
    .catch(() => undefined);

async function takeTurn(day: DayState, turn: Turn): Promise<void> {
  const { ending, refusal } = await activities('gates').beginTurn(day.id, turn.run_id);
  day.end(ending);
  if (day.isEnding()) return;
  day.enter('running');
  const ended = await activities('untilDone').endTurn(day.id, turn, refusal ?? (await runChild(day, turn)));
  turn.result = ended.result;
  day.end(ended.ending);
}

/** A refusal is passed on whole, since only a run that passed its gates leaves its outcome in the root. */
async function runChild(day: DayState, { run_id, target }: Turn): Promise<TurnedAway | 'recorded' | 'broken_off'> {
  const child = await startChild<(request: RunRequest) => Promise<Outcome>>(EXPERIMENT.type, {
    workflowId: run_id,
    args: [{ target, requested_by: day.status.requested_by }],
    // If the day is terminated, its run restores and records as after Ctrl-C.
    parentClosePolicy: 'REQUEST_CANCEL',
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
    staticSummary: 'A run of a game day. Its card and phase are under Current Details.',
  });
  day.enter('running', run_id);
  const ended = child.result().then(
    (outcome) => (outcome.outcome === 'recorded' ? ('recorded' as const) : outcome),
    () => 'broken_off' as const,
  );
  if (!(await Promise.race([ended, condition(day.isEnding)]))) {
    const run = getExternalWorkflowHandle(run_id);
    await (day.status.ending === KILLED ? run.signal(EXPERIMENT.kill) : run.cancel()).catch(() => undefined);
  }
  return ended;
}

async function close(day: DayState): Promise<Day> {
  const { id, turns, ending, requested_by } = day.status;
  const wasCutShort = turns.length === 0 || turns.some(({ result }) => result === null);
  const result: Day = { id, turns, ending: wasCutShort ? ending : null };
  await activities('step')
    .closeDay(result, requested_by)
    .catch(() => undefined);
  await day.answers.untilAudited();
  day.status.ending = result.ending;
  day.enter('done');
  return result;
}
