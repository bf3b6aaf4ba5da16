// This module writes the file that `--junit` names.

import { accessSync, constants, mkdirSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { writeOutFile } from '../platform/files.js';
import { printProgress } from '../platform/output.js';
import { warning } from '../platform/screen.js';
import type { junitOf } from '../report/junit.js';
import { misuse, safeMessage } from '../shared/errors.js';

/** Found out before the fault, and not after it. */
export function checkJunitPath({ junit, detach }: { junit?: string; detach?: boolean }): void {
  if (junit === undefined) return;
  if (detach) throw misuse('--junit needs the result, so it cannot go with --detach.');
  try {
    mkdirSync(dirname(junit), { recursive: true });
    accessSync(dirname(junit), constants.W_OK);
    if (junit !== '' && !statSync(junit, { throwIfNoEntry: false })?.isDirectory()) return;
  } catch {
    // Reported below.
  }
  throw misuse(`--junit names "${junit}", which cannot be written. Name a file in a folder that you may write to.`);
}

/** A failure here comes after the runs, so it is said and never changes their exit code. */
export async function writeJunit(path: string | undefined, results: Parameters<typeof junitOf>): Promise<void> {
  if (!path) return;
  await import('../report/junit.js')
    .then((junit) => writeOutFile(path, [junit.junitOf(...results)]))
    .catch((error: unknown) => printProgress(warning(`The JUnit file was not written. ${safeMessage(error)}`)));
}
