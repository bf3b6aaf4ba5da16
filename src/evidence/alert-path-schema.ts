// This module defines the path of an alert: the stages from a fault to a delivered notice and its end, with the settings
// that explain each wait. A record holds it, so it holds names, hashes and times, and never a label's value.

import * as z from 'zod';
import { fingerprintShape } from './fingerprint-schema.js';
import type { StoredRecord } from './record.js';

const at = z.number().nullable();
const names = z.array(z.string());

/** In seconds. Null where the server does not show it. */
const settingsShape = z.object({
  scrape_s: z.number().nullable(),
  scrape_timeout_s: z.number().nullable(),
  evaluation_s: z.number(),
  for_s: z.number(),
  group_wait_s: z.number().nullable(),
  group_interval_s: z.number().nullable(),
  query_offset_s: z.number().optional(),
});

/** Epoch ms on Smith's clock. Null for a stage that the alert did not reach, or that no source shows. */
const stagesShape = z.object({
  fault: z.number(),
  bad_scrape: at,
  pending: at,
  firing: at,
  at_alertmanager: at,
  delivered: at,
  restore: z.number(),
  resolved: at,
});

/** What keeps Alertmanager from telling anybody, and the setting behind it, such as `receiver: blackhole`. */
const blockShape = z.object({
  by: z.enum(['silenced', 'inhibited', 'muted', 'unrouted', 'misrouted']),
  setting: z.string().nullable(),
});

const followedShape = z.object({
  name: z.string(),
  group: z.string(),
  /** Which of the rules with this name and group it is, from 0. */
  place: z.number(),
  hash: z.string(),
  settings: settingsShape,
  /** Its evaluation failed under the fault. */
  unhealthy: z.boolean(),
  /** The names of the labels in which its alert differs from what the source matches. */
  differing_labels: names,
  blocked: blockShape.nullable(),
  /** An alert of its Alertmanager group fired so recently that the group may still have been open. */
  group_was_open: z.boolean(),
  /** Why this run cannot vouch that it was this rule's alert that the sources saw. */
  doubt: z.string().nullable(),
  /** Its server runs no query for Smith, so nothing shows whether its expression matched. */
  hides_data: z.literal(true).optional(),
  /** A series whose absence it waits for had stopped, and queries still found its last sample. */
  in_lookback: z.literal(true).optional(),
  /** What a scan after the restore found broken or doubtful. */
  problems: z.array(z.object({ code: z.string(), stage: z.string(), message: z.string() })).optional(),
  /** What a proof of it rests on, from a scan after the restore. */
  fingerprint: fingerprintShape.optional(),
});

export const alertPathShape = z.object({
  /** A hash of how the registry names the server of the rules. Its address is in the rule's fingerprint. */
  server: z.string(),
  /** What screens call that server. Prometheus, if absent. */
  engine: z.string().optional(),
  /** The rule that the sources match. Null if the server has none. */
  rule: followedShape.nullable(),
  /** Where there is no rule: the name that was looked for, the nearest that exists, and whether Alertmanager had its alert. */
  missing: z
    .object({ name: z.string().nullable(), nearest: z.string().nullable(), was_listed: z.boolean().optional() })
    .nullable(),
  stages: stagesShape,
  /** The stages after `firing` that the target's sources can show. */
  awaited: z.array(z.enum(['at_alertmanager', 'delivered'])),
  /** For an alert that was not delivered, what Alertmanager's counters did. They cover all its receivers. */
  sending: z.enum(['none', 'sent', 'failed']).nullable(),
  /** The other alerts that began under the fault. */
  others: names,
});

export type AlertPath = z.output<typeof alertPathShape>;
export type FollowedRule = z.output<typeof followedShape>;
export type PathSettings = z.output<typeof settingsShape>;
export type Stages = z.output<typeof stagesShape>;
export type Block = z.output<typeof blockShape>;

/** One for each rule that the run followed. */
export const pathsOf = (record: StoredRecord): AlertPath[] =>
  'alert_path' in record && record.alert_path ? [record.alert_path, ...(record.other_alert_paths ?? [])] : [];

export const pathOf = (record: StoredRecord): AlertPath | null => pathsOf(record)[0] ?? null;

/** One look at the rules and Alertmanager, for what leaves no history in them. Only a journal holds it. */
export interface Checkpoint {
  /** A hash of the rules that could be the target's. */
  rules: string;
  /** The hashes of those whose last evaluation failed. */
  failing: string[];
  /** Alertmanager's counters, where it shows them. */
  notices: { sent: number; failed: number } | null;
  /** The newest alerts, on the clock of a server that keeps no history of them. */
  active?: { labels: Record<string, string>; pendingAt: number; firingAt: number | null }[];
}
