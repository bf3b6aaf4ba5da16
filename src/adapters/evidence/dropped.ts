// This module looks in git for audit lines that this branch had and the log lacks. A revert, or a conflict resolved by
// taking one side, leaves a chain that is whole in a fresh clone, and only the history shows what went.

import type { AuditLine } from '../../domain/audit.js';
import { hashesOf, soundLines } from '../../domain/evidence/audit-graph.js';
import { EVERY_CHANGE, fileAt, git, isInRepository, linesOf } from '../git/git.js';
import { fromRoot, type Root } from '../root/root.js';
import { rowOf, rowsOf } from './audit-rows.js';

/** Each commit costs a comparison of two whole logs. */
const COMMITS_SEARCHED = 20;

export interface Dropped {
  commit: string;
  lines: number;
}

/** How many lines the last commit holds and `lines` do not. */
export function uncommittedLoss(root: Root, lines: AuditLine[]): number {
  const committed = isInRepository(root) ? fileAt(root, 'HEAD', fromRoot(root, root.audit)) : undefined;
  const present = hashesOf(lines);
  return soundLines(rowsOf(committed ?? '')).filter(({ hash }) => !present.has(hash)).length;
}

/** The latest commits that took lines out of the log, which `lines` still lack. */
export function droppedByCommits(root: Root, lines: AuditLine[]): Dropped[] {
  if (!isInRepository(root)) return [];
  const search = ['log', `-${COMMITS_SEARCHED}`, ...EVERY_CHANGE, '--patch', '--unified=0', '--format=commit %h'];
  const accounted = hashesOf(lines);
  const counts = new Map<string, number>();
  let commit = '';
  for (const text of linesOf(git(root, [...search, 'HEAD', '--', fromRoot(root, root.audit)]))) {
    if (text.startsWith('commit ')) commit = text.slice('commit '.length);
    const line = text.startsWith('-{') ? rowOf(text.slice(1).trimEnd(), 0).line : undefined;
    if (!line || accounted.has(line.hash)) continue;
    accounted.add(line.hash);
    counts.set(commit, (counts.get(commit) ?? 0) + 1);
  }
  return [...counts].map(([hash, count]) => ({ commit: hash, lines: count }));
}
