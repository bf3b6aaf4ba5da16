import type { Action, BusinessHours, Target } from '../../domain/target.js';
import type { Flaw } from './problem.js';
import type { Entry } from './target-schema.js';
import { DEFAULT_ZONE } from './time-fields.js';

const OFFICE_HOURS: BusinessHours = { days: ['mon', 'tue', 'wed', 'thu', 'fri'], start: '09:00', end: '17:00' };

/** These group alerts, and would swallow the alert of a quick repeat. */
const GROUPING_SOURCES = ['slack', 'pagerduty'];

const actionOf = (action: Entry['inject']): Action => ({ ...action, env: action.env ?? [] });

export function withDefaults(entry: Entry): Target {
  const { fault_check, schedule, attested_control, ...rest } = entry;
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
    inject: actionOf(entry.inject),
    restore: actionOf(entry.restore),
    ...(fault_check && { fault_check: actionOf(fault_check) }),
    ...(schedule && { schedule: { timezone, ...schedule } }),
    ...(attested_control && !/^(false|no|none)$/i.test(attested_control) && { attested_control }),
  };
}

/** Values that are each valid, and cannot work together. Paths start at the entry. */
export function contradictions(target: Target): Flaw[] {
  const flaws: Flaw[] = [];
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
