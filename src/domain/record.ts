import type { ProbeStatus } from './readings.js';
import type { BlastRadius, Env } from './target.js';
import type { AbortReason, Restorer, Rules, Timeline } from './timeline.js';

export type Verdict = 'PASS' | 'FAIL' | 'ABORTED';

export interface BaselineSample {
  status: ProbeStatus;
  latency_ms: number | null;
  checked_at: string;
}

export interface SignalResult {
  fired: boolean;
  within_sla: boolean;
  elapsed_s: number | null;
}

export interface AlertResult extends SignalResult {
  source: string;
}

/** The least that a reader accepts. */
export interface BaseRecord {
  target: string;
  env: Env;
  system: string;
  /** When the run started, in ISO 8601. */
  timestamp: string;
  hypothesis: string;
  baseline: BaselineSample[];
  inject_action: string;
  restore_action: string;
  probe_transitions: { at: string; status: ProbeStatus; note: string }[];
  detection: SignalResult;
  alert: AlertResult;
  /** `held` is null when failover was not claimed or could not be judged. */
  failover: { claimed: boolean; held: boolean | null };
  verdict: Verdict;
  abort_reason: AbortReason | null;
  /** Null when nothing was injected. */
  restore_confirmed: boolean | null;
}

/** What Smith writes. */
export interface RunRecord extends BaseRecord {
  schema_version: 1;
  run_id: string;
  owner: string;
  project: string;
  blast_radius: BlastRadius;
  alert: AlertResult & { sources: AlertResult[]; delivery_checked: boolean };
  failover: BaseRecord['failover'] & { samples: number; longest_gap_s: number | null };
  /** Why the verdict is what it is, and what it does not show: one sentence each. */
  reasons: string[];
  /** Names as they were claimed: a signal proves no identity. */
  requested_by: string;
  approved_by: string | null;
  announced: 'slack' | 'printed_only' | 'not_reached';
  definition_hash: string;
  restored_by: Restorer | null;
  finding_id: string | null;
  rules: Rules;
  timeline: Timeline;
}

export type StoredRecord = BaseRecord | RunRecord;

export const hasTimeline = (record: StoredRecord): record is RunRecord => 'timeline' in record;
