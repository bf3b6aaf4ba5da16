// This module finds programs as a shell would.
import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';

export function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The absolute path of `name` in the first folder of PATH, or else of `moreFolders`, that holds it. */
export const findOnPath = (name: string, moreFolders: string[] = []): string | undefined =>
  [...(process.env.PATH ?? '').split(delimiter), ...moreFolders]
    .filter((folder) => folder !== '')
    .map((folder) => resolve(folder, name))
    .find(isProgram);
