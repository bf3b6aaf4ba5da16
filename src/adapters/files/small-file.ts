// This module reads a file that a source's settings name, within the size limit and without ever hanging.
import { constants } from 'node:fs';
import { open } from 'node:fs/promises';
import { errorCode } from '../../domain/errors.js';
import { Unreadable } from '../sources/unreadable.js';
import { MAX_BYTES } from './decode.js';

/** Reads the file that the setting `key` names. The bytes and the time are of one version, even if it is replaced. */
export async function readSmallFile(path: string, key: string): Promise<{ bytes: Buffer; modifiedAt: number }> {
  // Without O_NONBLOCK, opening a named pipe waits for ever.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch((error: unknown) => {
    throw new Unreadable(`cannot open the file that "${key}" names (${errorCode(error) ?? 'no code'})`);
  });
  try {
    const stat = await file.stat();
    if (!stat.isFile()) throw new Unreadable(`needs "${key}" to name a plain file`);
    if (stat.size > MAX_BYTES) throw new Unreadable(`has a file in "${key}" over the limit of 10 MB`);
    return { bytes: await file.readFile(), modifiedAt: Math.floor(stat.mtimeMs) };
  } finally {
    await file.close();
  }
}
