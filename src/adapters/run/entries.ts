import type { BaselineSample, RunRecord } from '../../domain/record.js';
import type { Outcome, Phase } from '../../domain/run.js';
import type { Settings } from '../../domain/settings.js';
import type { Target } from '../../domain/target.js';
import type { AlertTrace, Restoration, Restorer, Span, Stop } from '../../domain/timeline.js';
import type { ProcessId } from '../system/processes.js';

/** What a run injects and restores, fixed when it passes its gates. */
export interface Pinned {
  target: Target;
  definition_hash: string;
  slack: Settings['slack'];
  requested_by: string;
  started_at: number;
  /** Temporal's id for this execution of the workflow. A reset makes a new one. */
  execution: string;
}

export interface RunningAction {
  process: ProcessId;
  /** When the action's time is up. */
  deadline: number;
}

/** Both are null when nothing was injected. */
export interface Undoing {
  inject_at: number | null;
  restoration: Restoration | null;
}

/**
 * What the workflow, its guard, the failsafe and `smith recover` share about one run: one small file each, in the order
 * in which they appear. Times are epoch milliseconds. A run that is open during an upgrade keeps these files, so their
 * shapes may only grow.
 */
export interface Entries {
  pinned: Pinned;
  progress: { target: string; phase: Phase; since: number };
  baseline: BaselineSample[];
  announced: 'slack' | 'printed_only';
  approved_by: string;
  /** The watchdog is running. */
  watching: true;
  /** A hash of the injecting host's name. */
  host: string;
  /** The failsafe is standing by; it rewrites this every second. */
  failsafe: { process: ProcessId; at: number };
  /** Claimed before the inject may start, so it starts at most once. */
  injection: RunningAction & { at: number };
  /** The inject action has ended, and taken its process group with it unless it succeeded. */
  inject_ended: true;
  fault_at: number;
  probe: Span[];
  service: { service: Span[]; must_deny: Span[] };
  [alert: `alert-${number}`]: AlertTrace;
  /** When the last signal was settled. */
  settled_at: number;
  /** The first reason to stop. From here on no inject can start. */
  stop: Stop & { by: Restorer };
  restore_at: number;
  restore_attempt: RunningAction & { count: number };
  undoing: Undoing;
  escalated: true;
  record: RunRecord;
  closing_posted: true;
  outcome: Outcome;
}
