// This module holds the small pieces of wording that messages share.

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

export const iso = (epochMs: number): string => new Date(epochMs).toISOString();
