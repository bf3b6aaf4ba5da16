// This module works out the values that a part can take, and checks that a rule's test lies among them.

import { type Binary, isFilter, matcherText, type Part, selectorsIn, selectorText } from '../scan/expression.js';
import type { SeriesLookup } from '../scan/series-lookup.js';
import { brokenIf, doubtful, type PartCheck, type RuleCheck } from './rule-check.js';

type Range = [least: number, most: number];

const ANY: Range = [-Infinity, Infinity];
const SHARE: Range = [0, 1];
const POSITIVE: Range = [0, Infinity];

const OF_CALLS: Record<string, Range> = {
  ...Object.fromEntries(['rate', 'irate', 'increase', 'abs', 'changes', 'resets'].map((name) => [name, POSITIVE])),
  ...Object.fromEntries(['absent', 'absent_over_time', 'group', 'present_over_time'].map((name) => [name, [1, 1]])),
  count: [1, Infinity],
  count_over_time: [1, Infinity],
  minute: [0, 59],
  hour: [0, 23],
  day_of_week: [0, 6],
};
/** These give one of their argument's values, or one between them. */
const WITHIN = /^((avg|min|max|last)(_over_time)?|topk|bottomk|vector|label_replace|label_join|sort|sort_desc)$/;
const ONE_OR_ZERO = ['up', 'probe_success'];

/** What one recording rule writes is read as its expression. */
function spelledOut(part: Part, lookup: SeriesLookup): Part {
  const [source, ...others] = lookup.sourcesOf(part);
  const isPlain = part.kind === 'selector' && part.shift === '' && others.length === 0;
  return source && isPlain && Object.keys(source.rule.labels).length === 0 ? spelledOut(source, lookup) : part;
}

/** Whether `share` counts some of just what `whole` counts: the same sums and rates, of fewer series. */
function isShareOf(share: Part, whole: Part, isSummed = false): boolean {
  if (share.kind === 'selector' && whole.kind === 'selector') {
    const ours = share.matchers.map(matcherText);
    const isSame =
      share.metric === whole.metric && share.rangeSeconds === whole.rangeSeconds && share.shift === whole.shift;
    return isSummed && isSame && whole.matchers.every((matcher) => ours.includes(matcherText(matcher)));
  }
  if (share.kind !== 'call' && share.kind !== 'aggregate') return false;
  const [ours, theirs] = [share.args[0], whole.kind === share.kind && whole.name === share.name && whole.args[0]];
  if (!ours || !theirs) return false;
  if (share.kind === 'call') return ['rate', 'irate', 'increase'].includes(share.name) && isShareOf(ours, theirs, true);
  if (whole.kind !== 'aggregate' || JSON.stringify(share.grouping) !== JSON.stringify(whole.grouping)) return false;
  if (share.name === 'count') return isShareOf(isFilter(ours) ? ours.args[0] : ours, theirs, true);
  return share.name === 'sum' && isShareOf(ours, theirs);
}

const namesIn = (part: Part): string =>
  selectorsIn(part)
    .map(({ text }) => text)
    .join(' ');

/** Whether the names of two metrics suggest a share, as errors among requests or free bytes of all. */
const looksLikeShare = (share: Part, whole: Part): boolean =>
  [share, whole].every((side) => side.kind !== 'binary') &&
  selectorsIn(share)[0]?.metric !== selectorsIn(whole)[0]?.metric &&
  /err|fail|5\.\.|5xx|avail|free|used|usage/i.test(namesIn(share)) &&
  /request|response|total|size|limit|max|capacity/i.test(namesIn(whole));

function combined(operator: string, [a, b]: Range, [c, d]: Range): Range {
  if (operator === '+') return [a + c, b + d];
  if (operator === '-') return [a - d, b - c];
  if (operator === '/' && c <= 0) return a >= 0 && c === 0 ? POSITIVE : ANY;
  if (operator !== '*' && operator !== '/') return ANY;
  const ends = [a, b].flatMap((left) => [c, d].map((right) => (operator === '*' ? left * right : left / right) || 0));
  return [Math.min(...ends), Math.max(...ends)];
}

/** No quantile lies above the highest bucket that has a bound. */
async function quantileRange(buckets: Part, lookup: SeriesLookup): Promise<Range> {
  const bounds: number[] = [];
  for (const { metric } of selectorsIn(buckets)) {
    const values = metric?.endsWith('_bucket') ? await lookup.values('le', selectorText(metric, [])) : [];
    if (values.length === 0) return ANY;
    bounds.push(...values.map(Number).filter(Number.isFinite));
  }
  return bounds.length > 0 ? [-Infinity, Math.max(...bounds)] : ANY;
}

/** With `byName`, what a metric's name suggests is taken as true. */
async function rangeOf(part: Part, lookup: SeriesLookup, byName: boolean): Promise<Range> {
  const of = (inner: Part | undefined): Promise<Range> | Range => (inner ? rangeOf(inner, lookup, byName) : ANY);
  const union = async (parts: Part[]): Promise<Range> => {
    const ends: number[] = [];
    for (const each of parts) ends.push(...(await of(each)));
    return [Math.min(...ends), Math.max(...ends)];
  };
  switch (part.kind) {
    case 'number':
      return [part.value, part.value];
    case 'string':
      return ANY;
    case 'subquery':
      return of(part.args[0]);
    case 'selector':
      if (lookup.sourcesOf(part).length > 0) return union(lookup.sourcesOf(part));
      return ONE_OR_ZERO.includes(part.metric ?? '') ? SHARE : ANY;
    case 'call':
    case 'aggregate': {
      const inner = part.kind === 'aggregate' ? part.args.at(-1) : part.args[0];
      if (part.name === 'histogram_quantile' && part.args[1]) return quantileRange(part.args[1], lookup);
      if (['sum', 'sum_over_time'].includes(part.name)) return (await of(inner))[0] >= 0 ? POSITIVE : ANY;
      return OF_CALLS[part.name] ?? (WITHIN.test(part.name) ? of(inner) : ANY);
    }
    case 'binary': {
      const [left, right] = part.args;
      if (part.isBool) return SHARE;
      if (part.operator === 'or') return union(part.args);
      if (isFilter(part)) return union(left.kind === 'number' ? [right] : right.kind === 'number' ? [left] : part.args);
      if (['and', 'unless'].includes(part.operator)) return of(left);
      if (part.operator !== '/') return combined(part.operator, await of(left), await of(right));
      // `100 * a / b` is read as `(100 * a) / b`.
      const scaled = left.kind === 'binary' && left.operator === '*' ? left.args : [];
      const factor = scaled.find(({ kind }) => kind === 'number');
      const share = (factor && scaled.find((arg) => arg !== factor)) ?? left;
      const [some, all] = [spelledOut(share, lookup), spelledOut(right, lookup)];
      const terms = all.kind === 'binary' && all.operator === '+' ? all.args : [];
      const isAmongTerms = terms.some((term) => isShareOf(some, term)) && (await union(terms))[0] >= 0;
      // Each series finds its own among the whole, unless it is matched with several.
      const isShare =
        (part.many?.side !== 1 && (isAmongTerms || isShareOf(some, all))) || (byName && looksLikeShare(some, all));
      if (isShare) return combined('*', SHARE, factor ? await of(factor) : [1, 1]);
      return combined('/', await of(left), await of(right));
    }
  }
}

function canHold(operator: string, [a, b]: Range, [c, d]: Range): boolean {
  const cannot = {
    '>': b <= c,
    '>=': b < c,
    '<': a >= d,
    '<=': a > d,
    '==': b < c || a > d,
    '!=': a === b && b === c && c === d,
  };
  return !cannot[operator as keyof typeof cannot];
}

const OPPOSITES: Record<string, string> = { '>': '<=', '>=': '<', '<': '>=', '<=': '>', '==': '!=', '!=': '==' };

export async function alwaysHolds({ operator, args }: Binary, lookup: SeriesLookup): Promise<boolean> {
  return !canHold(
    OPPOSITES[operator] ?? '',
    await rangeOf(args[0], lookup, false),
    await rangeOf(args[1], lookup, false),
  );
}

function wordsFor([least, most]: Range): string {
  if (least === most) return `is always ${least}`;
  if (most === Infinity) return `is never below ${least}`;
  return least === -Infinity ? `is never above ${most}` : `lies between ${least} and ${most}`;
}

function fixFor(tested: Part, [least, most]: Range): string {
  if (tested.kind === 'aggregate' && tested.name === 'count')
    return 'A count of nothing is no series, so use absent().';
  if (tested.kind === 'call' && tested.name === 'histogram_quantile')
    return 'Lower the threshold, or add a higher bucket.';
  return least <= 0 && most === 1 ? 'If the threshold is a percentage, divide it by 100.' : 'Correct the threshold.';
}

export const thresholdOutOfRange: PartCheck = {
  code: 'threshold_out_of_range',
  async find(part, lookup) {
    if (!isFilter(part)) return undefined;
    for (const byName of [false, true]) {
      const ranges = [
        await rangeOf(part.args[0], lookup, byName),
        await rangeOf(part.args[1], lookup, byName),
      ] as const;
      if (canHold(part.operator, ...ranges)) continue;
      const at = part.args[0].kind === 'number' ? 1 : 0;
      const [limit, most] = ranges[at === 0 ? 1 : 0];
      const test =
        limit === most ? (at === 0 ? `${part.operator} ${limit}` : `${limit} ${part.operator}`) : part.operator;
      const cause = `The value that is tested with "${test}" ${byName ? 'looks like a share, which ' : ''}${wordsFor(ranges[at])}`;
      return brokenIf(!byName, `${cause}, so the test never holds. ${fixFor(part.args[at], ranges[at])}`);
    }
    return undefined;
  },
};

export const boolAlwaysFires: RuleCheck = {
  code: 'bool_always_fires',
  find: ({ tree }) =>
    tree?.kind === 'binary' && tree.isBool
      ? doubtful('With bool, the test gives a series whatever its answer, so the rule fires all the time. Remove bool.')
      : undefined,
};
