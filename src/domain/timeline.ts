import type { AlertState, ProbeStatus, Unknown } from './readings.js';

// These shapes are stored in run records. Every time is epoch milliseconds on the worker's clock.

/** Consecutive reads of one probe that gave the same status. */
export interface Span {
  status: ProbeStatus;
  /** When the first read counts: its start, or the sample's own time if that is later. */
  from: number;
  /** The end of the last read; for `probe`, its start. */
  to: number;
  /** The own times of the first and the last sample; null for `unknown`. */
  sampled_from: number | null;
  sampled_to: number | null;
  reads: number;
  /** The longest pause between two of these reads. */
  longest_pause_ms: number;
  /** The longest time for which the source only repeated a sample. */
  longest_repeat_ms: number;
  unknown?: Unknown;
}

/** Why a matching alert did not count. */
export type Dismissal = Exclude<AlertState, 'firing'> | 'began_before_inject' | 'began_in_future' | 'undated';

/** What one alert source showed while the fault was live. */
export interface AlertTrace {
  /** The source's type. */
  source: string;
  /** Whether an alert here reached people, and did not only fire. */
  shows_delivery: boolean;
  /** When Smith first saw an alert that counts, and that alert's own time. */
  seen_at: number | null;
  began_at: number | null;
  /** The start of the last read that was answered and held no alert that counts. */
  last_quiet_at: number | null;
  dismissed: Dismissal[];
  /** Set after three unreadable answers in a row. */
  lost: Unknown | null;
}

export type AbortReason =
  | 'blast_radius_exceeded'
  | 'failed_open'
  | 'unhealthy_baseline'
  | 'alert_already_firing'
  | 'inject_failed'
  | 'fault_not_effective'
  | 'oracle_lost'
  | 'kill_switch'
  | 'cancelled'
  | 'blackout'
  | 'timeout'
  | 'interrupted';

/** Why the run stopped watching. After `observed` and `max_duration`, the evidence alone decides the verdict. */
export interface Stop {
  reason: AbortReason | 'observed' | 'max_duration';
  /** One sentence in Smith's own words. */
  detail?: string;
}

export type Restorer = 'workflow' | 'guard' | 'failsafe' | 'recover';

export interface Restoration {
  by: Restorer;
  /** The start of the first restore action, which closes the injection window. */
  started_at: number;
  finished_at: number;
  attempts: number;
  confirmed: boolean;
  /** False where the probe never turned and there is no `fault_check`, so nothing could see the fault go. */
  witnessed: boolean;
  /** Why recovery is not confirmed. */
  detail?: string;
}

export interface Timeline {
  /** The start of the inject action, which opens the injection window. Null when nothing was injected. */
  inject_at: number | null;
  /** The start of the SLA clocks. Null when the fault never took effect. */
  fault_at: number | null;
  probe: Span[];
  service: Span[];
  must_deny: Span[];
  /** One for each alert source, in the registry's order. */
  alerts: AlertTrace[];
  stop: Stop;
  restore: Restoration | null;
}

/** What a timeline is judged against. */
export interface Rules {
  detect_sla_seconds: number;
  alert_sla_seconds: number;
  expects_failover: boolean;
  abort_threshold: 'degraded' | 'down';
  failover_tolerance_seconds: number;
  poll_interval_seconds: number;
  service_poll_interval_seconds: number;
  must_deny: boolean;
  network_path: boolean;
  attested_control: string | null;
}
