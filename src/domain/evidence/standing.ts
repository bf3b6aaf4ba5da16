// This module says where a target stands, and whether it is due, from its records.

import { DAY_MS, dayOf } from '../day.js';
import { hasTimeline, type StoredRecord } from '../record.js';
import { plural } from '../text.js';
import { judge } from '../verdict/judge.js';

/** Worst first. `not_enrolled` is a target that is disabled, or gone from the registry but not from the records. */
export const STANDINGS = ['blind', 'inconclusive', 'stale', 'never_tested', 'proven', 'not_enrolled'] as const;
export type Standing = (typeof STANDINGS)[number];

/** What a PASS has to meet to count. */
export interface Bar {
  /** Null where any definition will do. */
  definitionHash: string | null;
  /** Null for a target with no scripts, and absent where any scripts will do. */
  scriptsHash?: string | null;
  retestDays: number;
  nowMs: number;
}

export const isProof = (record: StoredRecord): boolean =>
  record.verdict === 'PASS' && record.restore_confirmed === true;

/** A record of version 1 does not say which scripts it ran, and an upgrade must not make every target due. */
export const ranScripts = (record: StoredRecord, scriptsHash: Bar['scriptsHash']): boolean =>
  scriptsHash === undefined || !('scripts_hash' in record) || record.scripts_hash === scriptsHash;

/** An aborted run says something about its target only where it raised a finding. */
function showsGap(record: StoredRecord): boolean {
  if (record.verdict === 'FAIL' || record.restore_confirmed === false) return true;
  if (record.verdict === 'PASS') return false;
  if (!hasTimeline(record)) return ['blast_radius_exceeded', 'failed_open'].includes(record.abort_reason ?? '');
  return judge(record.timeline, record.rules).issues.some(({ effect, severity }) => effect !== 'none' && severity);
}

/** Why the run ended as it did, in its record's own words. */
export function summaryOf(record: StoredRecord): string {
  if (hasTimeline(record)) return record.reasons.join(' ');
  const reason = record.abort_reason ? ` (${record.abort_reason})` : '';
  const recovery = record.restore_confirmed === false ? ' Recovery is NOT confirmed.' : '';
  return `The verdict was ${record.verdict}${reason}.${recovery}`;
}

/** Why a target with these records, oldest first, needs a run. Undefined if it does not. */
export function whyDue(records: StoredRecord[], bar: Bar): string | undefined {
  const { definitionHash, scriptsHash, retestDays, nowMs } = bar;
  const passes = records.filter((record) => isProof(record) && Date.parse(record.timestamp) <= nowMs + DAY_MS);
  const last = passes.at(-1);
  if (!last) return records.length === 0 ? 'It has never been run.' : 'It has never passed.';

  const ofDefinition = passes.filter(
    (pass) => definitionHash === null || (hasTimeline(pass) && pass.definition_hash === definitionHash),
  );
  const latest = ofDefinition.at(-1);
  if (!latest) {
    return hasTimeline(last)
      ? `Its definition has changed since its last PASS, on ${dayOf(last.timestamp)}.`
      : `Its PASS of ${dayOf(last.timestamp)} does not say which definition it tested.`;
  }
  // Once a PASS names its scripts, an older one that does not is no excuse for other scripts.
  const naming = ofDefinition.filter((pass) => pass === latest || 'scripts_hash' in pass);
  const counted = naming.findLast((pass) => ranScripts(pass, scriptsHash));
  if (!counted) return `Its scripts have changed since its PASS of ${dayOf(latest.timestamp)}.`;
  const ageDays = (nowMs - Date.parse(counted.timestamp)) / DAY_MS;
  if (ageDays <= retestDays) return undefined;
  return `Its PASS of ${dayOf(counted.timestamp)} is ${plural(Math.floor(ageDays), 'day')} old, and it is to be retested every ${plural(retestDays, 'day')}.`;
}

const decidingOf = (records: StoredRecord[]): StoredRecord | undefined =>
  records.findLast((record) => isProof(record) || showsGap(record));

/** Whether the run that decides a target's standing failed only by signals that came late. */
export function wasOnlyLate(records: StoredRecord[]): boolean {
  const record = decidingOf(records);
  if (record?.verdict !== 'FAIL' || !record.restore_confirmed) return false;
  return record.detection.fired && record.alert.fired && record.failover.held !== false;
}

/** `damagedDays` are the dates of the target's damaged records, any of which could be a FAIL. */
export function standingOf(
  records: StoredRecord[],
  bar: Bar,
  damagedDays: string[],
): { standing: Standing; why: string } {
  const deciding = decidingOf(records);
  if (deciding && !isProof(deciding)) return { standing: 'blind', why: summaryOf(deciding) };

  const damaged = damagedDays.findLast((day) => !deciding || day >= dayOf(deciding.timestamp));
  if (damaged)
    return { standing: 'inconclusive', why: `Its record of ${damaged} is damaged, and no later PASS stands.` };

  const last = records.at(-1);
  if (!last) return { standing: 'never_tested', why: 'It has never been run.' };
  if (!deciding) return { standing: 'inconclusive', why: `No run has reached an answer. ${summaryOf(last)}` };

  const due = whyDue(records, bar);
  return due
    ? { standing: 'stale', why: due }
    : { standing: 'proven', why: `It passed on ${dayOf(deciding.timestamp)}.` };
}
