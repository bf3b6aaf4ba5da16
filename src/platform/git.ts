// This module asks the `git` program about the repository that holds a root. Smith needs neither to be there, so
// every question can go unanswered.

import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Root } from './root.js';

const TIMEOUT_MS = 20_000;
const MAX_OUTPUT_BYTES = 500_000_000;

/** Makes `git log` show every commit that changed a path, against each parent, whatever the user's settings say. */
export const EVERY_CHANGE = [
  ...['--full-history', '-m', '--root', '--text', '--no-renames', '--no-follow'],
  ...['--no-show-signature', '--no-ext-diff', '--no-textconv', '--no-color'],
];

export function isInRepository(root: Root): boolean {
  for (let dir = root.dir; !existsSync(join(dir, '.git')); dir = dirname(dir)) {
    if (dirname(dir) === dir) return false;
  }
  return true;
}

/** What git printed, or undefined if it failed or is not installed. Paths are from the root. */
export function git(root: Root, args: string[], input?: string): string | undefined {
  const { status, stdout } = spawnSync('git', args, {
    cwd: root.dir,
    env: { ...process.env, GIT_TERMINAL_PROMPT: '0', GIT_OPTIONAL_LOCKS: '0' },
    input,
    encoding: 'utf8',
    timeout: TIMEOUT_MS,
    maxBuffer: MAX_OUTPUT_BYTES,
  });
  return status === 0 ? stdout : undefined;
}

export const linesOf = (output: string | undefined): string[] => output?.split('\n').filter(Boolean) ?? [];

export const readBlob = (root: Root, id: string): string | undefined => git(root, ['cat-file', 'blob', id]);

export const fileAt = (root: Root, commit: string, path: string): string | undefined =>
  readBlob(root, `${commit}:./${path}`);

/** Each text that the files of `pattern` have had in any commit, stash or reflog entry, the newest first. */
export function* pastVersions(root: Root, pattern: string, holding?: string): Generator<string> {
  const filter = holding === undefined ? [] : [`-S${holding}`];
  const args = ['log', '--all', '--reflog', ...EVERY_CHANGE, ...filter, '--raw', '--no-abbrev', '--format='];
  const ids = linesOf(git(root, [...args, '--', pattern])).flatMap((change) => change.split(' ').slice(2, 4).reverse());
  for (const id of new Set(ids)) {
    const text = /^0+$/.test(id) ? undefined : readBlob(root, id);
    if (text !== undefined) yield text;
  }
}
