// This module works out the labels of the alerts that a rule could raise, from the real series that it would fire for.

import { choicesIn, filledIn, isTemplate, labelsReadBy } from '../checks/go-templates.js';
import type { Labels, Rule, Series } from '../engines/engine.js';
import { type Part, partsIn } from './expression.js';
import type { Alerts, LabelSet } from './result.js';
import { neededArgs, readsAlerts, type SeriesLookup } from './series-lookup.js';
import { fixedLabelsOf, grouped } from './unfiltered.js';

const MAX_SETS = 2000;
const MAX_VARIANTS = 8;

/** The series that a rule could fire for, and what cannot be told of them. */
export interface Candidates {
  series: Series[];
  /** Labels that the real series will have, where others stood in for them. Undefined if the value cannot be told. */
  differing: Map<string, string | undefined>;
  isComplete: boolean;
}

async function differingLabels(tree: Part, lookup: SeriesLookup): Promise<Candidates['differing']> {
  const differing: Candidates['differing'] = new Map();
  const fixed = fixedLabelsOf(tree);
  for (const part of lookup.partsBehind(tree, neededArgs)) {
    if (part.kind !== 'selector' || !['awaited', 'recorded'].includes(await lookup.presenceOf(part))) continue;
    const isAwaited = (await lookup.presenceOf(part)) === 'awaited';
    for (const { name } of part.matchers)
      if (!isAwaited || !['job', 'instance'].includes(name)) differing.set(name, fixed[name]);
  }
  return differing;
}

/** Whether a selector could bring series of which nothing can be seen now. */
async function hasUnseen(tree: Part, lookup: SeriesLookup): Promise<boolean> {
  for (const part of lookup.partsBehind(tree, neededArgs))
    if (part.kind === 'selector' && (readsAlerts(part) || ['gone', 'never'].includes(await lookup.presenceOf(part))))
      return true;
  return false;
}

/** With `wanted`, series that differ in no label of those or of the rule's count as one. */
export async function readCandidates(
  tree: Part,
  lookup: SeriesLookup,
  wanted: string[] | undefined,
): Promise<Candidates> {
  const own = Object.entries(tree.rule.labels).flatMap(([name, text]) => [name, ...labelsReadBy(text)]);
  const grouping = { isKept: wanted !== undefined, labels: wanted ? [...new Set([...wanted, ...own])] : [] };
  const series = await lookup.seriesOf(tree, (query) => `topk(${MAX_SETS + 1}, ${grouped(grouping, query)})`);
  // With no series, the one open set stands for all that could come.
  const isComplete = series.length === 0 || (series.length <= MAX_SETS && !(await hasUnseen(tree, lookup)));
  return { series, differing: await differingLabels(tree, lookup), isComplete };
}

/** The rule once for each way in which the conditions in its labels can turn out. */
function variantsOf(rule: Rule): Rule[] {
  let variants = [rule];
  for (const [name, text] of Object.entries(rule.labels)) {
    const choices = choicesIn(text);
    if (variants.length * choices.length > MAX_VARIANTS) continue;
    variants = variants.flatMap((one) =>
      choices.map((choice) => ({ ...one, labels: { ...one.labels, [name]: choice } })),
    );
  }
  return variants;
}

function withRuleLabels({ labels, unknown, isOpen }: LabelSet, rule: Rule, ownLabels: Labels): LabelSet {
  const valueOf = (name: string): string | undefined =>
    unknown.includes(name) ? undefined : Object.hasOwn(labels, name) ? labels[name] : isOpen ? undefined : '';
  const set = { labels: { ...labels }, unknown: unknown.filter((name) => !(name in rule.labels)), isOpen };
  for (const [name, text] of Object.entries(rule.labels)) {
    const value = isTemplate(text) ? filledIn(text, valueOf) : text;
    if (value === undefined) set.unknown.push(name);
    if (value) set.labels[name] = value;
    else Reflect.deleteProperty(set.labels, name);
  }
  Object.assign(set.labels, ownLabels, { alertname: rule.name });
  return set;
}

/** The labels that `count_values` makes out of values. */
const countedLabels = (tree: Part): string[] =>
  partsIn(tree).flatMap((part) =>
    part.kind === 'aggregate' && part.args[0]?.kind === 'string' ? part.args[0].value : [],
  );

function setsOf(tree: Part | undefined, candidates: Candidates | undefined): LabelSet[] {
  if (!tree || !candidates?.series.length)
    return [{ labels: tree ? fixedLabelsOf(tree) : {}, unknown: [], isOpen: true }];
  const counted = countedLabels(tree);
  return candidates.series.map(({ labels }) => {
    const set = { labels: { ...labels }, unknown: [...counted], isOpen: false };
    for (const [name, value] of candidates.differing) {
      if (value !== undefined) set.labels[name] = value;
      else if (Object.hasOwn(labels, name) && Reflect.deleteProperty(set.labels, name)) set.unknown.push(name);
    }
    return set;
  });
}

export function alertsOf(rule: Rule, ownLabels: Labels, tree?: Part, candidates?: Candidates): Alerts {
  const ofSeries = setsOf(tree, candidates);
  const sets = variantsOf(rule).flatMap((variant) => ofSeries.map((set) => withRuleLabels(set, variant, ownLabels)));
  const distinct = new Map(sets.map((set) => [JSON.stringify([set.labels, set.unknown]), set]));
  return { sets: [...distinct.values()], isComplete: candidates?.isComplete ?? true };
}
