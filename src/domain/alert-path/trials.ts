// This module reads from a record what its run showed of an alerting rule.

import { hasTimeline, type RunRecord, type StoredRecord } from '../record.js';
import { judge } from '../verdict/judge.js';
import type { Diagnosis } from './cause.js';
import type { Trial } from './coverage.js';
import { diagnose } from './diagnosis.js';
import type { AlertPath } from './path.js';

export const pathOf = (record: StoredRecord): AlertPath | null => (hasTimeline(record) && record.alert_path) || null;

export const ALERT_MISSES = ['alert_late', 'alert_missing'];

const hasIssue = ({ timeline, rules }: RunRecord, kinds: string[]): boolean =>
  judge(timeline, rules).issues.some(({ kind }) => kinds.includes(kind));

/** Undefined unless the alert was late or never came, and its path shows why. */
export function diagnosisOf(record: RunRecord): Diagnosis | undefined {
  const path = pathOf(record);
  return path && hasIssue(record, ALERT_MISSES) ? diagnose(path, record.rules.alert_sla_seconds) : undefined;
}

/** None where the run was stopped, or failed for another reason than its alert. */
export function trialsIn(record: StoredRecord): Trial[] {
  if (!hasTimeline(record)) return [];
  const { target, timestamp, verdict, restore_confirmed, rules } = record;
  const path = pathOf(record);
  if (verdict === 'PASS') {
    const firedInTime = path && (path.stages.firing ?? Infinity) <= path.stages.fault + rules.alert_sla_seconds * 1000;
    return restore_confirmed && firedInTime ? [{ target, timestamp, outcome: 'passed', path }] : [];
  }
  const missed = hasIssue(record, [...ALERT_MISSES, 'resolve_late']);
  return missed ? [{ target, timestamp, outcome: 'missed', path }] : [];
}
