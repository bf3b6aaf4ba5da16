// This module says what a check is: one cause for which a rule may not fire, with a stable code. It also names the
// pieces of an expression in a message, where a label's value can be an address, and is then left out.

import type { Matcher } from '../../sources/alertmanager/route-matchers.js';
import { shownName } from '../../sources/safe-names.js';
import type { Rule } from '../engines/engine.js';
import type { Candidates } from '../scan/alerts.js';
import { matcherText, type Part } from '../scan/expression.js';
import type { Problem } from '../scan/result.js';
import type { SeriesLookup } from '../scan/series-lookup.js';

/** Of a part, `broken` says that it surely gives no series. What that makes of the rule is not the check's concern. */
export type Finding = Pick<Problem, 'weight' | 'message'>;
type Answer = Finding | undefined | Promise<Finding | undefined>;

/** Is put to each part that a rule needs, in its recording rules too. */
export interface PartCheck {
  code: string;
  find(this: void, part: Part, lookup: SeriesLookup): Answer;
}

/** All but the rule is undefined where Smith could not get it. */
export interface Subject {
  rule: Rule;
  lookup: SeriesLookup | undefined;
  tree: Part | undefined;
  candidates: Candidates | undefined;
}

export interface RuleCheck {
  code: string;
  find(this: void, subject: Subject): Answer;
}

export const brokenIf = (isSure: boolean, message: string): Finding => ({
  weight: isSure ? 'broken' : 'doubtful',
  message,
});
export const doubtful = (message: string): Finding => ({ weight: 'doubtful', message });

export const metricName = (name: string | undefined): string =>
  name === undefined ? '{...}' : /^[\w:]{1,200}$/.test(name) && !/\d+(_\d+){3}/.test(name) ? name : shownName(name);

/** Labels whose values are kinds and states. Any other may name a machine, a customer or a key. */
const SHOWN_LABELS =
  /^(job|env|environment|severity|method|mode|phase|condition|reason|result|state|status|(status_)?code|le|quantile)$/;

const isShown = (label: string, value: string): boolean => SHOWN_LABELS.test(label) && shownName(value) === value;

export const matcherName = (matcher: Matcher): string =>
  isShown(matcher.name, matcher.value) ? matcherText(matcher) : `the matcher on ${metricName(matcher.name)}`;

/** A sentence with a space before it, or nothing. */
export const didYouMean = (name: string | undefined, label?: string): string =>
  name === undefined || (label !== undefined && !isShown(label, name))
    ? ''
    : ` Did you mean ${label === undefined ? metricName(name) : `"${name}"`}?`;
