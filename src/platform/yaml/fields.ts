// This module holds the schemas of YAML values, in the forms in which people type them. The reader gives a number only
// where it prints as it was typed, and `007` or `1.10` as text, so turning a number back into text loses nothing. No
// message here quotes the value.

import * as z from 'zod';
import { isFields } from '../../shared/json.js';

const NUMBER = /^\+?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const DURATION_PART = /(\d+(?:\.\d*)?|\.\d+)\s*([a-z]+)\s*/gy;
const UNITS: [name: RegExp, ms: number][] = [
  [/^(ms|msecs?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
];
const FLAGS = new Map<string, boolean>([
  ...['true', 'yes', 'y', 'on', '1'].map((word) => [word, true] as const),
  ...['false', 'no', 'n', 'off', '0'].map((word) => [word, false] as const),
]);

interface Range {
  min?: number;
  max?: number;
}

const wordOf = (value: unknown): string =>
  ['string', 'number', 'boolean'].includes(typeof value) ? String(value).trim().toLowerCase() : '';

/** A field that `read` either understands, or answers with undefined. `accepts` is its JSON Schema, for editors. */
export function field<T>(
  expected: string,
  read: (value: unknown) => T | undefined,
  accepts: Record<string, unknown>,
): z.ZodType<T> {
  const convert = z.transform((value: unknown, context) => {
    const result = read(value);
    if (result !== undefined) return result;
    context.issues.push({ code: 'custom', message: `must be ${expected}`, input: value });
    return z.NEVER;
  });
  return z.unknown().meta(accepts).pipe(convert);
}

function numberOf(value: unknown): number | undefined {
  const word = wordOf(value);
  return NUMBER.test(word) && Number.isFinite(Number(word)) ? Number(word) : undefined;
}

function secondsOf(value: unknown): number | undefined {
  const word = wordOf(value);
  if (word.length > 40) return undefined;
  const parts = [...word.matchAll(DURATION_PART)];
  if (parts.length === 0 || parts.map(([all]) => all).join('') !== word) return numberOf(value);
  const ms = parts.reduce(
    (sum, [, count, unit = '']) => sum + Number(count) * (UNITS.find(([name]) => name.test(unit))?.[1] ?? NaN),
    0,
  );
  return Number.isNaN(ms) ? undefined : Math.round(ms * 1000) / 1e6;
}

const within = (value: number | undefined, min: number, max: number): number | undefined =>
  value !== undefined && value >= min && value <= max ? value : undefined;

/** Seconds, from `30`, `"30"`, `90s`, `2m`, `500ms` or `1h30m`. By default from 1 ms to a day. */
export function duration({ min = 0.001, max = 86_400 }: Range = {}): z.ZodType<number> {
  return field(
    `a duration from ${min} to ${max} seconds, such as 30, 90s or 2m`,
    (value) => within(secondsOf(value), min, max),
    { type: ['number', 'string'], minimum: min, maximum: max },
  );
}

export function integer({ min = 0, max = 1_000_000_000 }: Range = {}): z.ZodType<number> {
  return field(
    `a whole number from ${min} to ${max}`,
    (value) => (Number.isInteger(numberOf(value)) ? within(numberOf(value), min, max) : undefined),
    { type: ['integer', 'string'], minimum: min, maximum: max },
  );
}

/** A number of days, from `90`, `0.5` or `90d`. */
export function days(): z.ZodType<number> {
  return field(
    'a number of days above 0 and up to 36500, such as 90',
    (value) => within(numberOf(value) ?? (secondsOf(value) ?? 0) / 86_400, Number.MIN_VALUE, 36_500),
    { type: ['number', 'string'], exclusiveMinimum: 0 },
  );
}

export function flag(): z.ZodType<boolean> {
  return field('true or false (yes or no)', (value) => FLAGS.get(wordOf(value)), { type: ['boolean', 'string'] });
}

/** One of `values`, in any letter case, or a synonym of one. */
export function choice<const T extends string>(
  values: readonly T[],
  synonyms: Record<string, NoInfer<T>> = {},
): z.ZodType<T> {
  const known = new Map([...values.map((value) => [value.toLowerCase(), value] as const), ...Object.entries(synonyms)]);
  return field(`one of ${values.join(', ')}`, (value) => known.get(wordOf(value)), { enum: [...known.keys()] });
}

function textOf(value: unknown): string | undefined {
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  return typeof value === 'string' ? value : undefined;
}

/** Text that is not empty, without the space around it. */
export function text({ max = 10_000 }: Range = {}): z.ZodType<string> {
  return field(
    `text of 1 to ${max} characters`,
    (value) => {
      const trimmed = textOf(value)?.trim();
      return trimmed && trimmed.length <= max ? trimmed : undefined;
    },
    { type: ['string', 'number'], minLength: 1 },
  );
}

/** Text that fits `pattern`. */
export function matching(pattern: RegExp, expected: string): z.ZodType<string> {
  return field(
    expected,
    (value) => {
      const trimmed = textOf(value)?.trim();
      return trimmed !== undefined && pattern.test(trimmed) ? trimmed : undefined;
    },
    { type: 'string', pattern: pattern.source },
  );
}

export function envName(): z.ZodType<string> {
  return matching(
    /^[A-Za-z_][A-Za-z0-9_]{0,127}$/,
    'the name of an environment variable, not its value, and with no $',
  );
}

/** A program and its arguments. One string is refused, since splitting it would be a guess at a shell's rules. */
export function argv(): z.ZodType<string[]> {
  return field(
    'a list of a program and its arguments, such as [./node.sh, stop, b], with no empty item (no shell is used)',
    (value) => {
      const words = Array.isArray(value) ? value.map(textOf) : [];
      const usable = words.every((word): word is string => word !== undefined && !word.includes('\0'));
      return usable && words[0]?.trim() ? words : undefined;
    },
    { type: 'array', minItems: 1, items: { type: ['string', 'number', 'boolean'] } },
  );
}

/** A list that is not empty. One item may stand without the brackets. */
export function oneOrMore<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.preprocess(
    (value) => (value === undefined || Array.isArray(value) ? value : [value]),
    z.array(item).min(1, 'must have at least one item'),
  );
}

type Typed<Spec> = z.ZodType<Spec> & { shape: { type: z.ZodLiteral<string> } };

const withLowerCaseType = (value: unknown): unknown =>
  isFields(value) && typeof value.type === 'string' ? { ...value, type: value.type.trim().toLowerCase() } : value;

/** `why` is added to the message for a type that is none of them. */
export function oneOf<Spec>(schemas: Typed<Spec>[], why = ''): z.ZodType<Spec> {
  const types = schemas.map((schema) => schema.shape.type.value).join(', ');
  const union = z.discriminatedUnion('type', schemas as unknown as [z.ZodObject], {
    error: (issue) =>
      `${issue.code === 'invalid_union' ? 'must be' : 'must be a map whose type is'} one of ${types}${why}`,
  });
  return z.preprocess(withLowerCaseType, union) as z.ZodType as z.ZodType<Spec>;
}
