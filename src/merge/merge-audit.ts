// This module merges audit logs. The result holds every line of every side, once and unchanged. Lines that it names and
// that no side has are fetched from git's history, which is safe because a hash says exactly which lines are meant.

import {
  acceptedAsMissing,
  ancestry,
  hashesOf,
  isConflictMarker,
  missingParents,
  parentsFirst,
  type Row,
  soundLines,
} from '../evidence/audit-graph.js';
import { rowsOf, sealOf } from '../evidence/audit-lines.js';
import { absentFrom, locate, readKeptHeads } from '../evidence/lost-lines.js';
import { fileAt, git, linesOf, pastVersions } from '../platform/git.js';
import { fromRoot, type Root } from '../platform/root.js';
import { misuse } from '../shared/errors.js';
import { oneLine } from '../shared/text.js';
import { type Conflict, refusal } from './conflicts.js';

export interface MergedLog {
  rows: Row[];
  /** The hashes of lines that are nowhere to be found, and that nobody has accepted as missing. */
  missing: string[];
}

const withoutMarkers = (rows: Row[]): Row[] => rows.filter((row) => !isConflictMarker(row));

/** Damage that both sides share is carried along. Keeping one side's would spread it, and dropping it would hide it. */
function refuseNewDamage(sides: Record<string, Row[]>, shared: Row[][]): void {
  const texts = shared.map((rows) => new Set(rows.map(({ text }) => text)));
  for (const [side, rows] of Object.entries(sides)) {
    const damaged = rows.find(({ line, text }) => !line && !texts.every((known) => known.has(text)));
    if (!damaged) continue;
    throw refusal(
      `Line ${damaged.number} of audit.jsonl is damaged ${side}. Abort in git, bring the true line back there, and merge again.`,
    );
  }
}

function unionOf(current: Row[], conflict: Conflict | undefined): Row[] {
  const [ours = [], theirs = []] = [conflict?.ours, conflict?.theirs].map((text) => withoutMarkers(rowsOf(text ?? '')));
  const working = withoutMarkers(current);
  const sides = { 'on our side': ours, 'on their side': theirs, 'in the working file': working };
  if (conflict) refuseNewDamage(sides, [ours, theirs]);
  return [...new Map([...ours, ...theirs, ...working].map((row) => [row.text, row])).values()];
}

/** A stash keeps its files in its parents, and a commit that dropped lines has them there too. */
function withParents(root: Root, revision: string): string[] {
  const commits = git(root, ['rev-list', '--parents', '-1', '--end-of-options', `${revision}^{commit}`, '--']);
  if (commits) return commits.trim().split(' ');
  const name = oneLine(revision, 80);
  throw misuse(`git knows no commit "${name}" here. Give --from a branch, a commit or a stash.`);
}

function including(rows: Row[], more: Row[]): Row[] {
  const present = hashesOf(rows);
  return [...rows, ...more.filter(({ line }) => line && !present.has(line.hash) && present.add(line.hash))];
}

/** The line with this hash and all that it follows, from any version of the log that git has. */
function fromHistory(root: Root, path: string, hash: string): Row[] {
  for (const text of pastVersions(root, path, sealOf(hash))) {
    const rows = rowsOf(text);
    const lines = soundLines(rows);
    if (!hashesOf(lines).has(hash)) continue;
    const needed = ancestry(lines, [hash]);
    return rows.filter(({ line }) => line && needed.has(line.hash));
  }
  return [];
}

export function mergeLog(root: Root, current: Row[], conflict: Conflict | undefined, from?: string): MergedLog {
  const path = fromRoot(root, root.audit);
  // These two have both sides of a conflict that was resolved by hand and is not committed yet.
  const underWay = ['HEAD', 'MERGE_HEAD'].flatMap((name) => linesOf(git(root, ['rev-parse', '-q', '--verify', name])));
  const commits = [...underWay, ...(from === undefined ? [] : withParents(root, from))];
  let rows = unionOf(current, conflict);
  for (const commit of commits) rows = including(rows, rowsOf(fileAt(root, commit, path) ?? ''));

  const cut = absentFrom(rows, readKeptHeads(root)).filter((hash) => locate(root, hash, rows) === 'cut');
  const needed = new Set([...cut, ...missingParents(rows)]);
  for (const hash of needed) {
    if (!hashesOf(rows).has(hash)) rows = including(rows, fromHistory(root, path, hash));
    for (const parent of missingParents(rows)) needed.add(parent);
  }
  const [present, accepted] = [hashesOf(rows), acceptedAsMissing(soundLines(rows))];
  return { rows: parentsFirst(rows), missing: [...needed].filter((hash) => !present.has(hash) && !accepted.has(hash)) };
}
