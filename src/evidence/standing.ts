// This module says from a target's records where it stands, whether it is due, and what the two gates that depend on
// earlier runs decide. Records come oldest first.

import { areFilesUnchanged } from '../approvals/shown.js';
import { judge } from '../claims/judge.js';
import type { GateResult } from '../run/run-request.js';
import type { TargetCard } from '../shared/target.js';
import { DAY_MS, dayOf, iso, plural, seconds } from '../shared/text.js';
import type { View } from './record-index.js';
import { hasTimeline, isDrill, type StoredRecord } from './record.js';

/** Worst first. `not_enrolled` is a target that is disabled, or gone from the registry but not from the records. */
export const STANDINGS = ['blind', 'inconclusive', 'stale', 'never_tested', 'proven', 'not_enrolled'] as const;
export type Standing = (typeof STANDINGS)[number];

/** What a PASS has to meet to count. */
export interface Bar {
  /** Null where any definition will do. */
  definitionHash: string | null;
  /** Null for a target with no scripts, and absent where any scripts will do. */
  scriptsHash?: string | null;
  /** One for each of its files today. */
  fileDigests?: string[];
  retestDays: number;
  nowMs: number;
}

export const isProof = (record: StoredRecord): boolean =>
  record.verdict === 'PASS' && record.restore_confirmed === true;

function ranScripts(record: StoredRecord, current: Pick<Bar, 'scriptsHash' | 'fileDigests'>): boolean {
  // A record of version 1 does not say which scripts it ran, and an upgrade must not make every target due.
  if (current.scriptsHash === undefined || !('scripts_hash' in record)) return true;
  return record.file_digests && current.fileDigests
    ? areFilesUnchanged(record.file_digests, current.fileDigests)
    : record.scripts_hash === current.scriptsHash;
}

/** An aborted run says something about its target only where it raised a finding. */
export function showsGap(record: StoredRecord): boolean {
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
  const { definitionHash, retestDays, nowMs } = bar;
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
  const counted = naming.findLast((pass) => ranScripts(pass, bar));
  if (!counted) return `Its scripts have changed since its PASS of ${dayOf(latest.timestamp)}.`;
  const ageDays = (nowMs - Date.parse(counted.timestamp)) / DAY_MS;
  if (ageDays <= retestDays) return undefined;
  return `Its PASS of ${dayOf(counted.timestamp)} is ${plural(Math.floor(ageDays), 'day')} old, and it is to be retested every ${plural(retestDays, 'day')}.`;
}

/** All that `whyDue` asks of a record, besides its time. */
const testedBy = (record: StoredRecord): unknown =>
  isProof(record) &&
  (!hasTimeline(record) || {
    definition: record.definition_hash,
    scripts: record.scripts_hash,
    files: record.file_digests,
  });

/** For a target's last run and for `whyDue`, a record hides every earlier one that tested the same. */
export const LAST_RUNS: View = {
  name: 'last-runs',
  deciding: (records) => [...new Map(records.map((record) => [JSON.stringify(testedBy(record)), record])).values()],
};

const decidingOf = (records: StoredRecord[]): StoredRecord | undefined =>
  records.findLast((record) => isProof(record) || showsGap(record));

/** Whether the run that decides a target's standing failed only by signals that came late. */
export function wasOnlyLate(records: StoredRecord[]): boolean {
  const record = decidingOf(records);
  if (record?.verdict !== 'FAIL' || !record.restore_confirmed) return false;
  return (record.detection.fired || isDrill(record)) && record.alert.fired && record.failover.held !== false;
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

export type GateCheck = Omit<GateResult, 'gate'>;

export const pass = (detail: string, warning?: string): GateCheck => ({
  passed: true,
  detail,
  ...(warning && { warning }),
});
export const refuseAtGate = (detail: string): GateCheck => ({ passed: false, detail });

export interface TwinHistory {
  records: StoredRecord[];
  definitionHash: string;
  scriptsHash?: string | null;
  fileDigests?: string[];
  /** Records that cannot be trusted. */
  damaged: string[];
}

export function stagingPassCheck(card: TargetCard, twin: TwinHistory, nowMs: number): GateCheck {
  const name = card.staging_twin;
  const fix = `Run "smith run ${name}" first.`;
  const damage = twin.damaged.length > 0 ? ` Damaged and not counted: ${twin.damaged.join(', ')}.` : '';
  const latest = twin.records.at(-1);
  const proof = twin.records.findLast(isProof);
  if (!proof || !latest)
    return refuseAtGate(`The staging twin ${name} has no recorded PASS with recovery confirmed.${damage} ${fix}`);

  const passed = `${name} passed on ${dayOf(proof.timestamp)}`;
  const notLatest = proof === latest ? '' : `The latest run of ${name} is not a PASS with recovery confirmed.`;
  const maxAgeDays = card.staging_pass_max_age_days;
  if (maxAgeDays === undefined) return pass(passed, (notLatest + damage).trim());
  if (notLatest) return refuseAtGate(`${notLatest} ${fix}`);
  if (damage) return refuseAtGate(`The latest result of ${name} cannot be told.${damage} See "smith verify".`);
  if (Math.abs(nowMs - Date.parse(proof.timestamp)) > maxAgeDays * DAY_MS)
    return refuseAtGate(`${passed}, over ${maxAgeDays} days ago. ${fix}`);
  const isCurrent = hasTimeline(proof) && proof.definition_hash === twin.definitionHash;
  if (!isCurrent) return refuseAtGate(`${passed}, but not with its present definition. ${fix}`);
  return ranScripts(proof, twin) ? pass(passed) : refuseAtGate(`${passed}, but its scripts have changed since. ${fix}`);
}

function injectedAt(record: StoredRecord): number {
  if (record.restore_confirmed === null) return 0;
  if (!hasTimeline(record) || !record.timeline.inject_at) return Date.parse(record.timestamp);
  return record.timeline.inject_at - (record.zone?.clock_offset_ms ?? 0);
}

export function cooldownCheck(card: TargetCard, records: StoredRecord[], nowMs: number): GateCheck {
  const last = records.reduce((latest, record) => Math.max(latest, injectedAt(record)), 0);
  const leftMs = last + card.cooldown_seconds * 1000 - nowMs;
  if (leftMs <= 0) return pass(`no injection in the last ${seconds(card.cooldown_seconds)}`);
  return refuseAtGate(
    `This target was injected at ${iso(last)}, and alert grouping swallows quick repeats. Try again in ${seconds(Math.ceil(leftMs / 1000))}.`,
  );
}
