// This module says whether labels fit a route's matchers, as Alertmanager prints them in its status.
// It throws on what it cannot read, so that a route is never guessed.

export type Labels = Record<string, string>;

/** A route's three ways to say which alerts it takes. An empty pattern is printed as null. */
export interface Matchers {
  match?: Record<string, string> | null;
  match_re?: Record<string, string | null> | null;
  matchers?: string[] | null;
}

const MATCHER = /^("(?:[^"\\]|\\.)*"|[^\s"=!~]+)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*")$/s;
/** What Go's regular expressions have, and JavaScript's would read as something else without a word. */
const GO_ONLY = /\[:\^?\w+:\]|\\[pPQAzC]|\\x\{/;

const unquoted = (text: string): string =>
  text.startsWith('"') ? text.slice(1, -1).replace(/\\(.)/gs, (_, next: string) => (next === 'n' ? '\n' : next)) : text;

function fitsPattern(value: string, pattern: string): boolean {
  if (GO_ONLY.test(pattern)) throw new SyntaxError('a pattern that only Go can read');
  const [prefix = '', flags] = /^\(\?([is]+)\)/.exec(pattern) ?? [];
  return new RegExp(`^(?:${pattern.slice(prefix.length).replaceAll('(?P<', '(?<')})$`, flags).test(value);
}

/** To Alertmanager, a label that is absent is empty. */
const valueOf = (labels: Labels, name: string): string => (Object.hasOwn(labels, name) ? (labels[name] ?? '') : '');

function fitsMatcher(labels: Labels, matcher: string): boolean {
  const [, name, operator, wanted] = MATCHER.exec(matcher.trim()) ?? [];
  if (!name || !operator || !wanted) throw new SyntaxError('not a matcher');
  const value = valueOf(labels, unquoted(name));
  const fits = operator.endsWith('~') ? fitsPattern(value, unquoted(wanted)) : value === unquoted(wanted);
  return operator.startsWith('!') ? !fits : fits;
}

export const fitsMatchers = (labels: Labels, { match, match_re, matchers }: Matchers): boolean =>
  Object.entries(match ?? {}).every(([name, wanted]) => valueOf(labels, name) === wanted) &&
  Object.entries(match_re ?? {}).every(([name, pattern]) => fitsPattern(valueOf(labels, name), pattern ?? '')) &&
  (matchers ?? []).every((matcher) => fitsMatcher(labels, matcher));
