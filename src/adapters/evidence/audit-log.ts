import { closeSync, fstatSync, fsyncSync, ftruncateSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { AuditEvent, AuditLine, Damage } from '../../domain/audit.js';
import { errorCode, SmithError } from '../../domain/errors.js';
import { asWritten, parseJson, sha256 } from '../files/digest.js';
import { readText, replaceFile } from '../files/files.js';
import { type Lock, withLock } from '../files/lock.js';
import { fromRoot, localFolder, type Root } from '../root/root.js';

// A line ends with its own hash, which covers the rest of its text, and so the hash of the line before it.

const SEAL = /,"hash":"([0-9a-f]{64})"\}$/;
const SEAL_START = ',"hash":"';
const APPEND_ATTEMPTS = 5;

export interface AuditLog {
  /** The lines that match their own hashes, oldest first. */
  lines: AuditLine[];
  damage: Damage[];
  head: string | null;
}

// No later line vouches for the last ones, so the head is also kept outside the log.
const keptHeadFile = (root: Root): string => join(root.local, 'audit-head');
const keptHead = (root: Root): string | undefined => readText(keptHeadFile(root))?.match(/^[0-9a-f]{64}/)?.[0];

/** Text after the last line end that is no JSON value is a write that a crash cut short. */
const isTorn = (tail: string): boolean => parseJson(tail) === undefined;

function lastHash(log: Buffer): string | null {
  const at = log.lastIndexOf(SEAL_START);
  return at < 0 ? null : log.toString('utf8', at + SEAL_START.length, at + SEAL_START.length + 64);
}

export function sealed(
  event: AuditEvent,
  key: string | undefined,
  prev: string | null,
): { line: string; hash: string } {
  const { at, key: _key, prev: _prev, hash: _hash, ...fields } = event as Record<string, unknown>;
  const body = JSON.stringify({ at: new Date().toISOString(), ...fields, key, prev });
  const hash = sha256(body);
  return { line: `${body.slice(0, -1)}${SEAL_START}${hash}"}\n`, hash };
}

/** Returns the head, or undefined if another writer moved in while this one was frozen. */
function tryAppend(root: Root, event: AuditEvent, key: string | undefined, lock: Lock): string | undefined {
  const descriptor = openSync(root.audit, 'a+');
  try {
    const kept = keptHead(root);
    const file = readFileSync(descriptor);
    const tailAt = file.lastIndexOf('\n') + 1;
    const torn = isTorn(file.toString('utf8', tailAt));
    const log = torn ? file.subarray(0, tailAt) : file;
    // If lines were cut off the end, linking to the kept head leaves that break in the chain for good.
    const prev = kept && log.lastIndexOf(SEAL_START + kept) < 0 ? kept : lastHash(log);
    if (prev && key !== undefined && log.includes(`"key":${JSON.stringify(key)},"prev":`)) return prev;

    const { line, hash } = sealed(event, key, prev);
    if (!lock.isHeld() || fstatSync(descriptor).size !== file.length) return undefined;
    if (log.length < file.length) ftruncateSync(descriptor, log.length);
    writeFileSync(descriptor, torn ? line : `\n${line}`);
    fsyncSync(descriptor);
    replaceFile(keptHeadFile(root), `${hash}\n`);
    return hash;
  } finally {
    closeSync(descriptor);
  }
}

/** Adds a line and returns the chain's head. A `key` that the log already holds adds nothing. */
export async function appendAudit(root: Root, event: AuditEvent, { key }: { key?: string } = {}): Promise<string> {
  for (let attempt = 0; attempt < APPEND_ATTEMPTS; attempt++) {
    const head = await withLock(localFolder(root, 'audit-lock'), (lock) => tryAppend(root, event, key, lock));
    if (head) return head;
  }
  throw new SmithError('The audit log keeps changing under Smith. Stop whatever else writes to audit.jsonl.');
}

function unseal(text: string): { claimed?: string; line?: AuditLine } {
  const seal = SEAL.exec(text.slice(-80));
  if (!seal) return {};
  const intact = sha256(`${text.slice(0, -seal[0].length)}}`) === seal[1];
  const line = intact ? (parseJson(text) as Partial<AuditLine> | undefined) : undefined;
  const whole = typeof line?.event === 'string' && typeof line.at === 'string' && !Number.isNaN(Date.parse(line.at));
  return { claimed: seal[1], line: whole ? (line as AuditLine) : undefined };
}

function checkChain(text: string, kept: string | undefined, path: string): AuditLog {
  const rows = asWritten(text).split('\n');
  if (isTorn(rows.at(-1) ?? '')) rows.pop();
  const log: AuditLog = { lines: [], damage: [], head: null };
  // Undefined after a line too damaged to name its hash, so that the next one is not blamed for it.
  let previous: string | null | undefined = null;
  let keptSeen = kept === undefined;
  for (const [index, row] of rows.entries()) {
    if (row.trim() === '') continue;
    const { claimed, line } = unseal(row);
    const blame = (problem: string): number => log.damage.push({ path, line: index + 1, problem });
    if (!line) blame(claimed ? 'The line was edited: it does not match its hash.' : 'The line is no audit line.');
    else if (previous !== undefined && line.prev !== previous) {
      blame('The chain breaks here: lines before this one were removed, added or moved.');
    }
    if (line) log.lines.push(line);
    previous = claimed;
    log.head = claimed ?? log.head;
    keptSeen ||= claimed === kept;
  }
  if (!keptSeen) {
    log.damage.push({ path, problem: 'The last line that Smith wrote here is gone: the log was cut or replaced.' });
  }
  return log;
}

export function readAudit(root: Root): AuditLog {
  const path = fromRoot(root, root.audit);
  let kept: string | undefined;
  try {
    // Before the log, which a writer extends first.
    kept = keptHead(root);
  } catch {
    // `.local/` is private, so another user checks the log as a clone would.
  }
  try {
    return checkChain(readText(root.audit) ?? '', kept, path);
  } catch (error) {
    if (!errorCode(error)) throw error;
    return { lines: [], damage: [{ path, problem: `The file cannot be read (${errorCode(error)}).` }], head: null };
  }
}
