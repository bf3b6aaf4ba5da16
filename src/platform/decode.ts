// This module turns the bytes of a file that people save into text. The file is UTF-8, unless it starts with the
// byte-order mark of UTF-16.
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { misuse } from '../shared/errors.js';

/** The limit on any file or reply that Smith reads whole. */
export const MAX_BYTES = 10 * 1024 * 1024;

export const encodingOf = (bytes: Buffer): string => getBOMEncoding(bytes) ?? 'utf-8';

/** With `fatal` off, a byte that is no character becomes U+FFFD, which suits a file that is mostly prose. */
export function decodeText(bytes: Buffer, { fatal = true } = {}): string {
  try {
    return new TextDecoder(encodingOf(bytes), { fatal }).decode(bytes);
  } catch {
    throw misuse('It is not text in UTF-8, or in UTF-16 with a byte-order mark.');
  }
}
