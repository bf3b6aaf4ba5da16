import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { AuditLine, Damage } from '../../domain/audit.js';
import { checkRecord } from '../../domain/verdict/consistency.js';
import type { Root } from '../root/root.js';
import { currentRun } from '../run/current.js';
import { type AuditLog, readAudit } from './audit-log.js';
import { readRecords, type RecordFile, type Records } from './records.js';

export interface Evidence extends Records {
  /** The paths of those `records` that hold only the base fields and that no audit line vouches for. */
  unchained: string[];
  audit: AuditLog;
  /** The id of the run in flight, whose evidence is not yet whole. */
  inFlight: string | undefined;
}

/** The audit lines of records, by path. A path has two if its file was deleted and a later run took the name. */
function vouchersOf(lines: AuditLine[], target: string | undefined): Map<string, AuditLine[]> {
  const vouchers = new Map<string, AuditLine[]>();
  for (const line of lines) {
    if (line.event !== 'record' || typeof line.path !== 'string' || (target && line.target !== target)) continue;
    vouchers.set(line.path, [...(vouchers.get(line.path) ?? []), line]);
  }
  return vouchers;
}

const claimsToBeSmiths = ({ record }: RecordFile): boolean => 'run_id' in record || 'timeline' in record;

/**
 * The records that count as evidence, and the damage that keeps the others out. A `target` narrows both to its
 * records, but damage to the audit log is always named: a removed line could have been anyone's FAIL.
 */
export function trustedRecords(root: Root, target?: string): Evidence {
  // In the order in which a run writes them, so that one that is ending now does not look like damage.
  const stored = readRecords(root, { target });
  const inFlight = currentRun(root)?.run_id;
  const audit = readAudit(root);

  const vouchers = vouchersOf(audit.lines, target);
  const damage: Damage[] = [...audit.damage, ...stored.damage];
  const records: RecordFile[] = [];
  const unchained: string[] = [];
  for (const file of stored.records) {
    const { path, record, sha256 } = file;
    const lines = vouchers.get(path) ?? [];
    const matching = lines.filter((line) => line.sha256 === sha256).length;
    if (lines.length === 0 && 'run_id' in record && record.run_id === inFlight) continue;

    const problems = checkRecord(record);
    if (lines.length > 0 && matching === 0) problems.unshift('The record was edited: it does not match its hash.');
    if (lines.length === 0 && claimsToBeSmiths(file)) problems.unshift('No audit line vouches for this record.');
    if (problems.length > 0) {
      damage.push({ path, problem: problems.join(' ') });
      continue;
    }
    records.push(file);
    if (lines.length === 0) unchained.push(path);
    if (matching < lines.length) damage.push({ path, problem: 'An earlier record of this name is missing.' });
  }

  const seen = new Set([...stored.records, ...stored.damage].map(({ path }) => path));
  for (const path of vouchers.keys()) {
    if (seen.has(path) || existsSync(join(root.dir, path))) continue;
    damage.push({ path, problem: 'The record is missing: the audit log names it, but the file is gone.' });
  }
  return { records, damage, unchained, audit, inFlight };
}
