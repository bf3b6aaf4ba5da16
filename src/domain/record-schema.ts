// This module is the stored form of a run record, from which its types are inferred. It reads versions 1 and 2.

import * as z from 'zod';
import { alertPathShape } from './alert-path/path.js';
import { isFields } from './json.js';
import type { ProbeStatus } from './readings.js';
import type { BlastRadius } from './target.js';
import {
  type AbortReason,
  type Restorer,
  rulesSchema,
  timelineSchema,
  trafficSchema,
  word,
} from './timeline-schema.js';

export interface BaselineSample {
  status: ProbeStatus;
  latency_ms: number | null;
  checked_at: string;
}

interface Transition {
  at: string;
  status: ProbeStatus;
  note: string;
}

/** Another tool may write the base fields, and leave out what it does not know. */
const orElse = <T, Fallback>(schema: z.ZodType<T>, fallback: Fallback): z.ZodType<NonNullable<T> | Fallback> =>
  schema.nullish().transform((value) => value ?? fallback);

export const signalSchema = z.object({
  fired: z.boolean(),
  within_sla: orElse(z.boolean(), false),
  elapsed_s: orElse(z.number(), null),
  /** How much sooner than `elapsed_s` the signal can have come: the time since the last read that did not show it. */
  resolution_s: z.number().optional(),
});
export const alertResultSchema = signalSchema.extend({ source: orElse(z.string(), '') });

/** `held` is null when failover was not claimed or could not be judged. */
const failoverSchema = z.object({ claimed: z.boolean(), held: orElse(z.boolean(), null) });

const signatureSchema = z.object({ by: z.string(), key: z.string(), statement: z.string(), signature: z.string() });

/** The least that a reader accepts. */
export const baseRecordSchema = z.object({
  run_id: z.string().optional().catch(undefined),
  target: z.string(),
  env: z.enum(['staging', 'prod']),
  system: z.string(),
  /** When the run started, in ISO 8601. */
  timestamp: z.string().refine((text) => /^\d{4}-\d\d-\d\d/.test(text) && !Number.isNaN(Date.parse(text))),
  hypothesis: z.string(),
  baseline: z.array(z.custom<BaselineSample>(isFields)),
  inject_action: z.string(),
  restore_action: z.string(),
  probe_transitions: z.array(z.custom<Transition>(isFields)),
  detection: signalSchema,
  alert: alertResultSchema,
  failover: failoverSchema,
  verdict: z.enum(['PASS', 'FAIL', 'ABORTED']),
  abort_reason: orElse(word<AbortReason>(), null),
  /** Null when nothing was injected. */
  restore_confirmed: orElse(z.boolean(), null),
});

/** What Smith writes. */
export const runRecordSchema = z.object({
  schema_version: z.literal([1, 2]).default(1),
  ...baseRecordSchema.shape,
  run_id: z.string(),
  owner: z.string(),
  project: z.string().default(''),
  blast_radius: word<BlastRadius>(),
  alert: alertResultSchema.extend({ sources: z.array(alertResultSchema), delivery_checked: z.boolean() }),
  failover: failoverSchema.extend({ samples: z.number(), longest_gap_s: z.number().nullable() }),
  /** One for each check. `held` is null where the run could not tell. */
  must_deny: z
    .array(
      z.object({ name: z.string(), held: z.boolean().nullable(), denied: z.number(), answers: z.array(z.string()) }),
    )
    .default([]),
  /** Only where the target claims that its alert clears in time, and one came. Timed from the restore's start. */
  resolve: z.object({ cleared: z.boolean(), within_sla: z.boolean(), elapsed_s: z.number().nullable() }).optional(),
  /** Only where the probe is Prometheus. The verdict does not depend on it, so one that cannot be read is dropped. */
  alert_path: alertPathShape.optional().catch(undefined),
  service: trafficSchema.nullable().default(null),
  /** Why the verdict is what it is, and what it does not show: one sentence each. */
  reasons: z.array(z.string()),
  /** Without `signatures`, these are names as they were claimed: a signal proves no identity. */
  requested_by: z.string(),
  approved_by: z.string().nullable(),
  signatures: z.object({ request: signatureSchema.nullable(), approval: signatureSchema.nullable() }).optional(),
  /** The id of the game day with which the run was announced and approved. */
  game_day: z.string().optional(),
  announced: word<'slack' | 'printed_only' | 'not_reached'>(),
  definition_hash: z.string(),
  /** Of the scripts that the actions ran; null where they name none. Absent before version 2. */
  scripts_hash: z.string().nullable().optional(),
  restored_by: orElse(word<Restorer>(), null),
  finding_id: z.string().nullable(),
  rules: rulesSchema,
  timeline: timelineSchema,
});
