// This module holds the checks of a selector that has no series. Many sound ones have none while all is well, so each
// check looks for what tells a mistake from an event that has not happened yet.

import { distance } from 'fastest-levenshtein';
import type { Matcher } from '../../sources/alertmanager/route-matchers.js';
import { type Selector, selectorText } from '../scan/expression.js';
import {
  familyOf,
  fitting,
  HISTORY_SECONDS,
  ofJobs,
  type Presence,
  readsAlerts,
  type SeriesLookup,
  targetMatchers,
} from '../scan/series-lookup.js';
import { brokenIf, didYouMean, doubtful, type Finding, matcherName, metricName, type PartCheck } from './rule-check.js';

const HISTORY = `${HISTORY_SECONDS / 86_400} days`;
/** Some exporters set such a label only on the series of a failure. */
const FAILURE_LABEL = /err|exception|fail|reason/i;

const isCounterName = ({ metric = '', caller = '' }: Selector): boolean =>
  /_(total|count|sum|bucket)$/.test(metric) || ['rate', 'irate', 'increase'].includes(caller);
const isCounted = (selector: Selector, lookup: SeriesLookup): boolean =>
  lookup.partsBehind(selector).some((part) => part.kind === 'selector' && isCounterName(part));

const wordsOf = (name: string): string[] => name.toLowerCase().split(/[_:]/);

/** Whether `known` is what `typed` was surely meant to be: a slip of a letter or two, or the same with a unit added. */
function isSlipFor(typed: string, known: string): boolean {
  const digits = (name: string): string => name.replace(/\D/g, '');
  const isTypo = distance(typed.toLowerCase(), known.toLowerCase()) <= Math.min(2, Math.floor(typed.length / 2));
  const [ours, theirs] = [wordsOf(typed), wordsOf(known)];
  const isExtended = ours.length > 1 && ours[0] === theirs[0] && ours.every((word) => theirs.includes(word));
  return typed !== known && ((isTypo && digits(typed) === digits(known)) || isExtended);
}

function nearest(typed: string, known: string[]): { name: string; isSlip: boolean } | undefined {
  // Exporters rename a metric by adding its unit, so an ending wins a tie with a word in the middle.
  const addsEnding = ({ name }: { name: string }): number => Number(name.startsWith(typed));
  const [best] = known
    .filter((name) => name !== typed)
    .map((name) => ({ name, isSlip: isSlipFor(typed, name), far: distance(typed, name) }))
    .filter(({ name, isSlip, far }) => isSlip || far <= Math.max(name.length, typed.length) * 0.4)
    .sort((a, b) => Number(b.isSlip) - Number(a.isSlip) || a.far - b.far || addsEnding(b) - addsEnding(a));
  return best;
}

/** A copied rule says "node-exporter" where the job is "node". */
const shorterName = (typed: string, known: string[]): string | undefined =>
  known.find((name) => name === typed.replace(/[-_]?exporter$/, ''));

const needsValue = (matcher: Matcher): boolean => fitting([''], matcher)?.length === 0;

function whenIt(
  presences: Presence[],
  find: (selector: Selector, lookup: SeriesLookup) => Promise<Finding | undefined>,
): PartCheck['find'] {
  return async (part, lookup) =>
    part.kind === 'selector' && !readsAlerts(part) && presences.includes(await lookup.presenceOf(part))
      ? find(part, lookup)
      : undefined;
}

/** The first matcher that names a target which the server has never had. */
async function strangeTarget(selector: Selector, lookup: SeriesLookup): Promise<[Matcher, string[]] | undefined> {
  for (const matcher of targetMatchers(selector).filter(needsValue)) {
    if (matcher.name === '__name__' || selector.recorders.some((rule) => lookup.scope.unloaded.has(rule))) continue;
    const waiting = matcher.name === 'job' ? (lookup.scope.jobs ?? []).map(({ name }) => name) : [];
    const known = [...waiting, ...(await lookup.values(matcher.name, selector.metric === 'up' ? 'up' : undefined))];
    if (fitting(known, matcher)?.length === 0) return [matcher, known];
  }
  return undefined;
}

/** A server that has scraped nothing yet lacks every metric. */
const hasData = async (lookup: SeriesLookup): Promise<boolean> => (await lookup.values('__name__')).length > 0;

export const noSuchTarget: PartCheck = {
  code: 'no_such_target',
  find: whenIt(['never', 'recorded'], async (selector, lookup) => {
    const [matcher, known = []] = (await strangeTarget(selector, lookup)) ?? [];
    if (!matcher || !(await hasData(lookup))) return undefined;
    const meant = didYouMean(nearest(matcher.value, known)?.name ?? shorterName(matcher.value, known), matcher.name);
    const cause = `No target has fitted ${matcherName(matcher)} in ${HISTORY}, so ${metricName(selector.metric)} has no series.`;
    return brokenIf(true, `${cause}${meant} Correct the matcher, or scrape that target.`);
  }),
};

/** Whether a job that could give the metric was yet to be scraped when the scan began. Its series may come meanwhile. */
const isTooEarly = (selector: Selector, { scope }: SeriesLookup): boolean =>
  ofJobs(
    selector,
    (scope.jobs ?? []).flatMap(({ name, isWaiting }) => (isWaiting ? name : [])),
  ).length > 0;

/** Whether a target that has never answered could be the one to give the metric. */
async function mayBeUnscraped(selector: Selector, lookup: SeriesLookup): Promise<boolean> {
  if (isTooEarly(selector, lookup) || !(await hasData(lookup))) return true;
  const named = targetMatchers(selector).filter(({ name }) => name !== '__name__');
  const up = selectorText('up', named);
  return selector.metric !== 'up' && lookup.has(`max by (job) (max_over_time(${up}[1h])) == 0`);
}

/** Whether an exporter describes the metric, and has nothing to say under that name just now. */
async function isOnlyDeclared({ metric }: Selector, lookup: SeriesLookup): Promise<boolean> {
  if (metric === undefined) return false;
  const declared = await lookup.once('declared metrics', (data) => data.declaredMetrics());
  const names = [metric, metric.replace(/_(total|count|sum|bucket|info)$/, '')];
  // A family's name stands for several metrics. If one of those has series, this name is none of them.
  const family = names.find((name) => declared.includes(name));
  const pattern = {
    name: '__name__',
    value: `${family}(_(total|count|sum|bucket|info))?`,
    isRegex: true,
    isEqual: true,
  };
  return family !== undefined && !(await lookup.has(selectorText(undefined, [pattern])));
}

export const noSeriesYet: PartCheck = {
  code: 'no_series_yet',
  async find(part, lookup) {
    if (part.kind !== 'selector' || !['never', 'gone'].includes(await lookup.presenceOf(part))) return undefined;
    if (!readsAlerts(part) && !(await isOnlyDeclared(part, lookup))) return undefined;
    const cause = `The server knows ${metricName(part.metric)}, which has no such series while all is well`;
    return { weight: 'note', message: `${cause}, so the rule's labels and joins are unchecked. A run can prove them.` };
  },
};

export const noSuchMetric: PartCheck = {
  code: 'no_such_metric',
  find: whenIt(['never'], async (selector, lookup) => {
    if ((await hasData(lookup)) && (await strangeTarget(selector, lookup))) return undefined;
    if (await isOnlyDeclared(selector, lookup)) return undefined;
    const { metric = '' } = selector;
    const known = [...(await lookup.values('__name__')), ...lookup.recordedNames()];
    const isElsewhere = known.includes(metric);
    const near = isElsewhere ? undefined : nearest(metric, known);
    const never = `${metricName(selector.metric)} has had no series${isElsewhere ? ' that fits its matchers' : ''} in ${HISTORY}`;
    const cause = `The metric ${never}.${didYouMean(near?.name)}`;
    const hasKin =
      !isElsewhere && known.some((name) => name.startsWith(`${wordsOf(metric)[0]}_`) && !name.includes(':'));
    const isRecorded = !isElsewhere && metric.includes(':');
    const isNamed = targetMatchers(selector).length > 0;
    // A name that is near to one of the live exporters' was meant for that exporter, unless the selector names another.
    const isMistaken =
      near?.isSlip || (near && hasKin && !isTooEarly(selector, lookup)) || (isRecorded && (await hasData(lookup)));
    if ((isNamed || !isMistaken) && (await mayBeUnscraped(selector, lookup)))
      return {
        weight: 'unknown',
        message: `The metric ${never}. A target that may give it has not answered yet. Mend that target, and scan again.`,
      };
    if (isRecorded)
      return brokenIf(
        true,
        `No recording rule writes ${metricName(metric)}.${didYouMean(near?.name)} Correct the name, or add the rule.`,
      );
    if (isCounterName(selector) && (hasKin || isElsewhere) && !near?.isSlip)
      return doubtful(`${cause} If it is a counter that appears with its first event, have the program start it at 0.`);
    return brokenIf(selector.metric !== undefined, `${cause} Correct the name, or scrape the exporter that gives it.`);
  }),
};

/** Whether a target that gave the metric is down now. */
async function isExporterDown(selector: Selector, lookup: SeriesLookup): Promise<boolean> {
  const [jobs, instances] = [
    await lookup.values('job', familyOf(selector)),
    await lookup.values('instance', familyOf(selector)),
  ];
  const down = await lookup.query('count by (job, instance) (up == 0)');
  return down.some(({ labels }) => jobs.includes(labels.job ?? '') && instances.includes(labels.instance ?? ''));
}

export const exporterDown: PartCheck = {
  code: 'exporter_down',
  find: whenIt(['gone'], async (selector, lookup) => {
    if (!(await isExporterDown(selector, lookup))) return undefined;
    const message = `The target that gives ${metricName(selector.metric)} is down just now, and the rule is blind until it is back. Have another rule watch up.`;
    return { weight: 'note', message };
  }),
};

/** Whether the same targets give `successor` now, and never gave both in one scrape. */
async function tookOver(successor: string, selector: Selector, lookup: SeriesLookup): Promise<boolean> {
  const next = selectorText(successor, targetMatchers(selector));
  const scrapesOf = (series: string): string => `max by (job, instance) (count_over_time(${series}[6h]))`;
  const apart = `${scrapesOf(familyOf(selector))} + ${scrapesOf(next)} <= ${scrapesOf('up')}`;
  return lookup.has(`${apart} and on (job, instance) ${next}`);
}

export const metricGone: PartCheck = {
  code: 'metric_gone',
  find: whenIt(['gone'], async (selector, lookup) => {
    if (await isExporterDown(selector, lookup)) return undefined;
    const name = metricName(selector.metric);
    if (selector.metric === 'up')
      return doubtful(
        'The targets that the selector of up fitted are no longer scraped. Scrape them again, or alert on absent(up).',
      );
    const near = nearest(selector.metric ?? '', [...(await lookup.values('__name__')), ...lookup.recordedNames()]);
    // Two counters that each appear with their first event can take turns too.
    const isLikely = near !== undefined && (near.isSlip || !isCounterName(selector));
    const isRenamed = isLikely && (await tookOver(near.name, selector, lookup));
    const isDeclared = await isOnlyDeclared(selector, lookup);
    // The server keeps a declaration for some scrapes after the exporter has dropped it.
    if (isDeclared && !(isRenamed && near.isSlip)) return undefined;
    // A rule that looks back over a window may be meant for series that come and go.
    if (!isRenamed && selector.caller?.endsWith('_over_time') && (await lookup.has(`last_over_time(${selector.text})`)))
      return undefined;
    const cause = `The metric ${name} had series in the last ${HISTORY} and has none now, though no target that gave it is down.`;
    return brokenIf(isRenamed, `${cause}${didYouMean(near?.name)} If it was renamed or dropped, change the rule.`);
  }),
};

export const recordingRuleRemoved: PartCheck = {
  code: 'recording_rule_removed',
  find(part, lookup) {
    if (part.kind !== 'selector' || !lookup.scope.dropped.has(part.metric ?? '')) return undefined;
    const meant = didYouMean(nearest(part.metric ?? '', lookup.recordedNames())?.name);
    return brokenIf(
      true,
      `These files no longer record ${metricName(part.metric)}.${meant} Keep its recording rule, or change this rule too.`,
    );
  },
};

/** The first matcher that needs a value which the metric has never had, and the values that it had. */
async function unmetMatcher(selector: Selector, lookup: SeriesLookup): Promise<[Matcher, string[]] | undefined> {
  for (const matcher of selector.matchers.filter(needsValue)) {
    const known = await lookup.values(matcher.name, familyOf(selector));
    if (fitting(known, matcher)?.length === 0) return [matcher, known];
  }
  return undefined;
}

export const noSuchLabel: PartCheck = {
  code: 'no_such_label',
  find: whenIt(['awaited'], async (selector, lookup) => {
    const [matcher, known] = (await unmetMatcher(selector, lookup)) ?? [];
    if (!matcher || known?.length) return undefined;
    const [one] = await lookup.query(`topk(1, ${familyOf(selector)})`);
    const labels = Object.keys(one?.labels ?? {}).filter((name) => name !== '__name__');
    const cause = `No series of ${metricName(selector.metric)} has had the label ${metricName(matcher.name)} in ${HISTORY}.`;
    return brokenIf(
      !FAILURE_LABEL.test(matcher.name),
      `${cause} Match on one that it has: ${labels.map(metricName).join(', ') || 'none'}.`,
    );
  }),
};

export const noSuchValue: PartCheck = {
  code: 'no_such_value',
  find: whenIt(['awaited'], async (selector, lookup) => {
    const [matcher, known = []] = (await unmetMatcher(selector, lookup)) ?? [];
    if (!matcher || known.length === 0) return undefined;
    const near = nearest(matcher.value, known);
    const isClass = /^\dxx$/i.test(matcher.value) && known.every((value) => /^\d+$/.test(value));
    const isPattern = isClass || (!matcher.isRegex && /\.[.*+]|\|/.test(matcher.value));
    // A histogram has all its buckets from the start.
    const isBucket = matcher.name === 'le';
    if (!isBucket && isCounted(selector, lookup) && !isPattern && !(near?.isSlip && !matcher.isRegex)) return undefined;
    const cause = `No series of ${metricName(selector.metric)} has fitted ${matcherName(matcher)} in ${HISTORY}.`;
    if (isBucket)
      return brokenIf(
        true,
        `${cause} Use a bound that it has: ${known
          .map(Number)
          .filter(Number.isFinite)
          .sort((a, b) => a - b)
          .join(', ')}, as the server writes it.`,
      );
    const fix = isPattern
      ? 'A pattern needs =~, and a dot for any character.'
      : 'Unless that value comes only with trouble, correct it.';
    return doubtful(`${cause}${didYouMean(near?.name, matcher.name)} ${fix}`);
  }),
};
