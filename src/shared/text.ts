// This module holds the small pieces of wording that messages share: counts, lists, dates in UTC, and whether a text
// names a thing. Evidence is dated in UTC, so that it reads the same wherever it is opened.

/** One line with no control or direction characters, so that text cannot repaint a terminal or fake a line. */
export function oneLine(text: string, maxLength = Infinity): string {
  const line = text.replace(/[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069\s]+/gu, ' ').trim();
  return line.length > maxLength ? `${line.slice(0, maxLength - 1)}…` : line;
}

/** "4.2 s", with the precision that a person can use. */
export function seconds(value: number): string {
  return `${Number(value.toFixed(value < 1 ? 2 : 1))} s`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** The first `most` names, and how many more there are. */
export const someOf = (names: string[], most: number): string =>
  names.slice(0, most).join(', ') + (names.length > most ? ` and ${names.length - most} more` : '');

export const iso = (epochMs: number): string => new Date(epochMs).toISOString();

/** Ends each remark on a setting that no run can pass with. */
export const WOULD_FAIL = 'A run would FAIL.';

export const dayOf = (timestamp: string): string => new Date(timestamp).toISOString().slice(0, 10);

export const minuteOf = (timestamp: string): string =>
  `${new Date(timestamp).toISOString().slice(0, 16).replace('T', ' ')} UTC`;

export const DAY_MS = 86_400_000;

/**
 * Whether text holds a name whole, in any letter case: `proxy-1` is not in `proxy-10`, `proxy-1-b`, `eu.proxy-1` or
 * `old_proxy-1`, but it is in `(proxy-1)`, `_proxy-1_` and `proxy-1.`
 */
export function mentions(text: string, name: string): boolean {
  const [haystack, needle] = [text.toLowerCase(), name.toLowerCase()];
  if (!needle) return false;
  for (let at = haystack.indexOf(needle); at >= 0; at = haystack.indexOf(needle, at + 1)) {
    const end = at + needle.length;
    const joinedBefore = /[\p{L}\p{N}](\.|[-_]*)$/u.test(haystack.slice(Math.max(at - 4, 0), at));
    const joinedAfter = /^(\.|[-_]*)[\p{L}\p{N}]/u.test(haystack.slice(end, end + 4));
    if (!joinedBefore && !joinedAfter) return true;
  }
  return false;
}
