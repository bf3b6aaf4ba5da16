// This module reads the disk for the search for a target's files, and remembers each answer, since thousands of targets
// may share one folder of scripts.

import { hash } from 'node:crypto';
import { readdirSync, readFileSync, readlinkSync, statSync, type Stats } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { readHead } from '../../files/files.js';
import type { Root } from '../../root/root.js';
import { isCode, isInside, isPassing, smithsOwn } from './kinds.js';

const SUBFOLDER_LEVELS = 2;
const MAX_FOLDERS = 100;
const SKIPPED_FOLDER = /^(\..*|node_modules|__pycache__|venv)$/;
const SCANNED_BYTES = 64 * 1024;
/** A path with a folder in it, less a leading variable: `lib/net.sh` in `$here/lib/net.sh`. */
const MENTION = /(?:\$\w+)?([\w./-]*\/[\w.-]+)/g;

export interface Found {
  path: string;
  size: number;
  isCode: boolean;
}

export function remembered<T>(read: (key: string) => T): (key: string) => T {
  const answers = new Map<string, T>();
  return (key) => {
    if (!answers.has(key)) answers.set(key, read(key));
    return answers.get(key) as T;
  };
}

/** Undefined for whatever cannot be looked at, such as an argument that is too long to be a path. */
export function statOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch {
    return [];
  }
}

/** Where a symbolic link leads, or undefined for anything else. */
export function linkTarget(path: string): string | undefined {
  try {
    return resolve(dirname(path), readlinkSync(path));
  } catch {
    return undefined;
  }
}

/** Latin-1 keeps every byte of a program that is not text. */
function contentHash(path: string): string {
  try {
    return hash('sha256', readFileSync(path, 'latin1').replaceAll('\r\n', '\n'));
  } catch {
    return 'unreadable';
  }
}

/** One look at the disk. It goes stale, so it serves one command or one pinning. */
export class Survey {
  private readonly own: string[];

  constructor(readonly root: Root) {
    this.own = smithsOwn(root);
  }

  private readonly stat = remembered((path) =>
    this.own.some((own) => isInside(own, path)) || isPassing(path) ? undefined : statOf(path),
  );

  readonly hashOf = remembered(contentHash);

  readonly isFolder = (path: string): boolean => this.stat(path)?.isDirectory() ?? false;

  /** A regular file that may be pinned. */
  readonly file = remembered((path): Found | undefined => {
    const stats = this.stat(path);
    return stats?.isFile() ? { path, size: stats.size, isCode: isCode(path, stats) } : undefined;
  });

  readonly filesIn = remembered((folder): Found[] =>
    namesIn(folder).flatMap((name) => this.file(join(folder, name)) ?? []),
  );

  /** A folder's files and its subfolders', nearest first. A folder that holds all sorts of things is not gone into. */
  readonly filesUnder = remembered((top): Found[] => {
    if ([this.root.dir, homedir(), tmpdir()].some((wide) => isInside(top, wide))) return this.filesIn(top);
    const levels = [[top]];
    for (let level = 0; level < SUBFOLDER_LEVELS; level++)
      levels.push((levels[level] ?? []).slice(0, MAX_FOLDERS).flatMap((folder) => this.subfolders(folder)));
    return levels.flat().slice(0, MAX_FOLDERS).flatMap(this.filesIn);
  });

  readonly codeUnder = remembered((top): Found[] => this.filesUnder(top).filter((file) => file.isCode));

  /** The code that a script links to, or gives a path to from its own or the working folder, as in `../lib/net.sh`. */
  readonly mentionedBy = remembered((script): Found[] =>
    [...readHead(script, SCANNED_BYTES).matchAll(MENTION)]
      .flatMap(([, path = '']) => [join(dirname(script), path), resolve(this.root.home, `./${path}`)])
      .concat(linkTarget(script) ?? [])
      .flatMap((path) => this.file(path) ?? [])
      .filter((file) => file.isCode),
  );

  private subfolders(folder: string): string[] {
    return namesIn(folder)
      .filter((name) => !SKIPPED_FOLDER.test(name))
      .map((name) => join(folder, name))
      .filter(this.isFolder);
  }
}
