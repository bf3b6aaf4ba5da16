import type { GateId } from './gate-id.js';
import type { Verdict } from './record.js';

type Json = string | number | boolean | null | undefined | Json[] | { [field: string]: Json };

type CloneEventName =
  | 'clone_spawned'
  | 'clone_refused'
  | 'clone_teardown'
  | 'clone_report'
  | 'concern'
  | 'anomaly'
  | 'cap_requested'
  | 'cap_changed'
  | 'cap_declined'
  | 'quarantine_proposed'
  | 'quarantine_approved'
  | 'quarantine_rejected'
  | 'quarantine_released';

/** What is written to the audit log. The log adds the time and the chain. */
export type AuditEvent =
  | { event: 'refusal'; target: string; run_id: string | null; gate: GateId; reason: string; by: string }
  | { event: 'approval' | 'decline'; target: string; run_id: string; by: string; reason: string | null }
  | { event: 'inject'; target: string; run_id: string; action: string }
  /** `path` is from the root, and `sha256` is of the file's bytes. */
  | { event: 'record'; target: string; run_id: string; verdict: Verdict; path: string; sha256: string }
  | { event: 'recovery'; target: string; run_id: string; confirmed: boolean; by: string }
  | { event: 'kill_switch_engaged' | 'kill_switch_lifted'; by: string; reason: string }
  | { event: CloneEventName; [field: string]: Json };

/** A line of the log as it is read. A later version may write events and fields that this one does not know. */
export interface AuditLine {
  /** In ISO 8601. */
  at: string;
  event: string;
  /** The hash of the line before; null on the first. */
  prev: string | null;
  hash: string;
  [field: string]: unknown;
}

/** A file, or a line of one, that cannot be taken as evidence. */
export interface Damage {
  /** From the root. */
  path: string;
  line?: number;
  problem: string;
}

export const placeOf = ({ path, line }: Damage): string => (line === undefined ? path : `${path}:${line}`);
