// This module holds the small steps that reading and hashing evidence have in common.
import { hash } from 'node:crypto';

export const sha256 = (text: string): string => hash('sha256', text);

/** Undoes what a checkout or an editor on Windows does to a file, which changes nothing that it says. */
export const withoutWindowsMarks = (text: string): string => text.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');

/** The value, or undefined if the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
