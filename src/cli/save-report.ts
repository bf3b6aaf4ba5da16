// This module writes the file that `--out` names, anywhere but over Smith's own.

import { resolve, sep } from 'node:path';
import { writeOutFile } from '../platform/files.js';
import type { Root } from '../platform/root.js';
import { errorCode, misuse, type SmithError } from '../shared/errors.js';
import { oneLine } from '../shared/text.js';

export function saveReport(root: Root | undefined, out: string, pieces: Iterable<string>): void {
  const path = resolve(out);
  const refuse = (cause: string): SmithError =>
    misuse(`The report cannot be written to ${oneLine(out)}: ${cause}. Name another file with --out.`);
  const own = root
    ? [root.audit, root.registry, root.blackout, root.config, root.readme, root.killSwitch, root.runs]
    : [];
  if (own.some((place) => path === place || path.startsWith(place + sep))) throw refuse("that place is Smith's own");
  try {
    writeOutFile(path, pieces);
  } catch (error) {
    if (!errorCode(error)) throw error;
    throw refuse(errorCode(error) === 'EISDIR' ? 'it is a folder' : `the system answered ${errorCode(error)}`);
  }
}
