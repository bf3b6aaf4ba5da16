// This module keeps the page under 5 MB, however much evidence there is, by giving each list its room.

import { plural } from '../../shared/text.js';
import { type Markup, markup } from './html.js';

/** In bytes. They add up to 4.5 MB, with three lists of findings and two each of damage and of notes on rules. */
export const ROOM = {
  damage: 40_000,
  controls: 1_200_000,
  findings: 200_000,
  rules: 300_000,
  ruleNotes: 20_000,
  fullCards: 1_600_000,
  briefCards: 700_000,
};

/** Draws the first items, until they have used up their room. It always draws one. */
export function fitting<T>(items: T[], room: number, draw: (item: T) => Markup): { drawn: Markup[]; left: T[] } {
  const drawn: Markup[] = [];
  let used = 0;
  for (const item of items) {
    const piece = draw(item);
    drawn.push(piece);
    used += Buffer.byteLength(piece.source);
    if (used >= room) break;
  }
  return { drawn, left: items.slice(drawn.length) };
}

/** Says how many are not shown, and which command has them. */
export const leftOut = ({ length }: unknown[], noun: string, command = 'smith report --json'): Markup | false =>
  length > 0 &&
  markup`<p class="note left-out">Not shown here: ${plural(length, noun)}. <code>${command}</code> has them all.</p>`;
