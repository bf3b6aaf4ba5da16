// This module checks that a record's verdict follows from its own evidence, under the rules of its own version.

import { judge } from '../claims/judge.js';
import { type BaseRecord, hasTimeline, type RunRecord, type SignalResult, type StoredRecord } from './record.js';

const sameSignal = (a: SignalResult, b: SignalResult): boolean =>
  a.fired === b.fired && a.within_sla === b.within_sla && a.elapsed_s === b.elapsed_s;

function againstTimeline(record: RunRecord): string[] {
  if (record.rules.version !== record.schema_version) return ['Its rules are of another version than the record.'];
  const derived = judge(record.timeline, record.rules);
  if (derived.verdict !== record.verdict) {
    return [`The verdict is ${record.verdict}, but the timeline gives ${derived.verdict}.`];
  }
  const agreement = {
    abort_reason: derived.abort_reason === record.abort_reason,
    detection: sameSignal(derived.detection, record.detection),
    alert: sameSignal(derived.alert, record.alert) && derived.alert.delivery_checked === record.alert.delivery_checked,
    failover: derived.failover.claimed === record.failover.claimed && derived.failover.held === record.failover.held,
    must_deny: JSON.stringify(derived.must_deny) === JSON.stringify(record.must_deny),
    service: JSON.stringify(derived.service) === JSON.stringify(record.service),
    resolve: JSON.stringify(derived.resolve) === JSON.stringify(record.resolve),
    restore_confirmed: derived.restore_confirmed === record.restore_confirmed,
  };
  return Object.entries(agreement).flatMap(([field, agrees]) =>
    agrees ? [] : [`The field ${field} does not follow from the timeline.`],
  );
}

/** With no timeline, all that can be checked is that a PASS agrees with the results beside it. */
function againstItself({ verdict, detection, alert, failover, abort_reason }: BaseRecord): string[] {
  if (verdict !== 'PASS') return [];
  return [
    !(detection.fired && detection.within_sla) && 'detection did not come within its SLA',
    !(alert.fired && alert.within_sla) && 'the alert did not come within its SLA',
    failover.claimed && !failover.held && 'the claimed failover did not hold',
    abort_reason !== null && 'the run has an abort_reason',
  ].flatMap((flaw) => (flaw ? [`The verdict is PASS, but ${flaw}.`] : []));
}

/** One sentence for each claim of a record that its own evidence does not bear out. */
export function checkRecord(record: StoredRecord): string[] {
  try {
    return hasTimeline(record) ? againstTimeline(record) : againstItself(record);
  } catch {
    return ['The timeline cannot be judged.'];
  }
}
