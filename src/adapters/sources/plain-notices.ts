// This module turns plain text into notices: it finds the heading, and keeps links from naming what the text does not.

import { cutBefore, isKeyed } from './notice-entries.js';
import { countIn, hasBodyMark, hasMark } from './notice-state.js';
import type { Notice } from './notice-text.js';

const ADDRESS = /https?:\/\/[^\s|<>`"]*[^\s|<>`"'.,;:!?)\]*_]/gi;

/** A link's address can name any target, so it is dropped, unless it or its host is one of the words asked for. */
export function withoutAddresses(text: string, words: string[]): string {
  const plain = (address: string): string => address.toLowerCase().replace(/\/$/, '');
  return text.replace(ADDRESS, (address) => {
    const url = URL.canParse(address) && !address.includes('?') ? new URL(address) : undefined;
    const forms = [address, ...(url ? [url.host + url.pathname, url.host, url.hostname] : [])].map(plain);
    return words.filter((word) => /[.:]/.test(word) && forms.includes(plain(word))).join(' ');
  });
}

function noticeFrom([first = '', ...rest]: string[]): Notice {
  const lines = rest.filter((line) => line.trim());
  const count = countIn(first) ?? 0;
  // With one line too few below it, the first line is itself one of the alerts.
  if (count > 1 && lines.length === count - 1) {
    return { heading: [`[FIRING:${count}]`], body: [first, ...rest] };
  }
  const isHeading = hasMark(first) || /:\W{0,8}$/.test(first) || (!isKeyed(first) && lines.every(isKeyed));
  const repeatsKeys = new Set(lines.map((line) => line.split(':')[0])).size < lines.length;
  return isHeading && (hasMark(first) || !repeatsKeys)
    ? { heading: [first], body: rest }
    : { heading: [], body: [first, ...rest] };
}

/** A later line that opens with a mark in brackets, as in "[RESOLVED] NodeDown", starts a notice of its own. */
export function noticesIn(text: string): Notice[] {
  const startsNotice = (line: string): boolean => /^[^[\p{L}]{0,8}(:\w+: ?){0,3}\[/u.test(line) && hasBodyMark(line);
  return cutBefore(text.trim().split(/\r?\n/), startsNotice).map(noticeFrom);
}
