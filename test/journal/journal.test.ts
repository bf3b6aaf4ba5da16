import { expect, test } from 'vitest';
import type { Line } from '../../src/journal/entries.js';
import { Journal, textOf } from '../../src/journal/journal-file.js';

const ADMITTED = { type: 'admitted', pinned: {}, writer: 'admission', n: 1, at: 0 } as Line;
const stopBy = (writer: string): Line => ({
  type: 'stop',
  stop: { reason: 'cancelled' },
  by: 'workflow',
  writer,
  n: 1,
  at: 1,
});

function journalOver(...copies: { text: string }[]) {
  const files = copies.map((copy) => ({
    append: async (text: string) => Boolean((copy.text += text)),
    readFrom: (offset: number) => Buffer.from(copy.text).subarray(offset),
  }));
  return new Journal(files, 'reader');
}

test('a line that was torn at any byte is dropped, and takes no other line with it', () => {
  const torn = textOf([stopBy('tôrn')]);
  for (let length = 0; length < torn.length; length++) {
    const copy = { text: textOf([ADMITTED]) + torn.slice(0, length) };
    const journal = journalOver(copy);
    expect(journal.read()).not.toHaveProperty('stop');
    copy.text += textOf([stopBy('whole')]);
    expect(journal.read()?.stop?.writer).toBe('whole');
  }
});

test('a line that was read while it was being written counts once it is whole', () => {
  const line = textOf([stopBy('slow')]);
  const copy = { text: textOf([ADMITTED]) + line.slice(0, 30) };
  const journal = journalOver(copy);
  journal.read();
  copy.text += line.slice(30);
  expect(journal.read()?.stop?.writer).toBe('slow');
});

test('zeros that a power cut left after a line do not take it away', () => {
  expect(journalOver({ text: `${textOf([ADMITTED, stopBy('synced')])}\0\0\0` }).read()?.stop?.writer).toBe('synced');
});

test("the root's copy orders the claims, and the other stands in for what it lacks", () => {
  const [first, second] = [stopBy('first'), stopBy('second')];
  const winner = (...copies: Line[][]) =>
    journalOver(...copies.map((lines) => ({ text: textOf(lines) }))).read()?.stop?.writer;
  expect(winner([ADMITTED, first, second], [ADMITTED, second, first])).toBe('first');
  expect(winner([ADMITTED, second], [ADMITTED, first, second])).toBe('first');
  expect(winner([], [ADMITTED, first, second])).toBe('first');
});
