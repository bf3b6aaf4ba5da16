// This module writes the query for the series that a part of a rule could give, while all is well and it gives none.
// Only labels matter, so tests, arithmetic, windows and offsets are left out, which makes it cheaper than the rule.

import type { Labels } from '../engines/engine.js';
import { type Binary, type Grouping, isAbsence, isVector, labelName, type Part, type Selector } from './expression.js';

/** These choose among their series, and leave the labels alone. */
const CHOOSING = ['topk', 'bottomk', 'limitk', 'limit_ratio'];

const listOf = (labels: string[]): string => `(${labels.map(labelName).sort().join(', ')})`;

export const grouped = ({ isKept, labels }: Grouping, query: string, aggregate = 'count'): string =>
  `${aggregate} ${isKept ? 'by' : 'without'} ${listOf(labels)} (${query})`;

/** In a replacement, $ starts the name of a group. */
export const withLabels = (query: string, labels: Labels): string =>
  Object.entries(labels).reduce(
    (inner, [name, value]) =>
      `label_replace(${inner}, ${JSON.stringify(name)}, ${JSON.stringify(value.split('$').join('$$'))}, "", "")`,
    query,
  );

export const isMatchedOn = ({ isKept, labels }: Grouping, name: string): boolean => labels.includes(name) === isKept;

const keptOf = (labels: Labels, keeps: (name: string) => boolean): Labels =>
  Object.fromEntries(Object.entries(labels).filter(([name]) => keeps(name)));

const keepsLeftLabels = ({ operator }: Binary): boolean => operator === 'and' || operator === 'unless';

/** The labels that every series of the part has, as can be told from its text alone. */
export function fixedLabelsOf(part: Part): Labels {
  if (part.kind === 'number' || part.kind === 'string') return {};
  if (part.kind === 'selector') {
    const fixing = part.matchers.filter(({ isEqual, isRegex, value }) => isEqual && !isRegex && value !== '');
    return Object.fromEntries(fixing.map(({ name, value }) => [name, value]));
  }
  const [first = {}, second] = part.args.filter(isVector).map(fixedLabelsOf);
  if (part.kind === 'aggregate' && !CHOOSING.includes(part.name))
    return keptOf(first, (name) => isMatchedOn(part.grouping, name));
  if (part.kind === 'call') {
    if (isAbsence(part) && part.args[0]?.kind !== 'selector') return {};
    const [, target] = part.args;
    const changed = part.name === 'histogram_quantile' ? 'le' : target?.kind === 'string' && target.value;
    return keptOf(first, (name) => name !== changed);
  }
  if (part.kind !== 'binary' || !second || keepsLeftLabels(part)) return first;
  if (part.operator === 'or') return keptOf(first, (name) => first[name] === second[name]);
  const { many, grouping } = part;
  if (many) return keptOf(many.side === 0 ? first : second, (name) => !many.taken.includes(name));
  return keptOf({ ...second, ...first }, (name) => isMatchedOn(grouping, name));
}

/** Written so that it never fails on several matches, which the tests that were left out may be there to prevent. */
function joined(part: Binary, left: string, right: string): string {
  const { operator, grouping, many } = part;
  if (operator === 'unless') return left;
  if (operator === 'or') return `(${left} or ${right})`;
  const matching = `${grouping.isKept ? 'on' : 'ignoring'} ${listOf(grouping.labels)}`;
  const [main, other] = many?.side === 1 ? [right, left] : [left, right];
  if (many?.taken.length) {
    const one = grouped(grouping, `1, ${other}`, 'topk');
    return `(${main} * ${matching} group_left ${listOf(many.taken)} ${one})`;
  }
  const matched = `(${main} and ${matching} ${other})`;
  return many || keepsLeftLabels(part) ? matched : grouped(grouping, matched);
}

/** `queryOf` gives what to read for a selector. */
export function unfiltered(part: Part, queryOf: (selector: Selector) => string): string {
  if (part.kind === 'selector') return queryOf(part);
  if (part.kind === 'number' || part.kind === 'string' || !isVector(part)) return 'vector(1)';
  if (isAbsence(part)) return withLabels('vector(1)', fixedLabelsOf(part));
  const [first = 'vector(1)', second] = part.args.filter(isVector).map((arg) => unfiltered(arg, queryOf));
  if (part.kind === 'binary') return second === undefined ? first : joined(part, first, second);
  if (part.kind === 'aggregate') return CHOOSING.includes(part.name) ? first : grouped(part.grouping, first);
  if (part.kind === 'subquery') return first;
  if (part.name.startsWith('histogram_')) return grouped({ isKept: false, labels: ['le'] }, first);
  if (!part.name.startsWith('label_')) return first;
  return `${part.name}(${[first, ...part.args.slice(1).map(({ text }) => text)].join(', ')})`;
}
