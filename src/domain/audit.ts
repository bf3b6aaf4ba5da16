import type { GateId } from './gate-id.js';
import type { Verdict } from './record.js';

/** What is written to the audit log. The log adds the time and the chain. */
export type AuditEvent =
  | { event: 'refusal'; target: string; run_id: string | null; gate: GateId; reason: string; by: string }
  | { event: 'approval' | 'decline'; target: string; run_id: string; by: string; reason: string | null }
  | { event: 'inject'; target: string; run_id: string; action: string }
  /** `path` is from the root, and `sha256` is of the file's bytes. */
  | { event: 'record'; target: string; run_id: string; verdict: Verdict; path: string; sha256: string }
  | { event: 'recovery'; target: string; run_id: string; confirmed: boolean; by: string }
  | { event: 'kill_switch_engaged' | 'kill_switch_lifted'; by: string; reason: string };
