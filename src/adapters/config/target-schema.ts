// This module is the schema of one entry of the registry, as it may be typed.
import * as z from 'zod';
import { faultSchema } from '../faults/kinds.js';
import {
  alertSourceSchema,
  monitoringProbeSchema,
  mustDenySchema,
  serviceProbeSchema,
  snapshotSourceSchema,
} from '../sources/specs.js';
import { readCron } from './cron.js';
import { argv, choice, days, duration, envName, field, flag, integer, matching, oneOrMore, text } from './fields.js';
import { timeOfDay, timeZone, weekdays } from './time-fields.js';

export const TARGET_ID = /^[a-z0-9][a-z0-9-]{1,48}$/;
const YEAR_SECONDS = 365 * 86_400;

// One schema of each kind serves every key of that kind, since building them is part of each command's start.
const name = text({ max: 200 });
const seconds = duration();
const secondsOrNone = duration({ min: 0 }).optional();
const interval = duration({ min: 0.05 }).optional();
const yesOrNo = flag();
const zone = timeZone().optional();
const time = timeOfDay().optional();
const dayCount = days().optional();

export const targetId = matching(TARGET_ID, '2 to 49 lower-case letters, digits and dashes, with no dash first');
export const environment = choice(['staging', 'prod'], { production: 'prod', stage: 'staging' });

/** Any value passes here. Only the boolean true counts as consent, and the registry explains any other. */
const consent = z.unknown().meta({ type: 'boolean' }).optional();

const action = z.strictObject({
  name,
  run: argv(),
  timeout_seconds: seconds.optional(),
  env: z.preprocess((names) => [names ?? []].flat(), z.array(envName())).optional(),
});

const tag = matching(/^[^\s,]{1,50}$/, 'a tag of up to 50 characters, with no space or comma; write several as [a, b]');
const tags = z.preprocess((typed) => [typed].flat(), z.array(tag.transform((text) => text.toLowerCase())));

const cron = field(
  'a cron expression that comes due: five fields, such as "0 10 * * tue", without L, W, # or H',
  (value) => {
    const expression = typeof value === 'string' ? value.trim().toLowerCase().replace(/\s+/g, ' ') : '';
    return readCron(expression) && expression;
  },
  { type: 'string' },
);

/** An entry of the registry as it may be typed, after `defaults` are merged in. */
export const entrySchema = z.strictObject({
  id: targetId,
  system: name,
  env: environment,
  enabled: consent,
  owner: name,
  owner_signoff: consent,
  hypothesis: text(),
  blast_radius: choice(['trivial', 'low', 'medium', 'high']),
  fault: faultSchema.optional(),
  inject: action.optional(),
  restore: action.optional(),
  fault_check: action.optional(),
  snapshot_source: snapshotSourceSchema.optional(),
  probe: monitoringProbeSchema,
  service_probe: serviceProbeSchema,
  must_deny: oneOrMore(mustDenySchema).optional(),
  alert_source: oneOrMore(alertSourceSchema),
  expects_failover: yesOrNo,
  detect_sla_seconds: seconds,
  alert_sla_seconds: seconds,
  resolve_sla_seconds: seconds.optional(),
  max_duration_seconds: seconds,
  staging_twin: targetId.optional(),
  baseline_samples: integer({ min: 1, max: 1000 }).optional(),
  poll_interval_seconds: interval,
  service_poll_interval_seconds: interval,
  abort_threshold: choice(['degraded', 'down']).optional(),
  failover_tolerance_seconds: secondsOrNone,
  late_grace_seconds: secondsOrNone,
  min_hold_seconds: secondsOrNone,
  restore_timeout_seconds: seconds.optional(),
  failsafe_seconds: duration({ min: 2 }).optional(),
  host_independent: yesOrNo.optional(),
  max_sample_age_seconds: seconds.optional(),
  cooldown_seconds: duration({ min: 0, max: YEAR_SECONDS }).optional(),
  business_hours_only: yesOrNo.optional(),
  timezone: zone,
  business_hours: z.strictObject({ days: weekdays().optional(), start: time, end: time }).optional(),
  approval_timeout_seconds: duration({ max: YEAR_SECONDS }).optional(),
  approvers: oneOrMore(name).optional(),
  signed_approval: yesOrNo.optional(),
  tags: tags.optional(),
  staging_pass_max_age_days: dayCount,
  project: name.optional(),
  network_path: yesOrNo.optional(),
  attested_control: name.optional(),
  schedule: z.strictObject({ cron, timezone: zone }).optional(),
  retest_days: dayCount,
});

export type Entry = z.output<typeof entrySchema>;

/** Keys that each target must state for itself. */
export const OWN_KEYS = ['id', 'enabled', 'owner_signoff'];
