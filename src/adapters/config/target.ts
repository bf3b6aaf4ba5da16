// This module turns a checked entry into a target, with every default filled in, and finds keys that contradict each other.
import type { Action, BusinessHours, Target } from '../../domain/target.js';
import { derivedFrom, faultContradictions } from '../faults/actions.js';
import { suggestion } from './check.js';
import type { Flaw } from './problem.js';
import { type Entry, entrySchema } from './target-schema.js';
import { DEFAULT_ZONE } from './time-fields.js';

const OFFICE_HOURS: BusinessHours = { days: ['mon', 'tue', 'wed', 'thu', 'fri'], start: '09:00', end: '17:00' };

/** These group alerts, and would swallow the alert of a quick repeat. */
const GROUPING_SOURCES = ['slack', 'pagerduty'];

const actionOf = (action: NonNullable<Entry['inject']>): Action => ({ ...action, env: action.env ?? [] });

/** The keys that a `fault` stands in for. */
export const ACTION_KEYS = ['inject', 'restore', 'fault_check'];

/** An entry has a built-in fault or actions of its own: never both, and never neither. */
export function actionFlaws(keys: string[]): Flaw[] {
  const own = ACTION_KEYS.filter((key) => keys.includes(key));
  if (keys.includes('fault')) {
    const message = 'This cannot stand beside fault, which brings its own inject, restore and check.';
    return own.map((key) => ({ path: [key], message, fix: 'Remove it, or remove fault.' }));
  }
  const isMisspelt = (key: string): boolean =>
    keys.some((typed) => !(typed in entrySchema.shape) && suggestion(typed, Object.keys(entrySchema.shape)) === key);
  const fix = own.length > 0 ? 'Add it.' : 'Add it, or a built-in fault in its place: "smith faults" lists them.';
  return ['inject', 'restore']
    .filter((key) => !own.includes(key) && !isMisspelt(key) && !isMisspelt('fault'))
    .map((key) => ({ path: [key], message: 'This key is missing.', fix }));
}

function actionsOf({ fault, inject, restore, fault_check }: Entry): ReturnType<typeof derivedFrom> | undefined {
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
  const { inject, restore, fault_check, schedule, attested_control, ...rest } = entry;
  const actions = actionsOf(entry);
  if (!actions) return undefined;
  const timezone = entry.timezone ?? DEFAULT_ZONE;
  return {
    baseline_samples: 3,
    poll_interval_seconds: 10,
    service_poll_interval_seconds: Math.min(1, entry.poll_interval_seconds ?? 1),
    abort_threshold: 'degraded',
    failover_tolerance_seconds: 0,
    late_grace_seconds: Math.max(entry.detect_sla_seconds, entry.alert_sla_seconds) / 2,
    min_hold_seconds: 0,
    restore_timeout_seconds: 300,
    failsafe_seconds: 10,
    host_independent: false,
    max_sample_age_seconds: 120,
    cooldown_seconds: entry.alert_source.some(({ type }) => GROUPING_SOURCES.includes(type)) ? 360 : 0,
    business_hours_only: true,
    approval_timeout_seconds: 3600,
    project: entry.system,
    network_path: /\bmesh\b/i.test(entry.system),
    retest_days: 90,
    ...rest,
    enabled: entry.enabled === true,
    owner_signoff: entry.owner_signoff === true,
    timezone,
    business_hours: { ...OFFICE_HOURS, ...entry.business_hours },
    ...actions,
    ...(schedule && { schedule: { timezone, ...schedule } }),
    ...(attested_control && !/^(false|no|none)$/i.test(attested_control) && { attested_control }),
  };
}

/** Values that are each valid, and cannot work together. Paths start at the entry. */
export function contradictions(target: Target): Flaw[] {
  const flaws = faultContradictions(target);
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
    ...(target.alert_source.some(({ type }) => type === 'snapshot') ? ['alert_source'] : []),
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
