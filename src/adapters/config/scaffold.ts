// This module writes the files of a new root, for `smith init`. It never overwrites one.
import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { errorCode, EXIT, SmithError } from '../../domain/errors.js';
import { createFile } from '../files/files.js';
import { packagePath } from '../files/package-path.js';
import { fromRoot, type Root, rootAt } from '../root/root.js';
import { registryJsonSchema } from './json-schema.js';

const SCHEMA_FILE = 'registry.schema.json';
const IGNORED = ['.local/', '.inflight', '.*.tmp'];

/** Paths from the root. */
export interface Scaffold {
  created: string[];
  kept: string[];
}

function makeHome(root: Root): void {
  try {
    mkdirSync(root.home, { recursive: true });
  } catch (error) {
    if (errorCode(error) !== 'ENOTDIR' && errorCode(error) !== 'EEXIST') throw error;
    throw new SmithError(
      `A file is in the way of the folder ${root.home}. Move it, or use another --root.`,
      EXIT.usage,
    );
  }
}

/** Writes each file of a new root that is not there yet. The templates are the package's own root. */
export function scaffold(root: Root): Scaffold {
  const templates = rootAt(packagePath());
  const files: [path: string, text: string][] = [
    [root.readme, readFileSync(templates.readme, 'utf8')],
    [root.registry, `# yaml-language-server: $schema=${SCHEMA_FILE}\n${readFileSync(templates.registry, 'utf8')}`],
    [root.blackout, readFileSync(templates.blackout, 'utf8')],
    [join(root.home, SCHEMA_FILE), `${JSON.stringify(registryJsonSchema(), null, 2)}\n`],
    [root.installation, `${randomUUID()}\n`],
    [join(root.home, '.gitignore'), `${IGNORED.join('\n')}\n`],
  ];
  makeHome(root);
  const result: Scaffold = { created: [], kept: [] };
  for (const [path, text] of files) result[createFile(path, text) ? 'created' : 'kept'].push(fromRoot(root, path));
  return result;
}
