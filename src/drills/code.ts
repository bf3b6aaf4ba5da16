// This module makes a drill's code. A run keeps only the seed, so the code stands in no file that could be shown or shipped.

import { createHash, randomUUID } from 'node:crypto';

/** No vowel, so that it spells no word, and no two signs that look alike. */
const LETTERS = 'BCDFGHJKMNPQRTVWX';
const SIGNS = `${LETTERS}34679`;
const LENGTH = 8;

export const newSeed = (): string => randomUUID();

const bytesFor = (use: string, seed: string): Buffer => createHash('sha256').update(`${use} ${seed}`).digest();

/** It starts with a letter, so that nothing reads it as a number. */
export const codeFrom = (seed: string): string =>
  [...bytesFor('code', seed).subarray(0, LENGTH)]
    .map((byte, index) => (index === 0 ? LETTERS[byte % LETTERS.length] : SIGNS[byte % SIGNS.length]))
    .join('');

export const markFrom = (seed: string): string => bytesFor('mark', seed).toString('hex').slice(0, 12);

/** People type it in any case, with spaces or dashes, and paste it with its quotes. */
export const isCodeOf = (seed: string, typed: string): boolean =>
  typed.toUpperCase().replace(/[^A-Z\d]/g, '') === codeFrom(seed);
