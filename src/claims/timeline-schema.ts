// This module is the stored form of a timeline, from which its types are inferred. A field with a default is one that
// version 1 of the record lacks. Times are epoch milliseconds, on a clock that is monotonic from the inject on.

import * as z from 'zod';
import type { FaultRemark } from '../shared/fault-remarks.js';
import type { AlertState } from '../shared/readings.js';

const time = z.number();
const unknown = z.object({ cause: z.enum(['unreadable', 'missing', 'stale']), detail: z.string() });

/** A word from a list that a later release may lengthen. */
export const word = <Word extends string>(): z.ZodType<Word> => z.string() as z.ZodType as z.ZodType<Word>;

export type AbortReason =
  | 'blast_radius_exceeded'
  | 'failed_open'
  | 'unhealthy_baseline'
  | 'alert_already_firing'
  | 'inject_failed'
  | 'fault_not_effective'
  | 'fault_ended_early'
  | 'oracle_lost'
  | 'kill_switch'
  | 'cancelled'
  | 'blackout'
  | 'timeout'
  | 'interrupted';

/** Why a matching alert did not count. */
export type Dismissal =
  Exclude<AlertState, 'firing'> | 'began_before_inject' | 'began_in_future' | 'undated' | 'ended_unsent';

export type Restorer = 'workflow' | 'guard' | 'failsafe' | 'recover';

/** Consecutive reads of one probe that gave the same status. */
export const spanSchema = z.object({
  status: z.enum(['up', 'degraded', 'down', 'unknown']),
  /** For `probe`, when Smith had the first answer. Otherwise the first read's start, or its sample's time if later. */
  from: time,
  /** The end of the last read; for `probe`, its start. */
  to: time,
  /** The own times of the first and the last sample; null for `unknown`. */
  sampled_from: time.nullable(),
  sampled_to: time.nullable(),
  reads: z.number(),
  /** The longest pause between two of these reads. */
  longest_pause_ms: z.number(),
  /** The longest time for which the source only repeated a sample. */
  longest_repeat_ms: z.number(),
  unknown: unknown.optional(),
  /** Why the first read was not `up`, as a clause. */
  why: z.string().optional(),
});

/** What one alert source showed while the fault was live. */
export const alertTraceSchema = z.object({
  /** The source's name, or else its type. */
  source: z.string(),
  /** Whether an alert here reached people, and did not only fire. */
  shows_delivery: z.boolean(),
  /** When Smith first had an answer with an alert that counts, and that alert's own time. */
  seen_at: time.nullable(),
  began_at: time.nullable(),
  /** The start of the last read that was answered and held no alert that counts. */
  last_quiet_at: time.nullable(),
  dismissed: z.array(word<Dismissal>()),
  /** Set after three unreadable answers in a row. */
  lost: unknown.nullable(),
  /** The name of the alert that counted. */
  name: z.string().nullable().default(null),
  pages_nobody: z.boolean().default(false),
  /** The first few to whom the source sent the alert, by name. */
  notified: z.array(z.string()).optional(),
  /** Who said that they had the alert, and when. */
  acknowledged: z.object({ by: z.string(), at: time }).optional(),
  /** When Smith saw that it had ended, with the fault still live. */
  ended_at: time.nullable().default(null),
  /** The silences, alerts and time intervals that kept a matching alert from people. */
  held_back_by: z.array(z.string()).optional(),
  /** Where the source holds a notice back for a while: when it is due, and whether the alert then reached anybody. */
  notice: z.object({ due_at: time, was_due: z.boolean() }).optional(),
  /** When Smith last saw an alert stop counting before that. `may_be_sent`: its group may have had its turn by then. */
  withdrawn: z.object({ at: time, may_be_sent: z.boolean() }).optional(),
  /**
   * The attempts to send a notice that could have been this alert's, if one failed or none was answered. `kinds` are the
   * integrations on its routes. `is_complete`: all its notices were due, and no other server could have sent one.
   */
  attempts: z
    .object({ kinds: z.array(z.string()), tried: z.number(), failed: z.number(), is_complete: z.boolean() })
    .optional(),
  /** It held text that may have been the alert, or after the restore its end, in words that Smith does not know. */
  unclear_start: z.literal(true).optional(),
  unclear_end: z.literal(true).optional(),
  /** It shows what was said, and not which alerts are open. */
  shows_notices: z.literal(true).optional(),
  /** After the restore began: the start of the last read that showed it open, and the end of the first that did not. */
  still_open_at: time.optional(),
  cleared_at: time.optional(),
});

/** What came of one `must_deny` check's requests under the fault. */
export const denialTraceSchema = z.object({
  name: z.string(),
  sent: z.number(),
  denied: z.number(),
  /** The different denials seen, such as "HTTP 401". */
  answers: z.array(z.string()),
  /** Every request sent up to this moment was answered under the fault, and the last was denied. */
  denied_until: time.nullable(),
  /** When the oldest request that has no answer was sent. */
  open_since: time.nullable(),
  last_sent_at: time.nullable(),
  /** The longest time between the sending of two requests that were denied. */
  longest_pause_ms: z.number(),
  through: z.object({ sent_at: time, answered_at: time, answer: z.string() }).nullable(),
  lost: unknown.nullable(),
});

/** What `fault_check` said from `fault_sure_at` to the restore. */
export const faultTraceSchema = z.object({
  /** The start of the last read that saw the fault, and the end of the first that did not. */
  seen_until: time,
  gone_at: time.nullable(),
  /** The longest time from one answer to the start of the next read that was answered. */
  longest_pause_ms: z.number(),
  /** Set after three reads in a row with no answer. */
  lost: z.boolean(),
});

const loadSchema = z.object({
  requests: z.number(),
  failures: z.number(),
  /** Of the requests that were served. Null where the probe gives no latency. */
  p50_ms: z.number().nullable(),
  p95_ms: z.number().nullable(),
});

/** The service probe's own requests. A monitor's sample counts once, however often it is read. */
export const trafficSchema = z.object({ baseline: loadSchema, fault: loadSchema });

export const restorationSchema = z.object({
  by: word<Restorer>(),
  /** The start of the first restore action, which closes the injection window. */
  started_at: time,
  finished_at: time,
  attempts: z.number(),
  confirmed: z.boolean(),
  /** False where neither the probe nor `fault_check` showed the fault, so nothing could see it go. */
  witnessed: z.boolean().default(false),
  /** Why recovery is not confirmed. */
  detail: z.string().optional(),
  /** How many reads of the probe confirmed it, and how many different samples those gave. */
  reads: z.number().optional(),
  samples: z.number().optional(),
});

/** What is known of a drill besides its receipts. It holds no code, label or address. */
export const drillTraceSchema = z.object({
  /** Of a posted alert: a hash of its Alertmanager's address, and each route that it took and that was not muted. */
  route: z
    .object({
      server: z.string(),
      ways: z.array(z.object({ hash: z.string(), receiver: z.string(), integrations: z.array(z.string()) })),
    })
    .optional(),
  /** What was seen to stand in its way. */
  causes: z.array(z.object({ what: z.string(), fix: z.string() })),
});

export const timelineSchema = z.object({
  /** The start of the inject action, which opens the injection window. Null when nothing was injected. */
  inject_at: time.nullable(),
  /** The start of the SLA clocks: the earliest that the fault can have been in effect. Null if it never was. */
  fault_at: time.nullable(),
  /** From when it surely was: the inject had succeeded, and `fault_check` had seen it. */
  fault_sure_at: time.nullable().default(null),
  fault_check: faultTraceSchema.optional(),
  /** What a built-in fault told the run. */
  fault_remarks: z.array(word<FaultRemark>()).optional(),
  drill: drillTraceSchema.optional(),
  probe: z.array(spanSchema),
  service: z.array(spanSchema),
  /** The answers to every `must_deny` check together: `up` is denied and `down` got through. */
  must_deny: z.array(spanSchema),
  denials: z.array(denialTraceSchema).default([]),
  /** One for each alert source, in the registry's order. */
  alerts: z.array(alertTraceSchema),
  traffic: trafficSchema.nullable().default(null),
  /** Each time that the wall clock of Smith's host was set while the fault was live. */
  clock_steps: z.array(z.object({ at: time, ms: z.number() })).default([]),
  /** A source's clock less Smith's. With `inferred`, its samples only came that late, for whatever reason. */
  skews: z.array(z.object({ source: z.string(), ms: z.number(), inferred: z.boolean() })).default([]),
  /** What limits the evidence, one sentence each. */
  caveats: z.array(z.string()).default([]),
  /** Why the run stopped watching. After `observed` and `max_duration`, the evidence alone decides the verdict. */
  stop: z.object({ reason: word<AbortReason | 'observed' | 'max_duration'>(), detail: z.string().optional() }),
  restore: restorationSchema.nullable(),
});

/** What a timeline is judged against. */
export const rulesSchema = z.object({
  /** The record's `schema_version`, which selects the rules of the verdict. */
  version: z.literal([1, 2, 3]).default(1),
  drill: z.object({ type: z.string(), skips_rule: z.boolean(), watches_service: z.boolean() }).optional(),
  /** 0 for a drill. */
  detect_sla_seconds: z.number(),
  alert_sla_seconds: z.number(),
  resolve_sla_seconds: z.number().optional(),
  expects_failover: z.boolean(),
  abort_threshold: z.enum(['degraded', 'down']),
  failover_tolerance_seconds: z.number(),
  max_latency_ms: z.number().optional(),
  min_hold_seconds: z.number().default(0),
  poll_interval_seconds: z.number(),
  service_poll_interval_seconds: z.number(),
  /** How far off the dates of the service's samples may be. Absent where Smith checks the service itself. */
  service_clock_margin_seconds: z.number().optional(),
  must_deny: z.boolean(),
  network_path: z.boolean().default(false),
  attested_control: z.union([z.string(), z.array(z.string())]).nullable(),
});
