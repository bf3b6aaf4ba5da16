// This module finds audit lines that have gone missing: the last ones that this checkout wrote, and those that git
// shows this branch had.

import { join } from 'node:path';
import { readText, replaceFile } from '../platform/files.js';
import { EVERY_CHANGE, fileAt, git, isInRepository, linesOf, readBlob } from '../platform/git.js';
import { fromRoot, type Root } from '../platform/root.js';
import { plural } from '../shared/text.js';
import { acceptedAsMissing, ancestry, hashesOf, type Row, soundLines } from './audit-graph.js';
import { type AuditLine, type Damage, rowOf, rowsOf, sealOf } from './audit-lines.js';

// No later line vouches for the last ones, so they are remembered. When one is gone from the log, git says whether it
// is on another branch or in a stash, which is no damage, or was cut.

/** Lines that this checkout wrote and that the log lacks, with the branch, tag or stash that holds them. */
export interface Elsewhere {
  ref: string;
  lines: AuditLine[];
}

const keptFile = (root: Root): string => join(root.local, 'audit-head');

/** The latest first, and then one for each branch or stash that the checkout has left. */
export const readKeptHeads = (root: Root): string[] => readText(keptFile(root))?.match(/^[0-9a-f]{64}/gm) ?? [];

export function keepHeads(root: Root, heads: string[]): void {
  replaceFile(keptFile(root), heads.map((hash) => `${hash}\n`).join(''));
}

/** Those of `kept` that the log lacks, unless a person has accepted that. */
export function absentFrom(rows: Row[], kept: string[]): string[] {
  const [present, accepted] = [hashesOf(rows), acceptedAsMissing(soundLines(rows))];
  return kept.filter((hash) => !present.has(hash) && !accepted.has(hash));
}

interface Tip {
  commit: string;
  ref: string;
}

function tipOf(line: string): Tip {
  const [commit = '', ref = ''] = line.split(' ');
  return { commit, ref };
}

/** Each version of the log that a stash or a ref ends with, by the id of its blob. Undefined if git cannot say. */
function logsAtTips(root: Root, path: string): Map<string, Tip> | undefined {
  const refs = git(root, ['for-each-ref', '--sort=-committerdate', '--format=%(objectname) %(refname:short)']);
  if (refs === undefined) return undefined;
  const stashes = linesOf(git(root, ['stash', 'list', '--format=%H %gd'])).map(tipOf);
  // A stash keeps untracked files in its third parent.
  const untracked = stashes.map(({ commit, ref }) => ({ commit: `${commit}^3`, ref }));
  const tips = [...stashes, ...untracked, ...linesOf(refs).map(tipOf)];
  const questions = tips.map(({ commit }) => `${commit}:./${path}\n`).join('');
  const answers = git(root, ['cat-file', '--batch-check=%(objectname)'], questions);
  if (answers === undefined) return undefined;
  const logs = new Map<string, Tip>();
  for (const [index, blob] of linesOf(answers).entries()) {
    if (!blob.endsWith(' missing') && !logs.has(blob)) logs.set(blob, tips[index] as Tip);
  }
  return logs;
}

/** A line that this branch once had was taken out of it, as by a revert, whoever else still holds it. */
function wasOnThisBranch(root: Root, path: string, seal: string, holder: string): boolean {
  if (fileAt(root, 'HEAD', path)?.includes(seal)) return true;
  const search = ['log', '-1', ...EVERY_CHANGE, `-S${seal}`, '--no-patch', '--format=%H'];
  return Boolean(git(root, [...search, `${holder}..HEAD`, '--', path]));
}

/** Where the line with this hash is, given that `rows` lack it. It is `unknown` in a repository that git cannot read. */
export function locate(root: Root, hash: string, rows: Row[]): Elsewhere | 'cut' | 'unknown' {
  if (!isInRepository(root)) return 'cut';
  const path = fromRoot(root, root.audit);
  const logs = logsAtTips(root, path);
  if (!logs) return 'unknown';
  for (const [blob, { commit, ref }] of logs) {
    const text = readBlob(root, blob);
    const theirs = text?.includes(sealOf(hash)) ? soundLines(rowsOf(text)) : [];
    if (!hashesOf(theirs).has(hash)) continue;
    const [written, present] = [ancestry(theirs, [hash]), hashesOf(rows)];
    const lines = theirs.filter((line) => written.has(line.hash) && !present.has(line.hash));
    // The oldest too, or a line could be cut from this branch under cover of a later one on another.
    const ends = new Set([hash, lines[0]?.hash ?? hash]);
    return [...ends].some((end) => wasOnThisBranch(root, path, sealOf(end), commit)) ? 'cut' : { ref, lines };
  }
  return 'cut';
}

// A revert, or a conflict resolved by taking one side, leaves a chain that is whole in a fresh clone, and only git's
// history shows what went.

/** Each commit costs a comparison of two whole logs. */
const COMMITS_SEARCHED = 20;

export interface Dropped {
  commit: string;
  lines: number;
}

/** The damage of a log that seems whole, and lacks lines that the last commit holds. */
export function uncommittedLoss(root: Root, { lines, damage }: { lines: AuditLine[]; damage: Damage[] }): Damage[] {
  const path = fromRoot(root, root.audit);
  const committed = damage.length === 0 && isInRepository(root) ? fileAt(root, 'HEAD', path) : undefined;
  const present = hashesOf(lines);
  const lost = soundLines(rowsOf(committed ?? '')).filter(({ hash }) => !present.has(hash)).length;
  const problem = `The log lacks ${plural(lost, 'line')} of the last commit, which "smith merge" brings back.`;
  return lost > 0 ? [{ path, problem }] : [];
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
