// This module finds Smith's own folders: the installed package, and the cache.

import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

/** A path inside Smith's own package, whether this code runs from the bundle in dist/ or from src/. */
export function packagePath(...names: string[]): string {
  let dir = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(dir, 'package.json')) && dirname(dir) !== dir) dir = dirname(dir);
  return join(dir, ...names);
}

export function cacheFolder(): string {
  const { SMITH_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  return resolve(SMITH_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'smith'));
}
