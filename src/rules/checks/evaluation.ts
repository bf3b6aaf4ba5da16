// This module holds the checks of whether the engine evaluates a rule at all.

import { syntaxErrorIn } from '../../sources/prometheus/promql.js';
import { RejectedQuery, type Rule } from '../engines/engine.js';
import { isVector } from '../scan/expression.js';
import type { SeriesLookup } from '../scan/series-lookup.js';
import { grouped } from '../scan/unfiltered.js';
import { isTemplate } from './go-templates.js';
import { brokenIf, doubtful, type Finding, metricName, type PartCheck, type RuleCheck } from './rule-check.js';

/** The server's own words can quote labels, so they only choose among these. */
const LASTING: [RegExp, string][] = [
  [
    /many-to-many|duplicate (time )?series (for|on)|multiple matches/i,
    'a join finds several series for one. Add group_left, or sum that side by the labels of the join.',
  ],
  [
    /same labelset|duplicate.*label/i,
    'two of its series end up with the same labels. Keep a label that tells them apart.',
  ],
  [/parse error|cannot parse/i, 'the expression is not valid. Run it by hand to see where.'],
];

function failureFrom(error: string): Finding {
  const [, cause] = LASTING.find(([pattern]) => pattern.test(error)) ?? [];
  return cause
    ? brokenIf(true, `Its evaluation fails, because ${cause}`)
    : doubtful(
        "Its last evaluation failed, perhaps on a limit or a timeout. Read the error on the server's page of rules.",
      );
}

const overwritten = ({ labels }: Rule): string[] =>
  Object.keys(labels).filter((name) => !isTemplate(labels[name] ?? ''));

/** A rule from a file has no health, so it is run once. */
async function failureOf(rule: Rule, lookup: SeriesLookup | undefined): Promise<Finding | undefined> {
  if (rule.error !== null) return failureFrom(rule.error);
  if (!rule.at || !lookup) return undefined;
  const tree = lookup.treeOf(rule);
  if (tree && tree.kind !== 'string' && !isVector(tree)) return undefined;
  const isTemplated = Object.values(rule.labels).some(isTemplate);
  try {
    // The line break ends a comment.
    const alike = grouped({ isKept: false, labels: isTemplated ? [] : overwritten(rule) }, `${rule.expression}\n`);
    return (await lookup.has(`${alike} > 1`)) && !isTemplated ? failureFrom('same labelset') : undefined;
  } catch (error) {
    if (!(error instanceof RejectedQuery)) throw error;
    const place = syntaxErrorIn(rule.expression);
    return place
      ? brokenIf(true, `The expression stops being PromQL at ${place}. Correct it there.`)
      : failureFrom(error.cause);
  }
}

export const evaluationFails: RuleCheck = {
  code: 'evaluation_fails',
  find: ({ rule, lookup }) => failureOf(rule, lookup),
};

export const recordingRuleFails: PartCheck = {
  code: 'recording_rule_fails',
  async find(part, lookup) {
    if (part.kind !== 'selector') return undefined;
    const failures: Finding[] = [];
    for (const rule of part.recorders)
      failures.push(...[await failureOf(rule, lookup)].flatMap((failure) => failure ?? []));
    const isSure = failures.filter(({ weight }) => weight === 'broken').length === part.recorders.length;
    return (
      failures[0] && brokenIf(isSure, `It reads the recording rule ${metricName(part.metric)}. ${failures[0].message}`)
    );
  },
};

export const labelsCollide: RuleCheck = {
  code: 'labels_collide',
  async find({ rule, tree, lookup, candidates }) {
    if (!tree || !lookup || Object.values(rule.labels).some(isTemplate)) return undefined;
    const lost = overwritten(rule).filter(
      (name) => new Set(candidates?.series.map(({ labels }) => labels[name])).size > 1,
    );
    if (lost.length === 0 || (await failureOf(rule, lookup))) return undefined;
    const each = grouped({ isKept: false, labels: [] }, await lookup.queryFor(tree));
    if (!(await lookup.has(`${grouped({ isKept: false, labels: lost }, each)} > 1`))) return undefined;
    const cause = `The rule overwrites ${lost.map(metricName).join(', ')}, which is all that tells some of its series apart`;
    return doubtful(`${cause}, so it fails when two of them match at once. Give its own label another name.`);
  },
};

export const paused: RuleCheck = {
  code: 'rule_paused',
  find: ({ rule }) =>
    rule.isPaused ? brokenIf(true, 'The rule is paused, so it is not evaluated. Resume it.') : undefined,
};

export const noData: RuleCheck = {
  code: 'no_data',
  find: ({ rule }) =>
    rule.sawNoData
      ? doubtful("The engine found no data at the last evaluation. Check the query's metric and labels.")
      : undefined,
};
