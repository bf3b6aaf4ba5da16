// This module decides which records count as evidence: those that an audit line vouches for and whose verdict follows
// from their timeline. A line finds its record by hash, since a merge may have given the file another number.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { currentRun } from '../journal/current-run.js';
import { orNothing, readText } from '../platform/files.js';
import type { Root } from '../platform/root.js';
import { groupBy } from '../shared/group.js';
import type { EarlierFault } from '../sources/quiet.js';
import type { AuditLine } from './audit-lines.js';
import { type AuditLog, linesWith, readAudit } from './audit-log.js';
import { checkRecord } from './consistency.js';
import { hasTimeline } from './record.js';
import {
  hashesOfRecord,
  isRecordLine,
  readRecords,
  type RecordFile,
  type Records,
  stemOf,
  vouchesFor,
} from './records.js';

export interface Evidence extends Records {
  /** The paths of those `records` that hold only the base fields and that no audit line vouches for. */
  unchained: string[];
  audit: AuditLog;
  /** The id of the run in flight, whose evidence is not yet whole. */
  inFlight: string | undefined;
}

type Voucher = AuditLine & { path: string };

/** One line for each record, though a run that ended during a checkout may have left one on each branch. */
function vouchersIn(lines: AuditLine[], target: string | undefined): Voucher[] {
  const all = lines.filter(isRecordLine).filter((line) => !target || line.target === target);
  return [...new Map(all.map((line) => [line.sha256, line])).values()];
}

/** Gives each line one file at most, so a copy of a record has none. */
function pair(root: Root, files: RecordFile[], vouchers: Voucher[]): Map<RecordFile, Voucher> {
  const unpaired = groupBy(vouchers, ({ path }) => stemOf(path));
  const pairs = new Map<RecordFile, Voucher>();
  const pairBy = (fits: (file: RecordFile) => (line: Voucher) => boolean): void => {
    for (const file of files) {
      const lines = pairs.has(file) ? [] : (unpaired.get(stemOf(file.path)) ?? []);
      const index = lines.length === 0 ? -1 : lines.findIndex(fits(file));
      if (index >= 0) pairs.set(file, lines.splice(index, 1)[0] as Voucher);
    }
  };
  pairBy((file) => (line) => line.path === file.path && line.sha256 === file.sha256);
  pairBy((file) => {
    const hashes = hashesOfRecord(readText(join(root.dir, file.path)) ?? '');
    return (line) => vouchesFor(line, hashes);
  });
  return pairs;
}

const FIND = '"smith merge" looks for it in git.';

const claimsToBeSmiths = ({ record }: RecordFile): boolean => 'run_id' in record || 'timeline' in record;

export interface Vouchers {
  /** Those of the log, whose records must be there. */
  here: Voucher[];
  /** A plain `git stash` takes a run's lines and leaves its record, which they still vouch for. */
  everywhere: Voucher[];
}

export const vouchersOf = ({ lines, elsewhere }: Pick<AuditLog, 'lines' | 'elsewhere'>, target?: string): Vouchers => ({
  here: vouchersIn(lines, target),
  everywhere: vouchersIn([...elsewhere.flatMap((place) => place.lines), ...lines], target),
});

/** Which of the stored records count, and what is wrong with the others. */
export function weigh(
  root: Root,
  stored: Records,
  vouchers: Vouchers,
  inFlight: string | undefined,
): Omit<Evidence, 'audit' | 'inFlight'> {
  const pairs = pair(root, stored.records, vouchers.everywhere);
  const paired = new Set(pairs.values());
  const unpaired = new Set(vouchers.here.filter((line) => !paired.has(line)));
  const damage = [...stored.damage];
  const records: RecordFile[] = [];
  const unchained: string[] = [];
  for (const file of stored.records) {
    const { path, record } = file;
    const runId = 'run_id' in record ? record.run_id : undefined;
    const problems = checkRecord(record);
    if (!pairs.has(file)) {
      const lines = [...unpaired];
      const own =
        lines.find((line) => runId !== undefined && line.run_id === runId) ?? lines.find((line) => line.path === path);
      if (!own && runId !== undefined && runId === inFlight) continue;
      // Damage is laid to a target and a day by its path, so a record under another name is also missing under its own.
      if (own && stemOf(own.path) === stemOf(path)) unpaired.delete(own);
      if (own) problems.unshift('The record was edited: it does not match its hash.');
      else if (claimsToBeSmiths(file)) problems.unshift('No audit line vouches for this record.');
    }
    if (problems.length > 0) {
      damage.push({ path, problem: problems.join(' ') });
      continue;
    }
    records.push(file);
    if (!pairs.has(file)) unchained.push(path);
  }

  const read = new Set(stored.records.map(({ path }) => path));
  for (const { path } of unpaired) {
    if (read.has(path))
      damage.push({ path, problem: `Another record that was written under this name is missing. ${FIND}` });
    // A file that is there and was not read is either damaged, and named already, or was written just now.
    else if (!existsSync(join(root.dir, path))) {
      damage.push({ path, problem: `The record is missing: the audit log names it, but the file is gone. ${FIND}` });
    }
  }
  return { records, damage, unchained };
}

/**
 * The records that count as evidence, and the damage that keeps the others out. A `target` narrows both to its
 * records, but damage to the audit log is always named: a removed line could have been anyone's FAIL.
 */
export function trustedRecords(root: Root, target?: string): Evidence {
  // In the order in which a run writes them, so that one that is ending now does not look like damage.
  const stored = readRecords(root, { target });
  const inFlight = currentRun(root)?.run_id;
  const audit = readAudit(root);
  const { records, damage, unchained } = weigh(root, stored, vouchersOf(audit, target), inFlight);
  return { records, damage: [...audit.damage, ...damage], unchained, audit, inFlight };
}

/** The same records as `trustedRecords` gives. If the target's own lines vouch for all of them, no other is checked. */
function recordsOf(root: Root, target: string): RecordFile[] {
  const stored = readRecords(root, { target });
  // An id is made of letters, digits and dashes.
  const lines = orNothing(() => linesWith(root, new RegExp(`"target":"${target}"`, 'g'))) ?? [];
  const { records, unchained } = weigh(root, stored, vouchersOf({ lines, elsewhere: [] }, target), undefined);
  return records.length - unchained.length === stored.records.length ? records : trustedRecords(root, target).records;
}

/** A fault whose end was never confirmed excuses nothing, since its alert may be firing still. */
export function earlierFaults(root: Root, targetId: string): EarlierFault[] {
  return recordsOf(root, targetId).flatMap(({ record }) => {
    if (!hasTimeline(record)) return [];
    const { inject_at, restore } = record.timeline;
    return inject_at !== null && restore?.confirmed ? [{ from: inject_at, to: restore.finished_at }] : [];
  });
}
