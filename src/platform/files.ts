// This module reads and writes files, so that no reader sees half of one and a power cut loses none.

import {
  closeSync,
  existsSync,
  fchmodSync,
  fchownSync,
  fsyncSync,
  linkSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  watch,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { errorCode } from '../shared/errors.js';

export interface WriteOptions {
  /** Flush to the disk first, so that the file survives a power cut. On by default. */
  durable?: boolean;
  /** The file whose permissions the new one gets, and for root its owner too. */
  like?: Stats;
}

export function syncFolder(path: string): void {
  const descriptor = openSync(path, 'r');
  try {
    fsyncSync(descriptor);
  } catch {
    // Some network file systems cannot flush a folder.
  } finally {
    closeSync(descriptor);
  }
}

/** Writes beside `path` and then publishes, so that no reader sees half a file. Scratch names start with a dot. */
function throughScratch(
  path: string,
  text: string | Buffer,
  { durable = true, like }: WriteOptions,
  publish: (scratch: string) => void,
): void {
  const scratch = join(dirname(path), `.${basename(path)}.${process.pid}-${Math.random().toString(36).slice(2)}.tmp`);
  const descriptor = openSync(scratch, 'wx');
  try {
    if (like) fchmodSync(descriptor, like.mode);
    if (like && process.getuid?.() === 0) fchownSync(descriptor, like.uid, like.gid);
    writeFileSync(descriptor, text);
    if (durable) fsyncSync(descriptor);
    publish(scratch);
    if (durable) syncFolder(dirname(path));
  } finally {
    closeSync(descriptor);
    rmSync(scratch, { force: true });
  }
}

export function replaceFile(path: string, text: string | Buffer, options: WriteOptions = {}): void {
  throughScratch(path, text, options, (scratch) => renameSync(scratch, path));
}

/** Creates `path` whole, or returns false if it exists. Of several processes, exactly one succeeds. */
export function createFile(path: string, text: string, options: WriteOptions = {}): boolean {
  try {
    throughScratch(path, text, options, (scratch) => linkSync(scratch, path));
    return true;
  } catch (error) {
    if (errorCode(error) === 'EEXIST') return false;
    throw error;
  }
}

function unlessAbsent<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

export const readText = (path: string): string | undefined => unlessAbsent(() => readFileSync(path, 'utf8'));

/** The names in a folder, without hidden and scratch files. */
export const listFolder = (path: string): string[] =>
  (unlessAbsent(() => readdirSync(path)) ?? []).filter((name) => !name.startsWith('.'));

/** Reads a private file that only Smith writes. One that is damaged, or another user's, counts as absent. */
export function readOwnJson<T>(path: string): T | undefined {
  try {
    return existsSync(path) ? (JSON.parse(readFileSync(path, 'utf8')) as T) : undefined;
  } catch {
    return undefined;
  }
}

/** The start of a file, or nothing if it cannot be read. */
export function readHead(path: string, bytes: number): string {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, 'r');
    const buffer = Buffer.alloc(bytes);
    return buffer.toString('utf8', 0, readSync(descriptor, buffer));
  } catch {
    return '';
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** Removes a file that does no harm if it has to stay, as on a read-only disk. */
export function discardFile(path: string): void {
  try {
    rmSync(path, { force: true, recursive: true });
  } catch {
    return;
  }
}

export function orNothing<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch {
    return undefined;
  }
}

/** How long a file's change time can stand still: a tick of the kernel, or two seconds where it has no fraction. */
const tickOf = (ctimeMs: number): number => (ctimeMs % 1000 === 0 ? 2000 : 20);

/**
 * Differs after any change to the file, even one that keeps its size and `mtime`, if it is taken before the file is
 * read. A file that was changed too recently to show a further change, or cannot be looked at, gets a new one each time.
 */
export function changeStamp(path: string): string {
  const nowMs = Date.now();
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) return 'absent';
    const { ino, size, mtimeMs, ctimeMs } = stats;
    if (nowMs - ctimeMs > tickOf(ctimeMs)) return `${ino} ${size} ${mtimeMs} ${ctimeMs}`;
  } catch {
    // Whoever reads it will say why.
  }
  return String(Math.random());
}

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

/** Tells when a file comes, changes or goes, where the host can. Gives how to stop. */
export function watchPath(path: string, onChange: () => void): () => void {
  const onEvent = (_: string, name: string | null): void => void (name === basename(path) && onChange());
  const watcher = orNothing(() => watch(dirname(path), { persistent: false }, onEvent).on('error', () => undefined));
  return () => watcher?.close();
}
