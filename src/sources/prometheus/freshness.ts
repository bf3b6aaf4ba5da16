// This module reads the basis of a Prometheus result: when its series were scraped, how many there are, and whether
// its comparisons had numbers to compare. A healthy result counts only on a basis as good as the baseline's.

import type { Api } from '../../platform/http/api.js';
import type { Reference } from '../../shared/readings.js';
import type { Input, Operand, Parts } from './promql.js';
import { askQuery, askLastTimes } from './query.js';

/** How far back Prometheus looks for a series' latest sample, unless it is set otherwise. */
const LOOKBACK = '5m';

export interface QueryBasis {
  /** Epoch ms, oldest first. */
  scrapeTimes: number[];
  inputs: (Input & { count: number })[];
  /** `numbers` leaves out NaN, and the zeros of a divisor. */
  operands: (Operand & { count: number; numbers: number })[];
}

const valuesOf = async (api: Api, query: string, time: number | undefined): Promise<number[]> =>
  (await askQuery(api, query, time)).series.map(({ value }) => value);

/** One time for each series, in epoch seconds. */
async function timesOf(api: Api, { selector, isOneMetric }: Input, time: number | undefined): Promise<number[]> {
  // VictoriaMetrics' `timestamp()` goes on listing a series that has ended.
  if (isOneMetric) return valuesOf(api, `timestamp(${selector}) and ${selector}`, time);
  const [{ series }, times] = await Promise.all([
    askQuery(api, selector, time),
    askLastTimes(api, `${selector}[${LOOKBACK}]`, time),
  ]);
  return series.map(({ id }) => times.get(id) ?? NaN);
}

export async function readBasis(
  api: Api,
  { inputs, operands }: Parts,
  freshnessQuery: string | undefined,
  time?: number,
): Promise<QueryBasis> {
  const [timed, valued, stated] = await Promise.all([
    Promise.all(inputs.map(async (input) => ({ input, times: await timesOf(api, input, time) }))),
    Promise.all(operands.map(async (operand) => ({ operand, values: await valuesOf(api, operand.expression, time) }))),
    freshnessQuery === undefined ? undefined : valuesOf(api, freshnessQuery, time),
  ]);
  const seconds = stated ?? timed.flatMap(({ times }) => times);
  return {
    scrapeTimes: seconds.every(Number.isFinite) ? seconds.map((at) => Math.round(at * 1000)).sort((a, b) => a - b) : [],
    inputs: timed.map(({ input, times }) => ({ ...input, count: times.length })),
    operands: valued.map(({ operand, values }) => ({
      ...operand,
      count: values.length,
      numbers: values.filter((value) => !Number.isNaN(value) && !(operand.isDivisor && value === 0)).length,
    })),
  };
}

export const inputCounts = ({ inputs }: QueryBasis): Record<string, number> =>
  Object.fromEntries(
    inputs.map(({ count, isTraffic }, index) => [`input_${index}`, isTraffic ? Math.min(count, 1) : count]),
  );

/** The counts that may not fall. `series` is that of the result, where each of its series stands for something. */
export function referenceOf(basis: QueryBasis, series: number): Record<string, number> {
  const steady = basis.operands.filter(({ isFiltered }) => !isFiltered);
  return {
    series,
    ...inputCounts(basis),
    ...Object.fromEntries(steady.map(({ count }, index) => [`operand_${index}`, count])),
  };
}

export const hasFewer = (now: Record<string, number>, baseline: Reference = {}): boolean =>
  Object.entries(now).some(([name, count]) => count < Number(baseline[name] ?? 0));

/** How many values of these operands are no numbers. A route that nobody uses has some at baseline too. */
export const idleIn = (operands: QueryBasis['operands']): number =>
  operands.reduce((sum, { count, numbers }) => sum + count - numbers, 0);

/** Why a test that found nothing wrong could not have found anything; undefined if it could. */
export function blindness({ inputs, operands }: QueryBasis, baseline: Reference | undefined): string | undefined {
  const isIdle = operands.some(({ count, numbers }) => count > 0 && numbers === 0);
  if (isIdle || idleIn(operands) > Number(baseline?.idle ?? Infinity)) return IDLE;
  const hasSeries = (selector: string): boolean =>
    inputs.some((input) => input.selector === selector && input.count > 0);
  // A counter of errors may not exist until the first one, so a ratio with no numerator is sound.
  const isVoid = ({ count, isFiltered, mayBeEmpty, isDivisor, selectors }: QueryBasis['operands'][number]): boolean =>
    count === 0 && !isFiltered && !mayBeEmpty && (isDivisor || selectors.every(hasSeries));
  return operands.some(isVoid)
    ? 'has nothing on one side of a comparison or division; check that its labels match, and that each [window] holds two scrapes'
    : undefined;
}

export const IDLE = 'compares a value that is not a number, as a ratio or quantile is when there is no traffic';
