// This module describes a run from the outside: its request, its phases, its status and its outcome.
import type { Answering } from './answers.js';
import { parseSignedRequest, type SignedRequest } from './approval/signatures.js';
import { EXIT, type ExitCode } from './errors.js';
import type { GateId } from './gate-id.js';
import type { RunRecord, StoredRecord } from './record.js';
import type { TargetCard } from './target.js';
import { oneLine } from './text.js';
import { isTicket } from './ticket.js';

export type Phase =
  | 'preflight'
  | 'baseline'
  | 'announcing'
  | 'awaiting_approval'
  | 'injecting'
  | 'observing'
  | 'restoring'
  | 'recording'
  | 'done';

/** All that a client says. The worker reads everything else from the registry. */
export interface RunRequest {
  target: string;
  requested_by: string;
  /** A scheduled run waits for its turn where another would be refused. */
  scheduled?: boolean;
  /** The Linear ticket that gets the result. */
  ticket?: string;
  signed?: SignedRequest;
}

export interface GateResult {
  gate: GateId;
  passed: boolean;
  detail: string;
  warning?: string;
}

/** The run ended with no record, and nothing was injected. */
export interface TurnedAway {
  outcome: 'refused' | 'declined';
  target: string;
  gate: GateId;
  reason: string;
}

export interface Recorded {
  outcome: 'recorded';
  record: RunRecord;
  /** Paths are from the root. */
  record_path: string;
  finding_path: string | null;
  audit_head: string;
}

export type Outcome = Recorded | TurnedAway;

/** `gates` goes up to the first that failed. */
export type Preflight = { target: string; gates: GateResult[] } & (
  { card: TargetCard; refusal: null } | { card: TargetCard | null; refusal: TurnedAway }
);

/** The answer to an experiment's `status` query. Times are epoch milliseconds. */
export interface RunStatus extends Answering {
  run_id: string;
  target: string;
  phase: Phase;
  since: number;
  preflight: Preflight | null;
  /** The run's page in Temporal's UI. */
  link: string | null;
  announced: RunRecord['announced'];
  fault_at: number | null;
  detected_at: number | null;
  /** One for each alert source. */
  alerted_at: (number | null)[];
  ticket_commented: boolean;
  /** The game day with which this run was announced and approved. */
  game_day?: string;
}

export const resultOf = (outcome: Outcome): RunRecord | TurnedAway =>
  outcome.outcome === 'recorded' ? outcome.record : outcome;

export function exitCodeOf(result: Pick<StoredRecord, 'verdict' | 'restore_confirmed'> | TurnedAway): ExitCode {
  if ('outcome' in result) return EXIT.refused;
  if (result.restore_confirmed === false) return EXIT.unrecovered;
  return { PASS: EXIT.ok, FAIL: EXIT.fail, ABORTED: EXIT.aborted }[result.verdict];
}

/** The longest that a run can take from its gates to confirmed recovery, leaving out the wait for approval. */
export function longestRunMs(card: TargetCard): number {
  const baseline = card.baseline_samples * card.poll_interval_seconds;
  return (baseline + card.max_duration_seconds + 2 * card.restore_timeout_seconds) * 1000;
}

/** A run may be started by hand from Temporal's UI, with just the target's id as its input. */
export function parseRunRequest(input: unknown): RunRequest {
  const given: Record<string, unknown> = typeof input === 'object' && input !== null ? { ...input } : { target: input };
  const text = (value: unknown): string => (typeof value === 'string' ? oneLine(value, 100) : '');
  const signed = parseSignedRequest(given.signed);
  return {
    target: text(given.target) || '(no target)',
    requested_by: text(given.requested_by) || 'unknown',
    ...(given.scheduled === true && { scheduled: true }),
    ...(isTicket(text(given.ticket)) && { ticket: text(given.ticket) }),
    ...(signed && { signed }),
  };
}
