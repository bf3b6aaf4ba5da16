// This module finds the files that are installed with Smith, such as its templates and its manual.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** A path inside Smith's own package, whether this code runs from the bundle in dist/ or from src/. */
export function packagePath(...names: string[]): string {
  let dir = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(dir, 'package.json')) && dirname(dir) !== dir) dir = dirname(dir);
  return join(dir, ...names);
}
