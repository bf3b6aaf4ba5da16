// This module writes the files that a user names with `--out` or `--junit`.
import { closeSync, lstatSync, mkdirSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

function writePieces(path: string, pieces: Iterable<string>): void {
  const descriptor = openSync(path, 'w');
  try {
    for (const piece of pieces) writeFileSync(descriptor, piece);
  } finally {
    closeSync(descriptor);
  }
}

/** Writes a file that the user named, without holding all of it in memory. A plain file appears whole or not at all. */
export function writeOutFile(path: string, pieces: Iterable<string>): void {
  mkdirSync(dirname(path), { recursive: true });
  // A link or a device is written through, and never replaced.
  if (lstatSync(path, { throwIfNoEntry: false })?.isFile() === false) return writePieces(path, pieces);
  const scratch = join(dirname(path), `.${basename(path)}.${process.pid}.tmp`);
  try {
    writePieces(scratch, pieces);
    renameSync(scratch, path);
  } finally {
    rmSync(scratch, { force: true });
  }
}
