// This module reads a reply that comes in pages.
import { Unreadable } from './unreadable.js';

const MAX_PAGES = 20;

export interface Page<Item, Cursor> {
  items: Item[];
  /** Absent on the last page. */
  next?: Cursor | undefined;
}

export const partialResult = (): Unreadable => new Unreadable('gave a partial result');

/** Every page or nothing: the alert that matters may be on the page that was not read. */
export async function allPages<Item, Cursor>(
  first: Cursor,
  read: (cursor: Cursor) => Promise<Page<Item, Cursor>>,
): Promise<Item[]> {
  const pages: Item[][] = [];
  for (let cursor = first; pages.length < MAX_PAGES;) {
    const { items, next } = await read(cursor);
    pages.push(items);
    if (next === undefined) return pages.flat();
    if (next === cursor) throw partialResult();
    cursor = next;
  }
  throw new Unreadable(`has more than ${MAX_PAGES} pages of results; narrow what is asked of it`);
}
