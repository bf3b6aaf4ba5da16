// This module stores each run's record as a file of its own, reads the files back, and hashes what a record says and
// not how it is laid out. None is ever overwritten.

import { mkdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { parseJson, sha256, withoutWindowsMarks } from '../platform/digest.js';
import { createFile, listFolder } from '../platform/files.js';
import { fromRoot, type Root } from '../platform/root.js';
import { errorCode } from '../shared/errors.js';
import { isFields } from '../shared/json.js';
import { dayOf } from '../shared/text.js';
import type { AuditLine, Damage } from './audit-lines.js';
import { recordFrom } from './record-schema.js';
import { hasTimeline, type RunRecord, type StoredRecord } from './record.js';

export interface RecordHashes {
  /** Of the record in Smith's own layout, and so of the file as it was written. */
  sha256: string;
  /** The same whatever the order of its keys. */
  content_sha256: string;
}

const laidOut = (record: unknown): string => `${JSON.stringify(record, null, 2)}\n`;

const withSortedKeys = (_key: string, value: unknown): unknown =>
  isFields(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

const countStrings = (json: string): number => json.match(/"[^"\\]*(?:\\.[^"\\]*)*"/g)?.length ?? 0;

/** Undefined if the text is not JSON, or says more than parsing keeps: a key twice, or a number out of range. */
export function hashesOfRecord(text: string): RecordHashes | undefined {
  try {
    const value: unknown = JSON.parse(withoutWindowsMarks(text));
    const own = laidOut(value);
    if (own !== text && (countStrings(own) !== countStrings(text) || !isDeepStrictEqual(JSON.parse(own), value))) {
      return undefined;
    }
    return { sha256: sha256(own), content_sha256: sha256(JSON.stringify(value, withSortedKeys)) };
  } catch {
    return undefined;
  }
}

/** A record's path or name without its number. A merge may give a record another number, and nothing else. */
export const stemOf = (path: string): string => path.replace(/(\.\d+)?\.json$/, '');

export const isRecordLine = (line: AuditLine): line is AuditLine & { path: string } =>
  line.event === 'record' && typeof line.path === 'string';

export const vouchesFor = (line: AuditLine, hashes: RecordHashes | undefined): boolean =>
  hashes !== undefined && (line.sha256 === hashes.sha256 || line.content_sha256 === hashes.content_sha256);

const NAME = /^\d{4}-\d\d-\d\d-([^.]+)(?:\.\d+)?\.json$/;
export const MAX_RECORD_BYTES = 10_000_000;

export const targetNamedBy = (name: string): string | undefined => NAME.exec(name)?.[1];

export interface RecordFile<Kind extends StoredRecord = StoredRecord> {
  /** From the root. */
  path: string;
  record: Kind;
  /** Of the file's text as it is now. */
  sha256: string;
}

export interface Records {
  /** Oldest first. */
  records: RecordFile[];
  damage: Damage[];
}

function readFile(file: string, path: string): RecordFile | Damage {
  let text: string;
  try {
    const stats = statSync(file);
    if (!stats.isFile()) return { path, problem: 'It is not a plain file.' };
    if (stats.size > MAX_RECORD_BYTES) return { path, problem: 'The file is over the limit of 10 MB.' };
    text = withoutWindowsMarks(readFileSync(file, 'utf8'));
  } catch (error) {
    return { path, problem: `The file cannot be read (${errorCode(error)}).` };
  }
  const record = recordFrom(parseJson(text));
  if (typeof record === 'string') return { path, problem: record };
  return { path, record, sha256: sha256(text) };
}

/** A number keeps `.10.json` after `.9.json`, and both after the day's first file. */
const serialOf = (path: string): number => Number(/\.(\d+)\.json$/.exec(path)?.[1] ?? 1);

function oldestFirst(files: RecordFile[]): RecordFile[] {
  return files
    .map((file) => ({ file, at: Date.parse(file.record.timestamp) }))
    .sort((a, b) => a.at - b.at || serialOf(a.file.path) - serialOf(b.file.path))
    .map(({ file }) => file);
}

export const recordNames = (root: Root): string[] => listFolder(root.runs).filter((name) => name.endsWith('.json'));

/** Every record that can be read, whether or not the audit log vouches for it: `trustedRecords` checks that. */
export function readRecords(
  root: Root,
  { target, names = recordNames(root) }: { target?: string; names?: string[] } = {},
): Records {
  const folder = fromRoot(root, root.runs);
  const records: RecordFile[] = [];
  const damage: Damage[] = [];
  for (const name of names) {
    const named = targetNamedBy(name);
    if (target && named && named !== target) continue;
    const found = readFile(`${root.runs}/${name}`, `${folder}/${name}`);
    if ('problem' in found) damage.push(found);
    else if (named && named !== found.record.target) {
      damage.push({ path: found.path, problem: 'The record is of another target than its file is named for.' });
    } else if (!target || found.record.target === target) records.push(found);
  }
  return { records: oldestFirst(records), damage };
}

const isOfRun = (found: RecordFile | Damage, runId: string): found is RecordFile<RunRecord> =>
  'record' in found && hasTimeline(found.record) && found.record.run_id === runId;

/** The hashes are those for its audit line. */
export type WrittenRecord = RecordFile<RunRecord> & Partial<RecordHashes>;

/** The files that a day's records of one target take, in order. */
export const numbered = (stem: string, serial: number): string =>
  serial === 1 ? `${stem}.json` : `${stem}.${serial}.json`;

/** Stores a run's one record. If the run already has one, that is returned and stays as it is. */
export function writeRecord(root: Root, record: RunRecord): WrittenRecord {
  mkdirSync(root.runs, { recursive: true });
  const asStored = (found: RecordFile<RunRecord>): WrittenRecord => ({
    ...found,
    ...hashesOfRecord(readFileSync(join(root.dir, found.path), 'utf8')),
  });
  const earlier = readRecords(root, { target: record.target }).records.find((file) => isOfRun(file, record.run_id));
  if (earlier) return asStored(earlier);

  const text = laidOut(record);
  // Rivals try the same names in the same order, so the loser of a race finds the winner's file.
  for (let serial = 1; ; serial++) {
    const file = join(root.runs, numbered(`${dayOf(record.timestamp)}-${record.target}`, serial));
    const path = fromRoot(root, file);
    const free = statSync(file, { throwIfNoEntry: false }) === undefined;
    if (free && createFile(file, text)) return { path, record, sha256: sha256(text), ...hashesOfRecord(text) };
    const taken = readFile(file, path);
    if (isOfRun(taken, record.run_id)) return asStored(taken);
  }
}
