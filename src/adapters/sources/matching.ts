import * as z from 'zod';
import { text } from '../config/fields.js';

export type Fields = Record<string, unknown>;

export const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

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

const holds = (fields: Fields, path: string, wanted: string): boolean =>
  valuesAt(fields, path).some((value) => isScalar(value) && String(value) === wanted);

/**
 * Whether an alert's labels fit `match`. With none, a label must be the target's id, and that label must be `target`
 * if there is one: an alert for another target can well mention this one.
 */
export function fits(labels: Fields, match: Match, targetId: string): boolean {
  if (match) return Object.entries(match).every(([path, wanted]) => holds(labels, path, wanted));
  return 'target' in labels ? holds(labels, 'target', targetId) : Object.values(labels).includes(targetId);
}
