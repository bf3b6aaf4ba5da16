// This module looks at the files of targets, and remembers each answer, since thousands of targets may share one script.

import { hash } from 'node:crypto';
import { readdirSync, readFileSync, readlinkSync, realpathSync, statSync, type Stats } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { sha256 } from '../../platform/digest.js';
import type { Root } from '../../platform/root.js';
import { isCode, isInside, isInstalled, isScript, smithsOwn } from './file-kinds.js';

/** What the pinned copy of one target holds. */
export const MAX_FILES = 500;
export const MAX_MEGABYTES = 32;
export const MAX_BYTES = MAX_MEGABYTES * 1024 * 1024;

export interface Found {
  path: string;
  /** Its path from the root, or its absolute path if the registry gives one that lies outside the root. */
  key: string;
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

  readonly isSmithsOwn = (path: string): boolean => this.own.some((own) => isInside(own, path));

  private readonly contentOf = remembered(contentHash);

  private readonly regularFile = remembered((path): Omit<Found, 'key'> | undefined => {
    const stats = this.isSmithsOwn(path) ? undefined : statOf(path);
    return stats?.isFile() ? { path, size: stats.size, isCode: isCode(path, stats) } : undefined;
  });

  /** `isFixed` says that the way to it is an absolute path, so that it does not move with a root that it lies outside. */
  file(path: string, isFixed = false): Found | undefined {
    const file = this.regularFile(path);
    const { dir } = this.root;
    return file && { ...file, key: isFixed && !isInside(dir, path) ? path : relative(dir, path) };
  }

  /** Anything in the root, and scripts elsewhere. A virtual environment's link to the host's Python is neither. */
  isUsers({ path, isCode }: Found, isFixed: boolean): boolean {
    const { dir } = this.root;
    if (!isInside(dir, path)) return isScript(path) && !(isFixed && isInstalled(path));
    if (!isCode || isScript(path)) return true;
    const real = realpathSync(path);
    return isInside(realpathSync(dir), real) || !isInstalled(real);
  }

  /** Of some files' paths and contents together, the same in every clone. Null for none. */
  hashOf(files: Found[]): string | null {
    const lines = files.map(({ key, path }) => `${this.contentOf(path)} ${key}`);
    return files.length > 0 ? sha256(lines.sort().join('\n')) : null;
  }

  readonly digestOf = ({ key, path }: Found): string => sha256(`${this.contentOf(path)} ${key}`).slice(0, 32);
}
