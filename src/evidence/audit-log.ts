// This module appends to the audit log and reads it. A new line follows every line that nothing follows yet, so the
// first one after a merge ties both branches together, and its hash vouches for the whole log.

import {
  closeSync,
  existsSync,
  fsyncSync,
  ftruncateSync,
  openSync,
  readFileSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { sha256 } from '../platform/digest.js';
import { readOwnJson, readText, replaceFile } from '../platform/files.js';
import { type Lock, withLock } from '../platform/lock.js';
import { fromRoot, localFolder, type Root } from '../platform/root.js';
import { errorCode, misuse, SmithError } from '../shared/errors.js';
import { damageIn, headsOf, type Join, joinsIn, type Row, soundLines } from './audit-graph.js';
import { type AuditEvent, type AuditLine, type Damage, isTorn, rowsOf, sealed } from './audit-lines.js';
import { absentFrom, type Elsewhere, keepHeads, locate, readKeptHeads } from './lost-lines.js';

// An index spares an append from reading the log. It keeps the head, and which keys are surely not in it. It has one
// size, and holds only for the very file that the last append left.

/** A Bloom filter. With 100,000 keys, it takes one new key in 60 for a known one, and the log is read after all. */
const FILTER_BYTES = 128 * 1024;

const bitsOf = (key: string): number[] =>
  [0, 8, 16].map((at) => parseInt(sha256(key).slice(at, at + 8), 16) % (FILTER_BYTES * 8));

class KeyFilter {
  constructor(readonly bytes: Buffer = Buffer.alloc(FILTER_BYTES)) {}

  add(key: string): void {
    for (const bit of bitsOf(key)) this.bytes[bit >> 3] = this.bytes.readUInt8(bit >> 3) | (1 << (bit & 7));
  }

  mayHold(key: string): boolean {
    return bitsOf(key).every((bit) => this.bytes.readUInt8(bit >> 3) & (1 << (bit & 7)));
  }
}

const indexFile = (root: Root): string => join(root.local, 'audit-index.json');

/** Changes whenever anything writes or replaces the log. */
export function logStamp(root: Root): string {
  const stats = statSync(root.audit, { bigint: true, throwIfNoEntry: false });
  return stats ? [stats.ino, stats.size, stats.mtimeNs, stats.ctimeNs].join('-') : 'absent';
}

function readIndex(root: Root, stamp: string): { head: string; keys: KeyFilter } | undefined {
  const index = readOwnJson<{ stamp: string; head: string; keys: string }>(indexFile(root));
  if (index?.stamp !== stamp) return undefined;
  return { head: index.head, keys: new KeyFilter(Buffer.from(index.keys, 'base64')) };
}

function writeIndex(root: Root, head: string, keys: KeyFilter): void {
  const index = { stamp: logStamp(root), head, keys: keys.bytes.toString('base64') };
  replaceFile(indexFile(root), JSON.stringify(index), { durable: false });
}

const APPEND_ATTEMPTS = 5;

export interface AuditLog {
  /** The lines that match their own hashes, each after those that it follows. */
  lines: AuditLine[];
  damage: Damage[];
  head: string | null;
  joins: Join[];
  elsewhere: Elsewhere[];
}

/** What an append needs to know of the log. */
interface LogEnd {
  parents: string[];
  /** The kept heads that the new line does not follow. */
  away: string[];
  keys: KeyFilter;
  holdsKey: boolean;
  /** Where a line that a crash cut short begins. */
  tornAt?: number;
  lacksLineEnd?: boolean;
}

function endFromIndex(root: Root, stamp: string, key: string | undefined): LogEnd | undefined {
  const index = readIndex(root, stamp);
  const [latest, ...away] = readKeptHeads(root);
  if (!index || index.head !== latest || (key !== undefined && index.keys.mayHold(key))) return undefined;
  return { parents: [index.head], away, keys: index.keys, holdsKey: false };
}

function endFromLog(root: Root, key: string | undefined): LogEnd {
  const file = existsSync(root.audit) ? readFileSync(root.audit) : Buffer.alloc(0);
  const tailAt = file.lastIndexOf('\n') + 1;
  const tail = file.toString('utf8', tailAt);
  const rows = rowsOf(file.toString());
  const known = soundLines(rows).flatMap((line) => (typeof line.key === 'string' ? line.key : []));
  const keys = new KeyFilter();
  for (const each of known) keys.add(each);

  const kept = readKeptHeads(root);
  const absent = absentFrom(rows, kept);
  // If lines were cut off the end, following the last of them shows the break to every clone.
  const cut = absent.filter((hash) => hash === kept[0] && locate(root, hash, rows) === 'cut');
  return {
    parents: [...cut, ...headsOf(rows)],
    away: absent.filter((hash) => !cut.includes(hash)),
    keys,
    holdsKey: key !== undefined && known.includes(key),
    tornAt: tail !== '' && isTorn(tail) ? tailAt : undefined,
    lacksLineEnd: !isTorn(tail),
  };
}

/** Returns the head, or undefined if another writer moved in while this one was frozen. */
function tryAppend(root: Root, event: AuditEvent, key: string | undefined, lock: Lock): string | undefined {
  const stamp = logStamp(root);
  const end = endFromIndex(root, stamp, key) ?? endFromLog(root, key);
  if (end.holdsKey) return end.parents[0];

  const { line, hash } = sealed(event, key, end.parents);
  if (!lock.isHeld() || logStamp(root) !== stamp) return undefined;
  const descriptor = openSync(root.audit, 'a');
  try {
    if (end.tornAt !== undefined) ftruncateSync(descriptor, end.tornAt);
    writeFileSync(descriptor, end.lacksLineEnd ? `\n${line}` : line);
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
  keepHeads(root, [hash, ...end.away]);
  if (key !== undefined) end.keys.add(key);
  writeIndex(root, hash, end.keys);
  return hash;
}

/** Runs `work` while nothing else of Smith's writes to the log. */
export const withAuditLock = <T>(root: Root, work: (lock: Lock) => T): Promise<T> =>
  withLock(localFolder(root, 'audit-lock'), work);

/** Adds a line and returns the chain's head. A `key` that the log already holds adds nothing. */
export async function appendAudit(root: Root, event: AuditEvent, { key }: { key?: string } = {}): Promise<string> {
  for (let attempt = 0; attempt < APPEND_ATTEMPTS; attempt++) {
    const head = await withAuditLock(root, (lock) => tryAppend(root, event, key, lock));
    if (head) return head;
  }
  throw new SmithError('The audit log keeps changing under Smith. Stop whatever else writes to audit.jsonl.');
}

const OF_WORKFLOWS = /^(approval|approval_refused|decline|anomaly|clone_\w+|cap_\w+)$/;

/** For a line that a workflow has worded. Whoever reaches Temporal can do that too, so it may not say what became of a fault. */
export async function appendFromWorkflow(root: Root, line: AuditEvent, options: { key: string }): Promise<string> {
  if (OF_WORKFLOWS.test(line.event)) return appendAudit(root, line, options);
  throw misuse('No workflow may write this kind of audit line. Find out who else reaches Temporal.');
}

const GONE = {
  cut: 'Lines that Smith wrote here are gone: the log was cut or replaced, or their branch or stash was deleted. "smith merge" looks for them in git.',
  unknown:
    'Lines that Smith wrote here are gone, and git cannot be asked whether another branch holds them. Check that "git status" works for this user.',
};

function checked(root: Root, rows: Row[], kept: string[]): AuditLog {
  const path = fromRoot(root, root.audit);
  const places = absentFrom(rows, kept).map((hash) => locate(root, hash, rows));
  const gone = new Set(places.filter((place) => typeof place === 'string'));
  return {
    lines: [...new Map(soundLines(rows).map((line) => [line.hash, line])).values()],
    damage: [...damageIn(rows, path), ...[...gone].map((cause) => ({ path, problem: GONE[cause] }))],
    head: rows.findLast(({ hash }) => hash)?.hash ?? null,
    joins: joinsIn(rows),
    elsewhere: places.filter((place) => typeof place !== 'string'),
  };
}

export const readRows = (root: Root): Row[] => rowsOf(readText(root.audit) ?? '');

/**
 * The sound lines in which `pattern` is found, without the cost of checking all the others. It has the flag `g`, and is
 * tried on bytes, so it is in ASCII.
 */
export function linesWith(root: Root, pattern: RegExp): AuditLine[] {
  const log = existsSync(root.audit) ? readFileSync(root.audit) : Buffer.alloc(0);
  const starts = Array.from(log.toString('latin1').matchAll(pattern), ({ index }) => log.lastIndexOf('\n', index) + 1);
  return [...new Set(starts)].flatMap((start) => {
    const end = log.indexOf('\n', start) + 1 || log.length;
    return soundLines(rowsOf(log.toString('utf8', start, end)));
  });
}

export function readAudit(root: Root): AuditLog {
  let kept: string[] = [];
  try {
    // Before the log, which a writer extends first.
    kept = readKeptHeads(root);
  } catch {
    // `.local/` is private, so another user checks the log as a clone would.
  }
  try {
    return checked(root, readRows(root), kept);
  } catch (error) {
    if (!errorCode(error)) throw error;
    const damage = [{ path: fromRoot(root, root.audit), problem: `The file cannot be read (${errorCode(error)}).` }];
    return { lines: [], damage, head: null, joins: [], elsewhere: [] };
  }
}
