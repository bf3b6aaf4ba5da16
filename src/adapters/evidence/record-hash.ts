// This module hashes what a record says and not how it is laid out, since a repository's formatter rewrites JSON files.

import { isDeepStrictEqual } from 'node:util';
import type { AuditLine } from '../../domain/audit.js';
import { isFields } from '../../domain/json.js';
import { withoutWindowsMarks, sha256 } from '../files/digest.js';

export interface RecordHashes {
  /** Of the record in Smith's own layout, and so of the file as it was written. */
  sha256: string;
  /** The same whatever the order of its keys. */
  content_sha256: string;
}

export const laidOut = (record: unknown): string => `${JSON.stringify(record, null, 2)}\n`;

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
