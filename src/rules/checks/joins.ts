// This module holds the checks of parts whose inputs have series, and whose labels keep them from giving any.

import { type Binary, isVector, type Part, selectorsIn } from '../scan/expression.js';
import type { SeriesLookup } from '../scan/series-lookup.js';
import { fixedLabelsOf, grouped, isMatchedOn } from '../scan/unfiltered.js';
import { brokenIf, doubtful, metricName, type PartCheck } from './rule-check.js';

const isJoin = (part: Part): part is Binary & { args: Part[] } =>
  part.kind === 'binary' && part.args.every(isVector) && !['or', 'unless'].includes(part.operator);

/** The labels that every series of one side has, and none of the other. */
async function oneSidedLabels({ args, grouping }: Binary, lookup: SeriesLookup): Promise<string[]> {
  const queries = [await lookup.queryFor(args[0]), await lookup.queryFor(args[1])];
  const names = new Set<string>();
  for (const query of queries) {
    const [one] = await lookup.query(`topk(1, ${grouped(grouping, query)})`);
    for (const name of Object.keys(one?.labels ?? {})) names.add(name);
  }
  const oneSided: string[] = [];
  for (const name of names) {
    const kinds = new Set<string>();
    for (const query of queries) {
      const values = await lookup.valuesNow(name, query);
      kinds.add(values.includes('') ? (values.length === 1 ? 'none' : 'some') : 'all');
    }
    if (kinds.has('all') && kinds.has('none')) oneSided.push(name);
  }
  return oneSided;
}

/** Whether each selector has series, or kin that show its labels. One that has neither could bring any. */
async function areLabelsKnown(part: Part, lookup: SeriesLookup): Promise<boolean> {
  for (const selector of selectorsIn(part))
    if (['gone', 'never'].includes(await lookup.presenceOf(selector))) return false;
  return true;
}

export const sidesNeverJoin: PartCheck = {
  code: 'sides_never_join',
  async find(part, lookup) {
    if (!isJoin(part)) return undefined;
    const [left, right] = part.args;
    const [ours, theirs] = [fixedLabelsOf(left), fixedLabelsOf(right)];
    const clashing = Object.keys(ours).filter(
      (name) => isMatchedOn(part.grouping, name) && (theirs[name] ?? ours[name]) !== ours[name],
    );
    const sides = `The two sides of "${part.operator}"`;
    const fixFor = (labels: string[]): string =>
      part.grouping.isKept
        ? 'Join on labels that both sides have alike.'
        : `Add ignoring (${labels.map(metricName).join(', ')}), or sum both sides by the same labels.`;
    if (clashing.length > 0)
      return brokenIf(
        true,
        `${sides} ask for different values of ${clashing.map(metricName).join(', ')}, so nothing joins. ${fixFor(clashing)}`,
      );
    if ((await lookup.gives(part)) || !(await lookup.gives(left)) || !(await lookup.gives(right))) return undefined;
    const oneSided = await oneSidedLabels(part, lookup);
    if (oneSided.length === 0)
      return doubtful(
        `${sides} have series, but none with the same label values, so nothing joins now. Join with on (...) on labels that they share.`,
      );
    const cause = `${sides} have different labels: only one has ${oneSided.map(metricName).join(', ')}, so nothing joins.`;
    return brokenIf(await areLabelsKnown(part, lookup), `${cause} ${fixFor(oneSided)}`);
  },
};

export const bucketsDropped: PartCheck = {
  code: 'buckets_dropped',
  async find(part, lookup) {
    const buckets = part.kind === 'call' && part.name === 'histogram_quantile' ? part.args[1] : undefined;
    if (!buckets) return undefined;
    // A native histogram needs no `le`, and its name has none of these endings.
    const isClassic = selectorsIn(buckets).every(({ metric = '' }) => /_(bucket|sum|count)$/.test(metric));
    if (!isClassic || (await lookup.valuesNow('le', await lookup.queryFor(buckets))).join('|') !== '') return undefined;
    // VictoriaMetrics has buckets of its own, with another label.
    if (!(await lookup.gives(buckets)) || (await lookup.has(part.text))) return undefined;
    return brokenIf(
      true,
      'histogram_quantile gets series without the label le, so it gives nothing. Read the _bucket metric, and keep le in by (...).',
    );
  },
};
