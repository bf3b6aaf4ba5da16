import { isFields } from '../../domain/json.js';
import type { BaseRecord, StoredRecord } from '../../domain/record.js';

// Checked by hand, since loading a schema library would double the time that `smith status` takes.

/** Returns the path to the first part of a value that is wrong, such as ".alert.fired", or undefined. */
type Shape = (value: unknown) => string | undefined;

const is =
  (test: (value: unknown) => boolean): Shape =>
  (value) =>
    test(value) ? undefined : '';
const oneOf = (...allowed: unknown[]): Shape => is((value) => allowed.includes(value));
const nullable =
  (shape: Shape): Shape =>
  (value) =>
    value === null ? undefined : shape(value);
const optional =
  (shape: Shape): Shape =>
  (value) =>
    value === undefined || value === null ? undefined : shape(value);

const listOf =
  (shape: Shape): Shape =>
  (value) => {
    if (!Array.isArray(value)) return '';
    const index = value.findIndex((item) => shape(item) !== undefined);
    return index < 0 ? undefined : `[${index}]${shape(value[index])}`;
  };

function objectOf(fields: Record<string, Shape>): Shape {
  const entries = Object.entries(fields);
  return (value) => {
    if (!isFields(value)) return '';
    const wrong = entries.find(([name, shape]) => shape(value[name]) !== undefined);
    return wrong && `.${wrong[0]}${wrong[1](value[wrong[0]])}`;
  };
}

const text = is((value) => typeof value === 'string');
const flag = is((value) => typeof value === 'boolean');
const number = is(Number.isFinite);
const time = is((value) => typeof value === 'string' && /^\d{4}-\d\d-\d\d/.test(value) && !isNaN(Date.parse(value)));
const signal = { fired: flag, within_sla: optional(flag), elapsed_s: optional(number) };

const BASE = objectOf({
  target: text,
  env: oneOf('staging', 'prod'),
  system: text,
  timestamp: time,
  hypothesis: text,
  baseline: listOf(objectOf({})),
  inject_action: text,
  restore_action: text,
  probe_transitions: listOf(objectOf({})),
  detection: objectOf(signal),
  alert: objectOf({ ...signal, source: optional(text) }),
  failover: objectOf({ claimed: flag, held: optional(flag) }),
  verdict: oneOf('PASS', 'FAIL', 'ABORTED'),
  abort_reason: optional(text),
  restore_confirmed: optional(flag),
});

const unknown = objectOf({ cause: text, detail: text });
const spans = listOf(
  objectOf({
    status: oneOf('up', 'degraded', 'down', 'unknown'),
    from: number,
    to: number,
    sampled_from: nullable(number),
    sampled_to: nullable(number),
    reads: number,
    longest_pause_ms: number,
    longest_repeat_ms: number,
    unknown: optional(unknown),
  }),
);

const FULL = objectOf({
  run_id: text,
  owner: text,
  alert: objectOf({ sources: listOf(objectOf({ ...signal, source: text })), delivery_checked: flag }),
  failover: objectOf({ samples: number, longest_gap_s: nullable(number) }),
  reasons: listOf(text),
  requested_by: text,
  approved_by: nullable(text),
  definition_hash: text,
  finding_id: nullable(text),
  rules: objectOf({
    detect_sla_seconds: number,
    alert_sla_seconds: number,
    expects_failover: flag,
    abort_threshold: oneOf('degraded', 'down'),
    failover_tolerance_seconds: number,
    poll_interval_seconds: number,
    service_poll_interval_seconds: number,
    must_deny: flag,
    attested_control: nullable(text),
  }),
  timeline: objectOf({
    inject_at: nullable(number),
    fault_at: nullable(number),
    probe: spans,
    service: spans,
    must_deny: spans,
    alerts: listOf(
      objectOf({
        source: text,
        shows_delivery: flag,
        seen_at: nullable(number),
        began_at: nullable(number),
        last_quiet_at: nullable(number),
        dismissed: listOf(text),
        lost: nullable(unknown),
      }),
    ),
    stop: objectOf({ reason: text, detail: optional(text) }),
    restore: nullable(
      objectOf({ by: text, started_at: number, finished_at: number, attempts: number, confirmed: flag }),
    ),
  }),
});

function fillOmissions(record: BaseRecord): void {
  for (const result of [record.detection, record.alert]) {
    result.within_sla ??= false;
    result.elapsed_s ??= null;
  }
  record.alert.source ??= '';
  record.failover.held ??= null;
  record.abort_reason ??= null;
  record.restore_confirmed ??= null;
}

/** The record that a file's JSON holds, or a sentence on why it holds none. */
export function recordFrom(value: unknown): StoredRecord | string {
  if (value === undefined) return 'The file is not valid JSON.';
  if (!isFields(value)) return 'The file holds no run record.';
  if ((value.schema_version ?? 1) !== 1) return 'Its schema_version is not 1. A newer Smith may be able to read it.';
  const wrong = BASE(value) ?? ('timeline' in value ? FULL(value) : undefined);
  if (wrong) return `The field ${wrong.slice(1)} is missing or has a wrong value.`;
  const record = value as unknown as StoredRecord;
  fillOmissions(record);
  return record;
}
