// This module keeps what an append must know of the audit log, so that it need not read the log: the head, and which
// keys are surely not in it. The index has one size, and holds only for the very file that the last append left.

import { statSync } from 'node:fs';
import { join } from 'node:path';
import { sha256 } from '../files/digest.js';
import { readOwnJson, replaceFile } from '../files/files.js';
import type { Root } from '../root/root.js';

/** A Bloom filter. With 100,000 keys, it takes one new key in 60 for a known one, and the log is read after all. */
const FILTER_BYTES = 128 * 1024;

const bitsOf = (key: string): number[] =>
  [0, 8, 16].map((at) => parseInt(sha256(key).slice(at, at + 8), 16) % (FILTER_BYTES * 8));

export class KeyFilter {
  constructor(readonly bytes: Buffer = Buffer.alloc(FILTER_BYTES)) {}

  add(key: string): void {
    for (const bit of bitsOf(key)) this.bytes[bit >> 3] = this.bytes.readUInt8(bit >> 3) | (1 << (bit & 7));
  }

  mayHold(key: string): boolean {
    return bitsOf(key).every((bit) => this.bytes.readUInt8(bit >> 3) & (1 << (bit & 7)));
  }
}

const indexFile = (root: Root): string => join(root.local, 'audit-index.json');

/** Changes whenever anything writes or replaces the log. */
export function logStamp(root: Root): string {
  const stats = statSync(root.audit, { bigint: true, throwIfNoEntry: false });
  return stats ? [stats.ino, stats.size, stats.mtimeNs, stats.ctimeNs].join('-') : 'absent';
}

export function readIndex(root: Root, stamp: string): { head: string; keys: KeyFilter } | undefined {
  const index = readOwnJson<{ stamp: string; head: string; keys: string }>(indexFile(root));
  if (index?.stamp !== stamp) return undefined;
  return { head: index.head, keys: new KeyFilter(Buffer.from(index.keys, 'base64')) };
}

export function writeIndex(root: Root, head: string, keys: KeyFilter): void {
  const index = { stamp: logStamp(root), head, keys: keys.bytes.toString('base64') };
  replaceFile(indexFile(root), JSON.stringify(index), { durable: false });
}
