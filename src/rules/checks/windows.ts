// This module holds the checks of what a rule can see between two scrapes.

import { seconds } from '../../shared/text.js';
import { isFilter, type Part, type Selector, selectorsIn, selectorText } from '../scan/expression.js';
import type { SeriesLookup } from '../scan/series-lookup.js';
import { brokenIf, doubtful, metricName, type PartCheck, type RuleCheck } from './rule-check.js';

/** These give nothing for one sample. */
const NEED_TWO = ['rate', 'irate', 'increase', 'delta', 'idelta', 'deriv', 'predict_linear'];
/** These give 0 for one sample. */
const COUNT_STEPS = ['changes', 'resets'];
/** How long Prometheus shows a sample, unless it is told otherwise. */
const LOOKBACK_SECONDS = 300;
/** How far back Smith looks for a counter's first sample. */
const BIRTHS = '6h';

/** The seconds between the samples of a selector's series, by the server's settings. */
async function intervalsOf(selector: Selector, lookup: SeriesLookup): Promise<number[]> {
  if (selector.recorders.length > 0) return selector.recorders.flatMap((rule) => rule.evaluationSeconds ?? []);
  return (await lookup.jobsOf(selector)).map(({ intervalSeconds }) => intervalSeconds);
}

/** The same by the samples of one series, for a server that lists no targets. */
async function measuredInterval({ metric, matchers }: Selector, lookup: SeriesLookup): Promise<number[]> {
  const [one] = await lookup.query(`topk(1, ${selectorText(metric, matchers)})`);
  if (!one) return [];
  const exact = Object.entries(one.labels).map(([name, value]) => ({ name, value, isEqual: true, isRegex: false }));
  const range = `${selectorText(undefined, exact)}[30m]`;
  const [series] = await lookup.once(range, (data) => data.samples(range));
  const times = series?.points.map(([atMs]) => atMs) ?? [];
  const gaps = times.slice(1).map((atMs, at) => (atMs - (times[at] ?? 0)) / 1000);
  return gaps.sort((a, b) => a - b).splice(Math.floor(gaps.length / 2), 1);
}

export const windowTooShort: PartCheck = {
  code: 'window_too_short',
  async find(part, lookup) {
    if (part.kind !== 'call') return undefined;
    const needsTwo = [...NEED_TWO, ...COUNT_STEPS].includes(part.name);
    const selector = part.args.find((arg) => arg.kind === 'selector');
    if (!selector?.rangeSeconds || !lookup.scope.data.isStrict) return undefined;
    const window = selector.rangeSeconds;
    const stated = await intervalsOf(selector, lookup);
    const intervals =
      stated.length > 0 || window >= LOOKBACK_SECONDS ? stated : await measuredInterval(selector, lookup);
    const [fastest, slowest] = [Math.min(...intervals), Math.max(...intervals)];
    if (window >= (needsTwo ? 2 : 1) * slowest) return undefined;
    const every = `${metricName(selector.metric)} has a sample every ${seconds(slowest)}`;
    const cause = `${part.name} needs ${needsTwo ? 'two samples' : 'a sample'} in its window of ${seconds(window)}, and ${every}`;
    const fix = `Widen the window to ${seconds(4 * slowest)}.`;
    // The server has the last word: it may fill in windows, or have the series from a quicker source.
    const isSure = window <= fastest && NEED_TWO.includes(part.name) && !(await lookup.has(part.text));
    return brokenIf(isSure, `${cause}, so it ${isSure ? 'never has enough' : 'does not always have enough'}. ${fix}`);
  },
};

export const samplesTooRare: PartCheck = {
  code: 'samples_too_rare',
  async find(part, lookup) {
    if (part.kind !== 'selector' || part.rangeSeconds !== undefined || !lookup.scope.data.isStrict) return undefined;
    const slowest = Math.max(...(await intervalsOf(part, lookup)));
    if (slowest <= LOOKBACK_SECONDS) return undefined;
    const cause = `${metricName(part.metric)} has a sample every ${seconds(slowest)}, and a query sees one for 5 minutes`;
    return doubtful(`${cause}, so the series comes and goes. Sample it more often, or read it with last_over_time.`);
  },
};

/** The counter of a test that one event is meant to pass, such as `increase(x[5m]) > 0`. */
function counterOfOneEvent(part: Part): Selector | undefined {
  if (!isFilter(part) || part.args[1].kind !== 'number') return undefined;
  const { value } = part.args[1];
  let counted: Part | undefined = part.args[0];
  while (counted?.kind === 'aggregate') counted = counted.args.at(-1);
  const [selector] = counted?.kind === 'call' && ['increase', 'rate'].includes(counted.name) ? counted.args : [];
  if (selector?.kind !== 'selector') return undefined;
  const isAnyEvent = ['>', '!='].includes(part.operator) && value === 0;
  return isAnyEvent || (selector.caller === 'increase' && part.operator === '>=' && value === 1) ? selector : undefined;
}

export const firstEventMissed: RuleCheck = {
  code: 'first_event_missed',
  async find({ rule, tree, lookup }) {
    if (!tree || !lookup?.scope.data.isStrict) return undefined;
    // The usual cure compares the counter with its own past.
    const cured = selectorsIn(tree).flatMap(({ metric, shift }) => (shift ? [metric] : []));
    for (const counter of lookup.partsBehind(tree).flatMap((part) => counterOfOneEvent(part) ?? [])) {
      if (cured.includes(counter.metric) || rule.forSeconds >= (counter.rangeSeconds ?? 0)) continue;
      const [name, series] = [metricName(counter.metric), selectorText(counter.metric, counter.matchers)];
      const effect = `${counter.caller} misses its first event. Have the program start it at 0, or add "or (x unless x offset 5m)".`;
      const presence = await lookup.presenceOf(counter);
      // A rate is about a flow of events, and loses little with the first.
      const weight = counter.caller === 'increase' ? 'doubtful' : 'note';
      if (presence === 'awaited')
        return { weight, message: `The series of ${name} is not there yet. If it starts at 1, ${effect}` };
      if (presence !== 'present') continue;
      const neverZero = `(min_over_time(${series}[${BIRTHS}]) > 0 unless ${series} offset ${BIRTHS})`;
      if (!(await lookup.has(neverZero))) continue;
      const scrapes = `max by (job, instance) (sum_over_time(up[${BIRTHS}]))`;
      const late = `(count_over_time(${series}[${BIRTHS}]) < on (job, instance) group_left () ${scrapes})`;
      if (await lookup.has(`${neverZero} == 1 or (${neverZero} and ${late} and ${series})`))
        return doubtful(`A series of ${name} began above 0, so ${effect}`);
    }
    return undefined;
  },
};
