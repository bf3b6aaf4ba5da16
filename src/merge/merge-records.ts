// This module gives every record a file of its own after a merge, and merges the findings so that each keeps the link
// to its record.

import { mkdtempSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { AuditLine } from '../evidence/audit-lines.js';
import {
  hashesOfRecord,
  isRecordLine,
  MAX_RECORD_BYTES,
  numbered,
  type RecordHashes,
  stemOf,
  targetNamedBy,
  vouchesFor,
} from '../evidence/records.js';
import { frontMatterOf, isFindingName } from '../findings/finding-files.js';
import { parseJson, withoutWindowsMarks } from '../platform/digest.js';
import { discardFile, listFolder, readText } from '../platform/files.js';
import { git, pastVersions } from '../platform/git.js';
import { fromRoot, localFolder, type Root } from '../platform/root.js';
import { groupBy } from '../shared/group.js';
import { isFields } from '../shared/json.js';
import { type Changes, type Conflict, conflictMarkedIn, refusal } from './conflicts.js';

// Where two runs took one name, the record that was here keeps it and the other takes the day's next free number.
// Records that the log names are fetched from git.

interface Version {
  text: string;
  /** Absent if the text is no record. */
  hashes?: RecordHashes;
  runId?: unknown;
  findingId?: unknown;
  timestamp?: unknown;
}

interface MergedRecords {
  changes: Changes;
  renamed: { from: string; to: string }[];
  /** The paths of the records that came from git's history. */
  fetched: string[];
  /** The path of the record that raised each finding, by the finding's id. */
  pathsByFinding: Map<string, string>;
}

export const isRecordPath = (root: Root, path: string): boolean =>
  path === `${fromRoot(root, root.runs)}/${basename(path)}` && targetNamedBy(basename(path)) !== undefined;

function versionOf(file: string): Version {
  const text = withoutWindowsMarks(file);
  const value = parseJson(text);
  const { run_id, finding_id, timestamp } = isFields(value) ? value : {};
  return { text, hashes: hashesOfRecord(text), runId: run_id, findingId: finding_id, timestamp };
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
  add(version: Version, preferred: string): string {
    let path = preferred;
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
  const raisedAt = new Map<string, string>();
  for (const stem of new Set([...paths.keys(), ...lines.keys()])) {
    const day = new Day(stem, result);
    mergeDay(root, day, paths.get(stem) ?? [], conflicts, result.changes);
    result.fetched.push(...fetchMissing(root, stem, day, lines.get(stem) ?? []));
    for (const [path, { findingId, timestamp }] of day.files) {
      // Later runs that repeat a finding name it too.
      if (typeof findingId !== 'string' || String(timestamp) > (raisedAt.get(findingId) ?? String(timestamp))) continue;
      raisedAt.set(findingId, String(timestamp));
      result.pathsByFinding.set(findingId, path);
    }
  }
  return result;
}

// People edit findings, so both sides' notes are kept. Two answers for one field, such as `status`, are for a person to
// settle.

const STATUS = /^status:.*$/m;
const AS_WRITTEN = /^status: open$/m;

export const isFindingPath = (root: Root, path: string): boolean =>
  path === `${fromRoot(root, root.findings)}/${basename(path)}` && isFindingName(basename(path));

const linkedTo = (record: string | undefined, finding: string): string =>
  finding.replace(/(?<=\burl:\s*['"]?)[^\s'"]+\.json/g, (url) =>
    record !== undefined && stemOf(url) === stemOf(record) ? record : url,
  );

/** Sides with no common version, as after a squash, both began as `open`. So the other status is the edit. */
const withStatusOf = (other: string, text: string): string =>
  text.replace(AS_WRITTEN, (open) => STATUS.exec(other)?.[0] ?? open);

function keepingBoth(root: Root, texts: string[]): string | undefined {
  const folder = mkdtempSync(join(localFolder(root), 'merge-'));
  try {
    const files = texts.map((text, index) => {
      writeFileSync(join(folder, String(index)), text);
      return join(folder, String(index));
    });
    return git(root, ['merge-file', '--stdout', '--union', ...files]);
  } finally {
    discardFile(folder);
  }
}

function resolved(root: Root, conflict: Conflict, record: string | undefined): string | undefined {
  const [ours, base, theirs] = [conflict.ours, conflict.base, conflict.theirs].map(
    (text) => text && linkedTo(record, withoutWindowsMarks(text)),
  );
  if (!ours || !theirs) return ours ?? theirs;
  const texts = base ? [ours, base, theirs] : [withStatusOf(theirs, ours), '', withStatusOf(ours, theirs)];
  const merged = keepingBoth(root, texts);
  return merged !== undefined && frontMatterOf(merged) ? merged : undefined;
}

export function mergeFindings(
  root: Root,
  conflicts: Map<string, Conflict>,
  { pathsByFinding, fetched }: MergedRecords,
): { changes: Changes; unresolved: string[] } {
  const changes: Changes = new Map();
  const unresolved: string[] = [];
  for (const [path, conflict] of conflicts) {
    if (!isFindingPath(root, path)) continue;
    const working = readText(join(root.dir, path)) ?? '';
    const isSettledByHand = working !== '' && !/^<{7}/m.test(working);
    const record = pathsByFinding.get(basename(path, '.md'));
    const text = isSettledByHand ? linkedTo(record, working) : resolved(root, conflict, record);
    if (text === undefined) unresolved.push(path);
    else changes.set(path, text);
  }
  for (const [id, record] of pathsByFinding) {
    const path = `${fromRoot(root, root.findings)}/${id}.md`;
    if (conflicts.has(path) || !isFindingPath(root, path)) continue;
    const working = readText(join(root.dir, path));
    const [text] = working === undefined && fetched.includes(record) ? pastVersions(root, path) : [working];
    if (text !== undefined && linkedTo(record, text) !== working) changes.set(path, linkedTo(record, text));
  }
  return { changes, unresolved };
}
