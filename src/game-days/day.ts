// This module describes a game day: its plan, its request, each target's turn, and what ends it.

import { type Definition, parseSignedRequest, type SignedRequest } from '../approvals/statements.js';
import { type Answering, type ApprovalTerms, termsOf } from '../approvals/terms.js';
import { judge } from '../claims/judge.js';
import type { RunRecord } from '../evidence/record.js';
import { exitCodeOf, type GateId, longestRunMs, type Outcome, type TurnedAway } from '../run/run-request.js';
import { EXIT, type ExitCode } from '../shared/errors.js';
import { isFields } from '../shared/json.js';
import type { TargetCard, TargetSettings } from '../shared/target.js';
import { oneLine } from '../shared/text.js';

/** Every run's record passes through the day's history, which Temporal caps at 50 MiB. */
export const MAX_DAY_TARGETS = 200;

/** What an operator asks for: the targets named, and those that fit every selector given. */
export interface GameDaySelection {
  targets: string[];
  tags?: string[];
  due?: boolean;
  /** With `due`: also those whose proof of a rule has gone stale on its server. */
  live?: boolean;
  all?: boolean;
  prod?: boolean;
}

/** A target as the registry has it now. One that is not there, or not valid, keeps its place and is refused. */
export type Planned = (Definition & { card: TargetCard }) | { target: string; definition_hash: null; card: null };

export const hasSelector = ({ tags = [], due, all }: GameDaySelection): boolean =>
  Boolean(tags.length > 0 || due || all);

/** As listed, with no repeats, except that a staging twin moves up to just before its first prod target. */
export function inOrder(ids: string[], find: (id: string) => TargetSettings | undefined): string[] {
  const listed = new Set(ids);
  const twinOf = (id: string): string[] => {
    const { env, staging_twin } = find(id) ?? {};
    return env === 'prod' && staging_twin !== undefined && listed.has(staging_twin) ? [staging_twin] : [];
  };
  return [...new Set(ids.flatMap((id) => [...twinOf(id), id]))];
}

const cardsOf = (plan: Planned[]): TargetCard[] => plan.flatMap(({ card }) => card ?? []);

export const definitionsOf = (plan: Planned[]): Definition[] =>
  plan.flatMap(({ target, definition_hash }) => (definition_hash === null ? [] : [{ target, definition_hash }]));

export const dayTerms = (plan: Planned[]): ApprovalTerms | null => termsOf(cardsOf(plan));

/** Leaves out the wait for approval. */
export const longestDayMs = (plan: Planned[]): number =>
  cardsOf(plan).reduce((total, card) => total + longestRunMs(card), 0);

/** Why these targets cannot share a day. */
export function planObjection(plan: Planned[]): string | undefined {
  if (plan.length > MAX_DAY_TARGETS)
    return `A game day takes at most ${MAX_DAY_TARGETS} targets, and this has ${plan.length}. Divide them with tags.`;
  if (dayTerms(plan)?.approvers?.length !== 0) return undefined;
  const lists = cardsOf(plan).flatMap((card) =>
    termsOf([card])?.approvers ? [`${card.id} (${card.approvers?.join(', ')})`] : [],
  );
  return `A game day has one approval, and nobody is among the approvers of all of: ${lists.join('; ')}. Run them apart.`;
}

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
