// This module holds labels against matchers where only some of the labels are known, so an answer may be "cannot tell".

import type { LabelSet } from '../../rules/scan/result.js';
import { type Matcher, type Matchers, matchersIn, testOf } from './route-matchers.js';
import { ifReadable } from './routes.js';

/** Undefined where Smith cannot tell. */
export type Maybe = boolean | undefined;

export interface Condition {
  /** Undefined if Smith cannot read them. */
  matchers: Matcher[] | undefined;
  fits(set: LabelSet): Maybe;
}

/** Empty for a label that is absent, and undefined for one that is not known. */
export function valueIn({ labels, unknown, isOpen }: LabelSet, name: string): string | undefined {
  if (unknown.includes(name)) return undefined;
  if (Object.hasOwn(labels, name)) return labels[name];
  return isOpen ? undefined : '';
}

export function withValue(set: LabelSet, name: string, value: string | undefined): LabelSet {
  const unknown = set.unknown.filter((other) => other !== name);
  if (value === undefined) return { ...set, unknown: [...unknown, name] };
  return { ...set, unknown, labels: { ...set.labels, [name]: value } };
}

export const allOf = (answers: Maybe[]): Maybe =>
  answers.includes(false) ? false : answers.includes(undefined) ? undefined : true;
export const not = (answer: Maybe): Maybe => (answer === undefined ? undefined : !answer);

function fitOf(matcher: Matcher): (set: LabelSet) => Maybe {
  if (matcher.isRegex && matcher.value === '.*') return () => matcher.isEqual;
  const test = ifReadable(() => testOf(matcher));
  return (set) => {
    const value = valueIn(set, matcher.name);
    return value === undefined ? undefined : test?.(value);
  };
}

export function conditionOf(written: Matchers | Matcher[]): Condition {
  const matchers = Array.isArray(written) ? written : ifReadable(() => matchersIn(written));
  const tests = matchers?.map(fitOf);
  return { matchers, fits: (set) => tests && allOf(tests.map((fits) => fits(set))) };
}
