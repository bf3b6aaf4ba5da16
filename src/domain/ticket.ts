// This module recognises a Linear ticket's id, and finds the targets that a ticket names.
import { mentions } from './naming.js';

/** A Linear identifier such as SEC-123. A target's id is in lower case, so neither is taken for the other. */
export const isTicket = (word: string): boolean => /^[A-Z][A-Z0-9]{0,9}-\d{1,9}$/.test(word);

/** The ids that a ticket's Markdown names whole. Linear's editor may put a backslash before a hyphen. */
export function targetsNamedIn(text: string, ids: string[]): string[] {
  const plain = text.replace(/\\([-_.])/g, '$1').toLowerCase();
  return ids.filter((id) => plain.includes(id) && mentions(plain, id));
}
