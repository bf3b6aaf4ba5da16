// This module is `smith merge`: it works out every change to Smith's own files first, and then writes and stages them.
// So a refusal changes nothing, and git keeps both sides until the last step, which makes it safe to run again.

import { mkdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { headsOf, openEngagements, type Row, soundLines } from '../evidence/audit-graph.js';
import { type AuditEvent, sealed } from '../evidence/audit-lines.js';
import { logStamp, readRows, withAuditLock } from '../evidence/audit-log.js';
import { isKillSwitchEngaged } from '../journal/kill-switch.js';
import { replaceFile } from '../platform/files.js';
import { fileAt } from '../platform/git.js';
import type { Lock } from '../platform/lock.js';
import { fromRoot, type Root } from '../platform/root.js';
import { type Changes, type Conflict, isTracked, readConflicts, refusal, stage } from './conflicts.js';
import { mergeLog } from './merge-audit.js';
import { isFindingPath, isRecordPath, mergeFindings, mergeRecords } from './merge-records.js';

export interface MergeRequest {
  by: string;
  /** With one, lines that are nowhere to be found are accepted as missing. */
  reason?: string;
  /** A commit whose evidence is taken in as well. */
  from?: string;
}

/** Paths are from the root. */
export interface Merged {
  changed: string[];
  staged: boolean;
  renamed: { from: string; to: string }[];
  /** Records that came from git's history. */
  fetched: string[];
  /** How many breaks in the chain were joined, and how many are left for want of a reason. */
  joined: number;
  breaks: number;
  /** Smith's files that a person has to settle. */
  unresolved: string[];
  /** Conflicts under the root in files that are not Smith's to merge. */
  other_conflicts: string[];
}

const textOf = (rows: Row[]): string => rows.map(({ text }) => `${text}\n`).join('');

function write(root: Root, changes: Changes): void {
  // Removals come last, so that a record is never without a file.
  for (const [path, text] of changes) {
    if (text === null) continue;
    mkdirSync(dirname(join(root.dir, path)), { recursive: true });
    replaceFile(join(root.dir, path), text);
  }
  for (const [path, text] of changes) if (text === null) rmSync(join(root.dir, path), { force: true });
}

/** The text to give KILL_SWITCH, if any. A side that has it engaged outranks one that does not. */
function killSwitchAfter(root: Root, conflict: Conflict | undefined, rows: Row[], from?: string): string | undefined {
  if (conflict) return conflict.ours ?? conflict.theirs;
  if (from === undefined || isKillSwitchEngaged(root) || openEngagements(soundLines(rows)).length === 0)
    return undefined;
  return fileAt(root, from, fromRoot(root, root.killSwitch));
}

function mergeLocked(root: Root, { by, reason, from }: MergeRequest, lock: Lock): Merged {
  const [logPath, switchPath] = [fromRoot(root, root.audit), fromRoot(root, root.killSwitch)];
  const isOwn = (path: string): boolean =>
    path === logPath || path === switchPath || isRecordPath(root, path) || isFindingPath(root, path);
  const { own: conflicts, others } = readConflicts(root, isOwn);
  const [stamp, current] = [logStamp(root), readRows(root)];
  const { rows, missing } = mergeLog(root, current, conflicts.get(logPath), from);
  const records = mergeRecords(root, conflicts, soundLines(rows));
  const findings = mergeFindings(root, conflicts, records);
  const changes: Changes = new Map([...records.changes, ...findings.changes]);

  const killSwitch = killSwitchAfter(root, conflicts.get(switchPath), rows, from);
  if (killSwitch !== undefined) changes.set(switchPath, killSwitch);

  const joins = reason !== undefined && missing.length > 0;
  const heads = headsOf(rows);
  // The line before a break is an open end too, and only a join may tie that one up by itself.
  const hasOpenEnds = heads.length > 1 && missing.length === 0;
  const isChanged = conflicts.has(logPath) || records.changes.size > 0 || textOf(rows) !== textOf(current);
  if (joins || hasOpenEnds || isChanged) {
    const event: AuditEvent = joins ? { event: 'join', by, reason, missing } : { event: 'merge', by, reason };
    changes.set(logPath, textOf(rows) + sealed(event, undefined, heads).line);
  }

  if (!lock.isHeld() || logStamp(root) !== stamp) throw refusal('The audit log changed meanwhile. Try again.');
  const staged = changes.size > 0 && (conflicts.size > 0 || isTracked(root, logPath));
  write(root, changes);
  if (staged) stage(root, [...changes.keys()]);
  return {
    changed: [...changes.keys()].sort(),
    staged,
    renamed: records.renamed,
    fetched: records.fetched,
    joined: joins ? missing.length : 0,
    breaks: joins ? 0 : missing.length,
    unresolved: findings.unresolved,
    other_conflicts: others,
  };
}

export const mergeEvidence = (root: Root, request: MergeRequest): Promise<Merged> =>
  withAuditLock(root, (lock) => mergeLocked(root, request, lock));
