// This module checks a value against a zod schema, and words each issue with its fix and without quoting the value.
import { closest, distance } from 'fastest-levenshtein';
import * as z from 'zod';
import { isFields } from '../../shared/json.js';
import type { Flaw, Path, Problem } from './problem.js';
import type { YamlFile } from './yaml-file.js';

const MISSING = 'This key is missing.';
const KINDS: Record<string, string> = { object: 'keys and values', record: 'keys and values', array: 'a list' };

/** The one of `known` that `word` is most likely a slip for. */
export function suggestion(word: string, known: string[]): string | undefined {
  if (known.length === 0 || word.length > 100) return undefined;
  const typed = word.trim().toLowerCase();
  const nearest = closest(typed, known);
  if (distance(typed, nearest) <= Math.max(2, Math.floor(nearest.length / 3))) return nearest;
  return typed.length < 3 ? undefined : known.find((name) => name.startsWith(typed) || name.endsWith(typed));
}

function unknownKey(parent: Path, key: string, known: string[]): Flaw {
  const meant = suggestion(key, known);
  const others = known.length > 0 && known.length <= 12 ? `The keys here are ${known.join(', ')}.` : '';
  const fix = meant ? `Did you mean ${meant}?` : `Remove it, or check its indentation. ${others}`.trim();
  return { path: [...parent, key], message: 'This is an unknown key.', fix };
}

export const noValue = (path: Path): Flaw => ({
  path,
  message: 'This key has no value.',
  fix: 'Give it one, in quotes if it starts with #, or remove the key.',
});

/** Words for zod's own issues. An issue does not say which keys were allowed, so they travel as its message. */
const reword: z.core.$ZodErrorMap = (issue) => {
  switch (issue.code) {
    case 'unrecognized_keys':
      return issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape).join(' ') : ' ';
    case 'invalid_type':
      return `must be ${KINDS[issue.expected] ?? `a ${issue.expected}`}`;
    default:
      return 'must be as "smith manual keys" describes';
  }
};

const valueAt = (value: unknown, path: Path): unknown =>
  path.reduce<unknown>((parent, step) => (parent as Record<PropertyKey, unknown> | null | undefined)?.[step], value);

function flawsOf(issue: z.core.$ZodIssue, input: unknown): Flaw[] {
  const { path, message } = issue;
  if (issue.code === 'unrecognized_keys') {
    return issue.keys.map((key) => unknownKey(path, key, message.split(' ').filter(Boolean)));
  }
  // One item may stand for a list of one, so a step of 0 may lead nowhere in what was typed.
  const typedPath = path.filter((step, index) => step !== 0 || Array.isArray(valueAt(input, path.slice(0, index))));
  const value = valueAt(input, typedPath);
  if (issue.code === 'invalid_union' && issue.errors.length > 0) {
    // A union is of a short form and then a long one. What was typed shows which was meant.
    const meant = issue.errors.at(typeof value === 'object' && value !== null ? -1 : 0) ?? [];
    return meant.flatMap((inner) => flawsOf({ ...inner, path: [...path, ...inner.path] }, input));
  }
  const expected = /^must be (.*)/.exec(message)?.[1];
  if (value === null) return [noValue(path)];
  if (value === undefined) return [{ path, message: MISSING, fix: expected ? `Add it, as ${expected}.` : 'Add it.' }];
  if (expected) return [{ path, message: 'This value cannot be used.', fix: `Make it ${expected}.` }];
  return [
    {
      path,
      message: 'This value cannot be used.',
      fix: `${/^[a-z]/.test(message) ? 'It ' : ''}${message.replace(/\.$/, '')}.`,
    },
  ];
}

export type Checked<T> = { ok: true; value: T } | { ok: false; flaws: Flaw[] };

/** Parses `input`, which stands at `parent` in its file, and says what is wrong without quoting it. */
export function check<T>(schema: z.ZodType<T>, input: unknown, parent: Path = []): Checked<T> {
  const result = schema.safeParse(input, { error: reword, jitless: true });
  if (result.success) return { ok: true, value: result.data };
  const flaws = result.error.issues.flatMap((issue) => flawsOf(issue, input));
  // A misspelt key is one problem, not an unknown key and a missing one.
  const meant = new Set(flaws.map(({ path, fix }) => `${path.slice(0, -1).join('.')} ${fix}`));
  const isMisspelt = ({ path, message }: Flaw): boolean =>
    message === MISSING && meant.has(`${path.slice(0, -1).join('.')} Did you mean ${String(path.at(-1))}?`);
  return {
    ok: false,
    flaws: flaws.filter((flaw) => !isMisspelt(flaw)).map((flaw) => ({ ...flaw, path: [...parent, ...flaw.path] })),
  };
}

export const withoutNulls = (mapping: Record<string, unknown>): Record<string, unknown> =>
  Object.fromEntries(Object.entries(mapping).filter(([, value]) => value !== null));

/** The keys at the top of a file. Those that start with `x-`, `.` or `_` are a place to define anchors. */
export function topLevel(file: YamlFile, keys: string[]): { top: Record<string, unknown>; problems: Problem[] } {
  const value = file.value ?? {};
  if (!isFields(value)) {
    const fix = `Start it with "${keys[0]}:", and indent the rest below that.`;
    return { top: {}, problems: [file.locate({ path: [], message: 'The file does not start with a key.', fix })] };
  }
  const flaws = Object.keys(value)
    .filter((key) => !keys.includes(key) && key !== 'version' && !/^(x-|[._])/.test(key))
    .map((key) => unknownKey([], key, [...keys, 'version']));
  if (Number(value.version ?? 1) !== 1) {
    flaws.push({ path: ['version'], message: 'This Smith reads only version 1.', fix: 'Write version: 1.' });
  }
  const top = Object.fromEntries(Object.entries(withoutNulls(value)).filter(([key]) => keys.includes(key)));
  return { top, problems: flaws.map((flaw) => file.locate(flaw)) };
}

export const notAList = (key: string): Flaw => ({
  path: [key],
  message: 'This is not a list.',
  fix: 'Start each entry with a dash and a space.',
});
