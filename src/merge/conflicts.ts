// This module reads the conflicts that git is waiting on, and marks files as resolved. It reads git's index and not the
// working files, so a merge, a rebase, a cherry-pick, a revert and a stash all look the same.

import { git, isInRepository, readBlob } from '../platform/git.js';
import type { Root } from '../platform/root.js';
import { EXIT, SmithError } from '../shared/errors.js';

/** A side that deleted the file, or never had it, is absent. */
export interface Conflict {
  base?: string;
  ours?: string;
  theirs?: string;
}

/** The new text of each file, by its path from the root. Null removes it. */
export type Changes = Map<string, string | null>;

const STAGES = ['base', 'ours', 'theirs'] as const;
const GIT_FAILED = 'Check that git is installed, and that "git status" works here.';

export const refusal = (why: string): SmithError => new SmithError(`${why} Nothing was changed.`, EXIT.refused);

/** The conflicts in the files that `isOwn` accepts, and the paths of the others under the root. */
export function readConflicts(
  root: Root,
  isOwn: (path: string) => boolean,
): { own: Map<string, Conflict>; others: string[] } {
  const listing = isInRepository(root) ? git(root, ['ls-files', '--unmerged', '-z']) : '';
  if (listing === undefined) throw new SmithError(`git could not list the conflicts. ${GIT_FAILED}`);
  const own = new Map<string, Conflict>();
  const others = new Set<string>();
  for (const [, blob = '', stage, path = ''] of listing.matchAll(/\d+ (\w+) (\d)\t([^\0]+)\0/g)) {
    if (!isOwn(path)) {
      others.add(path);
      continue;
    }
    const text = readBlob(root, blob);
    if (text === undefined) throw new SmithError(`git could not read one side of ${path}. ${GIT_FAILED}`);
    own.set(path, { ...own.get(path), [STAGES[Number(stage) - 1] as string]: text });
  }
  return { own, others: [...others] };
}

const MARKED = /^<{7}.*\n([^]*?)(?:^\|{7}.*\n[^]*?)?^={7}\n([^]*?)^>{7}.*\n?/gm;

/** The two sides of a file that was committed with its conflict markers. */
export function conflictMarkedIn(text: string): Conflict | undefined {
  const [ours, theirs] = [text.replace(MARKED, '$1'), text.replace(MARKED, '$2')];
  return ours === text ? undefined : { ours, theirs };
}

export const isTracked = (root: Root, path: string): boolean => Boolean(git(root, ['ls-files', '--', path]));

export function stage(root: Root, paths: string[]): void {
  if (git(root, ['update-index', '--add', '--remove', '-z', '--stdin'], paths.join('\0')) !== undefined) return;
  throw new SmithError('The files are merged, but git could not stage them. Look at "git status", and add them.');
}
