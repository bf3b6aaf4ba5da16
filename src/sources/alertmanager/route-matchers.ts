// This module says whether labels fit a route's matchers, as Alertmanager prints them in its status.
// It throws on what it cannot read, so that a route is never guessed.

import { RE2JS } from 're2js';

export type Labels = Record<string, string>;

/** A route's three ways to say which alerts it takes. An empty pattern is printed as null. */
export interface Matchers {
  match?: Record<string, string> | null;
  match_re?: Record<string, string | null> | null;
  matchers?: string[] | null;
}

/** One matcher, in the form that silences have. */
export interface Matcher {
  name: string;
  value: string;
  isRegex: boolean;
  isEqual: boolean;
}

const MATCHER = /^("(?:[^"\\]|\\.)*"|[^\s"=!~]+)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*")$/s;

const unquoted = (text: string): string =>
  text.startsWith('"') ? text.slice(1, -1).replace(/\\(.)/gs, (_, next: string) => (next === 'n' ? '\n' : next)) : text;

/** One of Go's regular expressions, held to the whole value. Throws if it is none. */
export const wholePattern = (pattern: string): RE2JS => RE2JS.compile(`^(?:${pattern})$`);

/** To Alertmanager, a label that is absent is empty. */
const valueOf = (labels: Labels, name: string): string => (Object.hasOwn(labels, name) ? (labels[name] ?? '') : '');

function matcherFrom(printed: string): Matcher {
  const [, name, operator, value] = MATCHER.exec(printed.trim()) ?? [];
  if (!name || !operator || !value) throw new SyntaxError('not a matcher');
  return {
    name: unquoted(name),
    value: unquoted(value),
    isRegex: operator.endsWith('~'),
    isEqual: operator[0] === '=',
  };
}

export const matchersIn = ({ match, match_re, matchers }: Matchers): Matcher[] => [
  ...Object.entries(match ?? {}).map(([name, value]) => ({ name, value, isRegex: false, isEqual: true })),
  ...Object.entries(match_re ?? {}).map(([name, value]) => ({
    name,
    value: value ?? '',
    isRegex: true,
    isEqual: true,
  })),
  ...(matchers ?? []).map(matcherFrom),
];

/** What says whether a label's value fits. */
export function testOf({ value, isRegex, isEqual }: Matcher): (found: string) => boolean {
  const pattern = isRegex ? wholePattern(value) : undefined;
  return (found) => (pattern ? pattern.test(found) : found === value) === isEqual;
}

export const fitsMatchers = (labels: Labels, matchers: Matchers): boolean =>
  matchersIn(matchers).every((matcher) => testOf(matcher)(valueOf(labels, matcher.name)));
