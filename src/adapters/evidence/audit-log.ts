// This module appends to the audit log and reads it. A new line follows every line that nothing follows yet, so the
// first one after a merge ties both branches together, and its hash vouches for the whole log.

import { closeSync, existsSync, fsyncSync, ftruncateSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import type { AuditEvent, AuditLine, Damage } from '../../domain/audit.js';
import { errorCode, SmithError } from '../../domain/errors.js';
import { damageIn, headsOf, type Join, joinsIn, type Row, soundLines } from '../../domain/evidence/audit-graph.js';
import { readText } from '../files/files.js';
import { type Lock, withLock } from '../files/lock.js';
import { fromRoot, localFolder, type Root } from '../root/root.js';
import { KeyFilter, logStamp, readIndex, writeIndex } from './audit-index.js';
import { isTorn, rowsOf, sealed } from './audit-rows.js';
import { absentFrom, type Elsewhere, keepHeads, locate, readKeptHeads } from './kept-heads.js';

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
