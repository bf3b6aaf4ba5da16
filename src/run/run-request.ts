// This module describes a run from the outside: its request and ticket, the gates that can turn it away, its phases and
// its status.

import { parseSignedRequest, type SignedRequest } from '../approvals/statements.js';
import type { Answering } from '../approvals/terms.js';
import type { RunRecord, StoredRecord } from '../evidence/record.js';
import { EXIT, type ExitCode } from '../shared/errors.js';
import type { TargetCard } from '../shared/target.js';
import { mentions, oneLine } from '../shared/text.js';

/** A Linear identifier such as SEC-123. A target's id is in lower case, so neither is taken for the other. */
export const isTicket = (word: string): boolean => /^[A-Z][A-Z0-9]{0,9}-\d{1,9}$/.test(word);

/** The ids that a ticket's Markdown names whole. Linear's editor may put a backslash before a hyphen. */
export function targetsNamedIn(text: string, ids: string[]): string[] {
  const plain = text.replace(/\\([-_.])/g, '$1').toLowerCase();
  return ids.filter((id) => plain.includes(id) && mentions(plain, id));
}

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

/** In the order in which they are checked. */
export const GATES = [
  'enrolled',
  'owner_signoff',
  'hard_deny',
  'kill_switch',
  'concurrency',
  'business_hours',
  'blackout',
  'staging_pass',
  'probe',
  'cooldown',
  'quarantine',
] as const;

/** The gates, and the other steps that can turn a run away. */
export type GateId =
  | (typeof GATES)[number]
  | 'actions'
  | 'zone'
  | 'storage'
  | 'announcement'
  | 'approval'
  | 'expired'
  | 'run_id'
  | 'ticket'
  | 'game_day'
  | 'cancelled';
