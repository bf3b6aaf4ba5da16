// This module is the schema of one entry of the registry, and turns a checked entry into a target with every default
// filled in.

import * as z from 'zod';
import { type ClaimKeys, CLAIMS } from '../claims/claims.js';
import { derivedFromDrill, drillContradictions, drillSchema } from '../drills/drill-kinds.js';
import { derivedFrom, faultContradictions, sentFile } from '../faults/actions.js';
import { faultSchema } from '../faults/fault-kinds.js';
import {
  argv,
  choice,
  days,
  duration,
  envName,
  field,
  flag,
  integer,
  matching,
  oneOrMore,
  text,
} from '../platform/yaml/fields.js';
import type { Flaw } from '../platform/yaml/problem.js';
import { suggestion } from '../platform/yaml/schema-check.js';
import { ruleSourceSchema } from '../rules/engines/engine-kinds.js';
import { type Action, type BusinessHours, controlsOf, type Target } from '../shared/target.js';
import {
  alertKindOf,
  alertSourceSchema,
  monitoringProbeSchema,
  mustDenySchema,
  serviceProbeSchema,
  snapshotSourceSchema,
} from '../sources/source-kinds.js';
import { readCron } from './cron.js';
import { DEFAULT_ZONE, timeOfDay, timeZone, weekdays } from './time-fields.js';

export const TARGET_ID = /^[a-z0-9][a-z0-9-]{1,48}$/;
export const ZONE_NAME = /^[a-z0-9][a-z0-9-]{0,48}$/;
export const ZONE_NAME_RULE = 'up to 49 lower-case letters, digits and dashes, with no dash first';
/** The name of the key of the host that holds the evidence. */
export const CONTROL_NAME = 'control';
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
  name: name.describe('Shown in screens and records, which never show the command.'),
  run: argv().describe('The program and its arguments. No shell is used.'),
  timeout_seconds: seconds.optional().describe('Default: 30, or for restore what is left of restore_timeout_seconds.'),
  env: z
    .preprocess((names) => [names ?? []].flat(), z.array(envName()))
    .optional()
    .describe('Names of variables to pass on.'),
});

const tag = matching(/^[^\s,]{1,50}$/, 'a tag of up to 50 characters, with no space or comma; write several as [a, b]');
const tags = z.preprocess((typed) => [typed].flat(), z.array(tag.transform((text) => text.toLowerCase())));

const cron = field(
  'a cron expression that comes due: five fields, such as "0 10 * * tue", without L, W, # or H',
  (value) => {
    const expression = typeof value === 'string' ? value.trim().toLowerCase().replace(/\s+/g, ' ') : '';
    return readCron(expression) && expression;
  },
  { type: 'string', description: 'Five fields, such as "0 10 * * tue".' },
);

/** What a claim builds its keys from, since workflows load claims and must not load these. */
const claimFields = {
  seconds,
  secondsOrNone,
  interval,
  flag: yesOrNo,
  choice,
  integer,
  probe: monitoringProbeSchema,
  serviceProbe: serviceProbeSchema,
  denialChecks: oneOrMore(mustDenySchema),
  alertSources: oneOrMore(alertSourceSchema),
};

export type ClaimFields = typeof claimFields;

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
  drill: drillSchema.optional(),
  harmless: consent,
  inject: action.optional(),
  restore: action.optional(),
  fault_check: action.optional(),
  files: z.preprocess((typed) => [typed].flat(), z.array(text({ max: 1000 }))).optional(),
  snapshot_source: snapshotSourceSchema.optional(),
  rule_source: ruleSourceSchema.optional(),
  ...(Object.assign({}, ...CLAIMS.map((claim) => claim.keys(claimFields))) as ClaimKeys),
  max_duration_seconds: seconds,
  staging_twin: targetId.optional(),
  baseline_samples: integer({ min: 1, max: 1000 }).optional(),
  poll_interval_seconds: interval,
  late_grace_seconds: secondsOrNone,
  restore_timeout_seconds: seconds.optional(),
  failsafe_seconds: duration({ min: 2 }).optional(),
  host_independent: yesOrNo.optional(),
  zone: matching(ZONE_NAME, ZONE_NAME_RULE).optional(),
  max_sample_age_seconds: seconds.optional(),
  cooldown_seconds: duration({ min: 0, max: YEAR_SECONDS }).optional(),
  business_hours_only: yesOrNo.optional(),
  timezone: zone,
  business_hours: z
    .strictObject({
      days: weekdays().optional().describe('Default: mon-fri.'),
      start: time.describe('Default: 09:00.'),
      end: time.describe('Not included. Default: 17:00.'),
    })
    .optional(),
  approval_timeout_seconds: duration({ max: YEAR_SECONDS }).optional(),
  approvers: oneOrMore(name).optional(),
  signed_approval: yesOrNo.optional(),
  tags: tags.optional(),
  staging_pass_max_age_days: dayCount,
  project: name.optional(),
  network_path: yesOrNo.optional(),
  attested_control: z.union([name, z.array(name)]).optional(),
  schedule: z.strictObject({ cron, timezone: zone.describe("Default: the target's.") }).optional(),
  retest_days: dayCount,
});

/** A drill needs fewer keys. `actionFlaws` refuses those that it cannot have. */
export const drillEntrySchema = entrySchema.partial({
  probe: true,
  service_probe: true,
  detect_sla_seconds: true,
  expects_failover: true,
  max_duration_seconds: true,
});

export type Entry = z.output<typeof drillEntrySchema>;

/** Keys that each target must state for itself. */
export const OWN_KEYS = ['id', 'enabled', 'owner_signoff', 'harmless'];

const OFFICE_HOURS: BusinessHours = { days: ['mon', 'tue', 'wed', 'thu', 'fri'], start: '09:00', end: '17:00' };

const actionOf = (action: NonNullable<Entry['inject']>): Action => ({ ...action, env: action.env ?? [] });

/** The keys that a `fault` stands in for. */
export const ACTION_KEYS = ['inject', 'restore', 'fault_check'];

/** The keys that mean nothing without a fault. */
export const FAULT_KEYS = [
  'fault',
  ...ACTION_KEYS,
  'probe',
  'detect_sla_seconds',
  'expects_failover',
  'must_deny',
  'resolve_sla_seconds',
];

/** How much longer than its alert is waited for a drill may last, unless it says. */
const DRILL_MARGIN_SECONDS = 30;

/** An entry has exactly one of these: a drill, a built-in fault, or actions of its own. */
export function actionFlaws(keys: string[]): Flaw[] {
  if (keys.includes('drill')) {
    const message = 'This cannot stand beside drill, which breaks nothing and claims only that an alert arrives.';
    const fix = 'Remove it, or make the drill a target of its own.';
    return FAULT_KEYS.filter((key) => keys.includes(key)).map((key) => ({ path: [key], message, fix }));
  }
  const own = ACTION_KEYS.filter((key) => keys.includes(key));
  if (keys.includes('fault')) {
    const message = 'This cannot stand beside fault, which brings its own inject, restore and check.';
    return own.map((key) => ({ path: [key], message, fix: 'Remove it, or remove fault.' }));
  }
  const isMisspelt = (key: string): boolean =>
    keys.some((typed) => !(typed in entrySchema.shape) && suggestion(typed, Object.keys(entrySchema.shape)) === key);
  const fix = own.length > 0 ? 'Add it.' : 'Add it, or a built-in fault in its place: "smith faults" lists them.';
  return ['inject', 'restore']
    .filter((key) => !own.includes(key) && !isMisspelt(key) && !isMisspelt('fault') && !isMisspelt('drill'))
    .map((key) => ({ path: [key], message: 'This key is missing.', fix }));
}

function actionsOf({ fault, drill, inject, restore, fault_check }: Entry): ReturnType<typeof derivedFrom> | undefined {
  if (drill) return derivedFromDrill(drill);
  if (fault) return derivedFrom(fault);
  if (!inject || !restore) return undefined;
  return {
    inject: actionOf(inject),
    restore: actionOf(restore),
    ...(fault_check && { fault_check: actionOf(fault_check) }),
  };
}

/** Undefined for an entry with no way to inject and restore, which `actionFlaws` explains. */
export function withDefaults(entry: Entry): Target | undefined {
  const { inject, restore, fault_check, schedule, attested_control, harmless, ...rest } = entry;
  const actions = actionsOf(entry);
  if (!actions) return undefined;
  const timezone = entry.timezone ?? DEFAULT_ZONE;
  const { detect_sla_seconds = 0, alert_sla_seconds, min_hold_seconds = 0 } = entry;
  const { late_grace_seconds = Math.max(detect_sla_seconds, alert_sla_seconds) / 2 } = entry;
  const longestSeconds =
    (actions.inject.timeout_seconds ?? 0) + Math.max(alert_sla_seconds + late_grace_seconds, min_hold_seconds);
  // A drill that skips the rules has a group of its own.
  const isGrouped = !('skips_rule' in actions) && entry.alert_source.some((spec) => alertKindOf(spec)?.groupsAlerts);
  const controls = [...new Set(controlsOf(entry))].filter((control) => !/^(false|no|none)$/i.test(control));
  return {
    baseline_samples: entry.service_probe === undefined ? 1 : 3,
    poll_interval_seconds: 10,
    service_poll_interval_seconds: Math.min(1, entry.poll_interval_seconds ?? 1),
    abort_threshold: 'degraded',
    failover_tolerance_seconds: 0,
    late_grace_seconds,
    min_hold_seconds: 0,
    restore_timeout_seconds: 300,
    failsafe_seconds: 10,
    host_independent: false,
    max_sample_age_seconds: 120,
    cooldown_seconds: isGrouped ? 360 : 0,
    business_hours_only: true,
    approval_timeout_seconds: 3600,
    project: entry.system,
    network_path: /\bmesh\b/i.test(entry.system),
    retest_days: 90,
    // A guess would take the file that the fault replaces for an input, and copy it.
    ...(entry.fault && sentFile(entry.fault) && { files: [] }),
    ...rest,
    detect_sla_seconds,
    expects_failover: entry.expects_failover ?? false,
    max_duration_seconds: entry.max_duration_seconds ?? Math.ceil(longestSeconds + DRILL_MARGIN_SECONDS),
    enabled: entry.enabled === true,
    owner_signoff: entry.owner_signoff === true,
    ...(harmless === true && { harmless }),
    timezone,
    business_hours: { ...OFFICE_HOURS, ...entry.business_hours },
    ...actions,
    ...(schedule && { schedule: { timezone, ...schedule } }),
    ...(controls.length > 0 && { attested_control: controls.length === 1 ? controls[0] : controls }),
  };
}

function zoneContradictions({ zone, host_independent, alert_source }: Target): Flaw[] {
  if (zone === undefined) return [];
  const flaw = (message: string, fix: string): Flaw => ({ path: ['zone'], message, fix });
  return [
    zone === CONTROL_NAME && flaw('Control is no zone.', 'Remove the key, and the target runs at control.'),
    host_independent &&
      flaw("Only the zone's own host can restore its fault.", 'Set host_independent: false on this target.'),
    alert_source.some(({ type }) => type === 'person') &&
      flaw(
        'A person answers a drill at control, and its code never leaves the zone.',
        'Use a source that the zone can read, such as pagerduty with until_acknowledged, or remove zone.',
      ),
  ].filter((found) => found !== false);
}

/** Values that are each valid, and cannot work together. Paths start at the entry. */
export function contradictions(target: Target): Flaw[] {
  const flaws = [...faultContradictions(target), ...drillContradictions(target), ...zoneContradictions(target)];
  const outlasting = (['detect_sla_seconds', 'alert_sla_seconds', 'min_hold_seconds'] as const).filter(
    (key) => target[key] >= target.max_duration_seconds,
  );
  if (outlasting.length > 0) {
    flaws.push({
      path: ['max_duration_seconds'],
      message: `It must exceed ${outlasting.join(' and ')}, or the run would be cut short.`,
      fix: `Raise it above ${Math.max(...outlasting.map((key) => target[key]))} seconds.`,
    });
  }
  const readers = [
    ...(['probe', 'service_probe'] as const).filter((key) => typeof target[key] === 'string'),
    ...(target.alert_source.some((spec) => alertKindOf(spec)?.readsSnapshot) ? ['alert_source'] : []),
  ];
  if (readers.length > 0 && !target.snapshot_source) {
    flaws.push({
      path: ['snapshot_source'],
      message: `This key is missing, and ${readers.join(', ')} would read it.`,
      fix: 'Add it, such as {type: file, path: health.json}.',
    });
  }
  const { start, end } = target.business_hours;
  if (start === end || start === '24:00') {
    flaws.push({
      path: ['business_hours'],
      message: 'These hours could mean all day or never.',
      fix: 'For all day, write start: "00:00" and end: "24:00".',
    });
  }
  return flaws;
}
