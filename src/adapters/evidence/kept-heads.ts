// This module remembers the last lines that this checkout wrote, since no later line vouches for them. When one is
// gone from the log, git says whether it is on another branch or in a stash, which is no damage, or was cut.

import { join } from 'node:path';
import type { AuditLine } from '../../domain/audit.js';
import { acceptedAsMissing, ancestry, hashesOf, type Row, soundLines } from '../../domain/evidence/audit-graph.js';
import { readText, replaceFile } from '../files/files.js';
import { EVERY_CHANGE, fileAt, git, isInRepository, linesOf, readBlob } from '../git/git.js';
import { fromRoot, type Root } from '../root/root.js';
import { rowsOf, sealOf } from './audit-rows.js';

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
