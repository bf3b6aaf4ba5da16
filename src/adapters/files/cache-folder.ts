// This module finds Smith's cache folder, for what belongs to no root and can be made again.
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

export function cacheFolder(): string {
  const { SMITH_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  return resolve(SMITH_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'smith'));
}
