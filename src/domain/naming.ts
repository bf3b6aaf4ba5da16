// This module decides whether a text names a thing, so that an alert or a ticket for one target never counts for
// another.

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
