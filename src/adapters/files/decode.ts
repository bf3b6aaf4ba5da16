import { EXIT, SmithError } from '../../domain/errors.js';

export const MAX_BYTES = 10 * 1024 * 1024;

/** Without a byte-order mark, UTF-16 shows as zero bytes in every other place, since keys are ASCII. */
function encodingOf(bytes: Buffer): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'utf-16le';
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return 'utf-16be';
  const zero = bytes.indexOf(0);
  if (zero === -1) return 'utf-8';
  return zero % 2 === 1 ? 'utf-16le' : 'utf-16be';
}

function decodeStrictly(bytes: Buffer): string | undefined {
  try {
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

/** The text of a file however it was saved, with `\n` line ends. Throws rather than guess at an encoding. */
export function decodeText(bytes: Buffer): string {
  if (bytes.length > MAX_BYTES) throw new SmithError('It is larger than the limit of 10 MB.', EXIT.usage);
  const text = decodeStrictly(bytes);
  // A stray zero byte in UTF-8 turns the rest into ideographs when read as UTF-16, and leaves no punctuation.
  const garbled = text === undefined || text.includes('\0') || (bytes.includes(0) && /^[^\n:#[{]*[^\s]$/.test(text));
  if (garbled) throw new SmithError('It is not text in UTF-8 or UTF-16.', EXIT.usage);
  return text.replace(/^\ufeff+/, '').replace(/\r+\n|\r/g, '\n');
}
