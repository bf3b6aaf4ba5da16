// This module gives every record a file of its own after a merge. Where two runs took one name, the record that was
// here keeps it and the other takes the day's next free number. Records that the log names are fetched from git.

import { statSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { AuditLine } from '../../domain/audit.js';
import { groupBy } from '../../domain/group.js';
import { isFields } from '../../domain/json.js';
import { hashesOfRecord, isRecordLine, type RecordHashes, stemOf, vouchesFor } from '../evidence/record-hash.js';
import { MAX_RECORD_BYTES, numbered, targetNamedBy } from '../evidence/records.js';
import { withoutWindowsMarks, parseJson } from '../files/digest.js';
import { listFolder, readText } from '../files/files.js';
import { pastVersions } from '../git/git.js';
import { fromRoot, type Root } from '../root/root.js';
import { type Changes, type Conflict, conflictMarkedIn, refusal } from './conflicts.js';

interface Version {
  text: string;
  /** Absent if the text is no record. */
  hashes?: RecordHashes;
  runId?: unknown;
  findingId?: unknown;
}

export interface MergedRecords {
  changes: Changes;
  renamed: { from: string; to: string }[];
  /** The paths of the records that came from git's history. */
  fetched: string[];
  /** Each record's path, by the id of its finding. */
  pathsByFinding: Map<string, string>;
}

export const isRecordPath = (root: Root, path: string): boolean =>
  path === `${fromRoot(root, root.runs)}/${basename(path)}` && targetNamedBy(basename(path)) !== undefined;

function versionOf(file: string): Version {
  const text = withoutWindowsMarks(file);
  const value = parseJson(text);
  const { run_id, finding_id } = isFields(value) ? value : {};
  return { text, hashes: hashesOfRecord(text), runId: run_id, findingId: finding_id };
}

function versionAt(root: Root, path: string): Version {
  const stats = statSync(join(root.dir, path), { throwIfNoEntry: false });
  const isReadable = stats?.isFile() && stats.size <= MAX_RECORD_BYTES;
  return versionOf((isReadable && readText(join(root.dir, path))) || '');
}

const isSame = (a: Version, b: Version): boolean =>
  a.hashes !== undefined && a.hashes.content_sha256 === b.hashes?.content_sha256;
const isSameRun = (a: Version, b: { runId?: unknown }): boolean => a.runId !== undefined && a.runId === b.runId;

/** The records of one target on one day, which share a row of names. */
class Day {
  readonly files = new Map<string, Version>();

  constructor(
    private readonly stem: string,
    private readonly result: MergedRecords,
  ) {}

  has(test: (version: Version) => boolean): boolean {
    return [...this.files.values()].some(test);
  }

  /** Returns the path that it took. */
  add(version: Version, wanted: string): string {
    let path = wanted;
    for (let serial = 1; this.files.has(path); serial++) path = numbered(this.stem, serial);
    this.files.set(path, version);
    this.result.changes.set(path, version.text);
    return path;
  }

  addSide(version: Version, path: string): void {
    if (!version.hashes) throw refusal(`One side of ${path} is no record. Bring the true file back on that side.`);
    if (this.has((other) => isSame(version, other))) return;
    if (this.has((other) => isSameRun(version, other))) {
      throw refusal(`Two versions of the run in ${path} differ, so one was edited. Bring the true file back first.`);
    }
    const to = this.add(version, path);
    if (to !== path) this.result.renamed.push({ from: path, to });
  }
}

function mergeDay(root: Root, day: Day, paths: string[], conflicts: Map<string, Conflict>, changes: Changes): void {
  const contested: [string, Conflict, Version][] = [];
  for (const path of paths) {
    const version = versionAt(root, path);
    const conflict = conflicts.get(path) ?? conflictMarkedIn(version.text);
    if (conflict) contested.push([path, conflict, version]);
    // Two branches may have given one record different numbers.
    if (conflict || day.has((other) => isSame(version, other))) changes.set(path, null);
    else day.files.set(path, version);
  }
  for (const side of ['ours', 'theirs'] as const) {
    for (const [path, { [side]: text }] of contested) if (text !== undefined) day.addSide(versionOf(text), path);
  }
  // Whatever a person has put there since.
  for (const [path, , working] of contested) if (working.hashes) day.addSide(working, path);
}

function fetchMissing(root: Root, stem: string, day: Day, lines: AuditLine[]): string[] {
  const isThere = (line: AuditLine): boolean =>
    day.has((version) => vouchesFor(line, version.hashes) || isSameRun(version, { runId: line.run_id }));
  if (lines.every(isThere)) return [];
  return [...pastVersions(root, `${stem}.*json`)].map(versionOf).flatMap((version) => {
    const line = lines.find((each) => vouchesFor(each, version.hashes));
    return line && !isThere(line) ? day.add(version, String(line.path)) : [];
  });
}

export function mergeRecords(root: Root, conflicts: Map<string, Conflict>, log: AuditLine[]): MergedRecords {
  const isOwn = (path: string): boolean => isRecordPath(root, path);
  const onDisk = listFolder(root.runs).map((name) => `${fromRoot(root, root.runs)}/${name}`);
  const inOrder = [...new Set([...onDisk, ...conflicts.keys()])].sort().sort((a, b) => a.length - b.length);
  const paths = groupBy(inOrder.filter(isOwn), stemOf);
  // A line's path is checked, because a record is written there.
  const vouchers = log.filter(isRecordLine).filter(({ path }) => isOwn(path));
  const lines = groupBy(vouchers, ({ path }) => stemOf(path));

  const result: MergedRecords = { changes: new Map(), renamed: [], fetched: [], pathsByFinding: new Map() };
  for (const stem of new Set([...paths.keys(), ...lines.keys()])) {
    const day = new Day(stem, result);
    mergeDay(root, day, paths.get(stem) ?? [], conflicts, result.changes);
    result.fetched.push(...fetchMissing(root, stem, day, lines.get(stem) ?? []));
    for (const [path, { findingId }] of day.files) {
      if (typeof findingId === 'string') result.pathsByFinding.set(findingId, path);
    }
  }
  return result;
}
