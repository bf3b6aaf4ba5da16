// This module is the stored form of a run record, in each of its versions, from which its types are inferred. It turns
// a file's JSON into one, or says why it holds none.

import * as z from 'zod';
// Reached as `z.core`, it would bring every locale of zod into the bundle.
import { toDotPath } from 'zod/v4/core';
import {
  type AbortReason,
  type Restorer,
  rulesSchema,
  timelineSchema,
  trafficSchema,
  word,
} from '../claims/timeline-schema.js';
import { isFields } from '../shared/json.js';
import type { ProbeStatus } from '../shared/readings.js';
import type { BlastRadius } from '../shared/target.js';
import { alertPathShape } from './alert-path-schema.js';
import type { StoredRecord } from './record.js';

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
  schema_version: z.literal([1, 2, 3]).default(1),
  ...baseRecordSchema.shape,
  run_id: z.string(),
  /** The type of the drill, if the run was one. */
  drill: z.string().optional(),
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
  /** Of the further rules that its sources matched. */
  other_alert_paths: z.array(alertPathShape).optional().catch(undefined),
  /** Why it has no path, where its rules' server did not answer. */
  alert_path_unknown: z.string().optional(),
  service: trafficSchema.nullable().default(null),
  /** Why the verdict is what it is, and what it does not show: one sentence each. */
  reasons: z.array(z.string()),
  /** Without `signatures`, these are names as they were claimed: a signal proves no identity. */
  requested_by: z.string(),
  approved_by: z.string().nullable(),
  signatures: z.object({ request: signatureSchema.nullable(), approval: signatureSchema.nullable() }).optional(),
  /** The id of the game day with which the run was announced and approved. */
  game_day: z.string().optional(),
  /** Where it ran. The times of `timeline`, `baseline` and the paths are on that clock, which was this far ahead. */
  zone: z.object({ name: z.string(), clock_offset_ms: z.number() }).optional(),
  announced: word<'slack' | 'printed_only' | 'not_reached'>(),
  definition_hash: z.string(),
  /** Of the scripts that the actions ran; null where they name none. Absent before version 2. */
  scripts_hash: z.string().nullable().optional(),
  /** One for each file that the result rests on, of its path and content. Absent before release 0.3.0. */
  file_digests: z.array(z.string()).optional(),
  restored_by: orElse(word<Restorer>(), null),
  finding_id: z.string().nullable(),
  rules: rulesSchema,
  timeline: timelineSchema,
});

/** All that a zone contributes to a record. It holds no verdict, and names no run, target or person. */
export const zoneEvidenceSchema = runRecordSchema.pick({
  timeline: true,
  baseline: true,
  scripts_hash: true,
  file_digests: true,
  alert_path: true,
  other_alert_paths: true,
  alert_path_unknown: true,
});

export type ZoneEvidence = z.output<typeof zoneEvidenceSchema>;

/** The record, or a sentence on what is wrong. */
export function recordFrom(value: unknown): StoredRecord | string {
  if (value === undefined) return 'The file is not valid JSON.';
  if (!isFields(value)) return 'The file holds no run record.';
  if (!runRecordSchema.shape.schema_version.safeParse(value.schema_version ?? undefined).success)
    return 'Its schema_version is none of 1, 2 and 3. A newer Smith may be able to read it.';
  const { data, error } = ('timeline' in value ? runRecordSchema : baseRecordSchema).safeParse(value);
  return data ?? `The field ${toDotPath(error?.issues[0]?.path ?? [])} is missing or has a wrong value.`;
}
