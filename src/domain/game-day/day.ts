// This module describes a game day under way: its request, each target's turn, what ends it early, and its exit code.
import type { Answering } from '../answers.js';
import { parseSignedRequest, type SignedRequest } from '../approval/signatures.js';
import { EXIT, type ExitCode } from '../errors.js';
import type { GateId } from '../gate-id.js';
import { isFields } from '../json.js';
import type { RunRecord } from '../record.js';
import { exitCodeOf, type Outcome, type TurnedAway } from '../run.js';
import { oneLine } from '../text.js';
import { judge } from '../verdict/judge.js';
import type { Planned } from './plan.js';

/** All that a client says. The worker reads everything else from the registry. */
export interface DayRequest {
  targets: string[];
  requested_by: string;
  signed?: SignedRequest;
}

/** A recorded run in brief, since a day of whole records would outgrow one of Temporal's payloads. */
export interface BriefRecord extends Pick<RunRecord, 'verdict' | 'abort_reason' | 'restore_confirmed'> {
  outcome: 'recorded';
  record_path: string;
  audit_head: string;
  is_critical: boolean;
}

/** A run that ended with no outcome, so nothing can be said of its fault. */
export interface LostRun extends Omit<TurnedAway, 'outcome'> {
  outcome: 'lost';
  stranded: boolean;
}

export type TurnResult = BriefRecord | TurnedAway | LostRun;

/** One target's place in the day. */
export interface Turn {
  target: string;
  run_id: string;
  /** Null until its run has ended, and for good if the day ends first. */
  result: TurnResult | null;
}

/** Why a day ended early, in the words with which its remaining targets are turned away. */
export interface DayEnding extends Omit<TurnedAway, 'target'> {
  exit_code: ExitCode;
}

/** The result of the workflow, once the day is over. */
export interface Day {
  id: string;
  turns: Turn[];
  ending: DayEnding | null;
}

/** How far a day has come. */
export interface DayProgress extends Day {
  phase: 'preflight' | 'announcing' | 'awaiting_approval' | 'running' | 'done';
  /** In epoch milliseconds. */
  since: number;
  /** In the order of `turns`. */
  plan: Planned[];
  announced: RunRecord['announced'];
  /** The id of the run whose turn it is. */
  current: string | null;
}

/** The answer to a day's `status` query. */
export interface DayStatus extends DayProgress, Answering {
  /** The day's page in Temporal's UI. */
  link: string | null;
}

const ending = (gate: GateId, reason: string, exit_code: ExitCode): DayEnding => ({
  outcome: 'refused',
  gate,
  reason,
  exit_code,
});

export const refusedDay = (gate: GateId, reason: string): DayEnding => ending(gate, reason, EXIT.refused);
export const stoppedDay = (why: string): DayEnding =>
  ending('game_day', `The game day ended early: ${why}.`, EXIT.aborted);
export const KILLED = ending('kill_switch', 'The kill switch ended the game day.', EXIT.aborted);
export const CANCELLED = stoppedDay('it was cancelled');

/** A day may be started by hand from Temporal's UI, with just a list of ids as its input. */
export function parseDayRequest(input: unknown): DayRequest {
  const given = isFields(input) ? input : { targets: input };
  const text = (value: unknown): string => (typeof value === 'string' ? oneLine(value, 100) : '');
  const signed = parseSignedRequest(given.signed);
  return {
    targets: [given.targets].flat().map((id) => text(id) || '(no target)'),
    requested_by: text(given.requested_by) || 'unknown',
    ...(signed && { signed }),
  };
}

export function briefOf(outcome: Outcome): TurnResult {
  if (outcome.outcome !== 'recorded') return outcome;
  const { record, record_path, audit_head } = outcome;
  const { verdict, abort_reason, restore_confirmed } = record;
  const is_critical = judge(record.timeline, record.rules).severity === 'critical';
  return { outcome: 'recorded', verdict, abort_reason, restore_confirmed, record_path, audit_head, is_critical };
}

export function lostRun(target: string, stranded: boolean): LostRun {
  const reason = stranded
    ? 'The run is stranded, and its fault may be live. Run "smith recover".'
    : 'The run was lost with its workflow, worker or server. "smith status" shows what is in flight.';
  return { outcome: 'lost', target, gate: 'game_day', reason, stranded };
}

/** Null if the day goes on after this result. Whoever stops one of its runs does not expect the next fault. */
export function endingAfter(target: string, result: TurnResult): DayEnding | null {
  if (result.outcome === 'lost') return stoppedDay(`the run of ${target} was lost`);
  if (result.outcome !== 'recorded') return result.gate === 'kill_switch' ? KILLED : null;
  if (result.restore_confirmed === false) return stoppedDay(`the recovery of ${target} is not confirmed`);
  if (result.is_critical) return stoppedDay(`${target} raised a critical finding`);
  if (result.abort_reason === 'kill_switch') return KILLED;
  return result.abort_reason === 'cancelled' ? stoppedDay(`the run of ${target} was cancelled`) : null;
}

/** A target that the day never reached is turned away for the reason that ended the day. */
export function resultOfTurn({ target, result }: Turn, { ending }: Day): TurnResult {
  const { outcome, gate, reason } = ending ?? CANCELLED;
  return result ?? { outcome, target, gate, reason };
}

/** Gravest first. A gap that was found matters more than a run that did not start. */
const GRAVITY: ExitCode[] = [EXIT.unrecovered, EXIT.aborted, EXIT.fail, EXIT.refused];

export function dayExitCode({ turns, ending }: Day): ExitCode {
  const codes = [ending?.exit_code, ...turns.map(({ result }) => result && exitCodeOfTurn(result))];
  return GRAVITY.find((code) => codes.includes(code)) ?? EXIT.ok;
}

function exitCodeOfTurn(result: TurnResult): ExitCode {
  if (result.outcome === 'lost') return result.stranded ? EXIT.unrecovered : EXIT.aborted;
  if (result.outcome !== 'recorded') return EXIT.refused;
  return exitCodeOf({ verdict: result.verdict, restore_confirmed: result.restore_confirmed });
}
