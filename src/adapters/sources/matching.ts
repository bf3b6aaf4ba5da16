// This module says whether an alert's labels or a document's fields fit a source's `match`, exactly.

import * as z from 'zod';
import { type Fields, isFields } from '../../domain/json.js';
import { oneOrMore, text } from '../config/fields.js';

const isScalar = (value: unknown): boolean => ['string', 'number', 'boolean'].includes(typeof value);

/** `match: {name: value}`. An empty one would count every alert, so it is refused. */
export const matchField = z
  .record(z.string(), text())
  .refine((match) => Object.keys(match).length > 0, 'must hold at least one name and value, or be left out')
  .optional();

export type Match = z.output<typeof matchField>;

/** The values at a dotted path, whether the document nests it, spells it as one key, or holds lists on the way. */
export function valuesAt(document: unknown, path: string): unknown[] {
  if (Array.isArray(document)) return document.flatMap((item) => valuesAt(item, path));
  if (!isFields(document)) return [];
  return Object.entries(document).flatMap(([key, value]) => {
    if (key === path) return [value].flat();
    return path.startsWith(`${key}.`) ? valuesAt(value, path.slice(key.length + 1)) : [];
  });
}

type Pair = [path: string, wanted: string];

/** Paths that go through one list must all hold in one item of it: two alerts cannot each give half of a match. */
function holdsAll(document: unknown, pairs: Pair[]): boolean {
  if (Array.isArray(document)) return document.some((item) => holdsAll(item, pairs));
  if (!isFields(document)) return false;
  const heldBy = ([key, value]: [string, unknown]): Pair[] => {
    const isWanted = (wanted: string): boolean => [value].flat().some((one) => isScalar(one) && String(one) === wanted);
    const below = pairs.filter(([path]) => path.startsWith(`${key}.`));
    const rest = below.map(([path, wanted]): Pair => [path.slice(key.length + 1), wanted]);
    const here = pairs.filter(([path, wanted]) => path === key && isWanted(wanted));
    return below.length > 0 && holdsAll(value, rest) ? [...here, ...below] : here;
  };
  return new Set(Object.entries(document).flatMap(heldBy)).size === pairs.length;
}

/**
 * Whether an alert's labels fit `match`. With none, a label must be the target's id, and that label must be `target`
 * if there is one: an alert for another target can well mention this one.
 */
export function fits(labels: Fields, match: Match, targetId: string): boolean {
  if (match) return holdsAll(labels, Object.entries(match));
  return 'target' in labels ? holdsAll(labels, [['target', targetId]]) : Object.values(labels).includes(targetId);
}

/** For sources that hold only text: words that must all be in it. Of a map of labels, the values are the words. */
export const wordsField = z
  .preprocess((value) => (isFields(value) ? Object.values(value) : value), oneOrMore(text()))
  .optional();

/** Every text in a document, or only those under `keys`. */
export function textsIn(document: unknown, keys?: string[]): string[] {
  if (Array.isArray(document)) return document.flatMap((item) => textsIn(item, keys));
  if (!isFields(document)) return typeof document === 'string' ? [document] : [];
  return Object.entries(document).flatMap(([key, value]) =>
    typeof value === 'string' && keys && !keys.includes(key) ? [] : textsIn(value, keys),
  );
}
