// This module asks one instant query of Prometheus, or of a store that speaks its API, and takes only a whole answer.

import * as z from 'zod';
import { type Api, partialResult } from '../../platform/http/api.js';
import { Unreadable } from '../../platform/http/failure.js';

const number = z
  .string()
  .regex(/^(NaN|[+-]?Inf|[+-]?\d+(\.\d+)?(e[+-]?\d+)?)$/i)
  .transform((written) => Number(written.replace(/inf/i, 'Infinity')));
const point = z.tuple([z.number(), number]);
const metric = z.record(z.string(), z.string()).default({});

const replyShape = z.object({
  status: z.literal('success'),
  warnings: z.array(z.string()).default([]),
  /** VictoriaMetrics' word for a store that did not answer. */
  isPartial: z.boolean().default(false),
  data: z.discriminatedUnion('resultType', [
    z.object({ resultType: z.literal('vector'), result: z.array(z.object({ metric, value: point })) }),
    z.object({ resultType: z.literal('scalar'), result: point }),
    z.object({ resultType: z.literal('matrix'), result: z.array(z.object({ metric, values: z.array(point) })) }),
  ]),
});

type Data = z.output<typeof replyShape>['data'];

export interface InstantSeries {
  /** Its labels, as one text. */
  id: string;
  labels: Record<string, string>;
  value: number;
}

export interface Result {
  series: InstantSeries[];
  /** The query's own time, in epoch seconds. It says nothing of the samples' age. */
  askedAt: number | undefined;
}

async function fetchData(api: Api, query: string, time: number | undefined): Promise<Data> {
  // Without `nocache`, VictoriaMetrics answers as of 30 s ago. Prometheus ignores it.
  const parameters = Object.entries({ query, nocache: '1', ...(time !== undefined && { time: String(time) }) });
  const { data, warnings, isPartial } = await api.json('/api/v1/query', replyShape, { query: parameters });
  // Remarks on a query's style start with "PromQL". Any other warning is of a store that did not answer.
  if (isPartial || warnings.some((warning) => !warning.startsWith('PromQL '))) throw partialResult();
  return data;
}

const idOf = (labels: Record<string, string>): string => JSON.stringify(Object.entries(labels).sort());

export async function askQuery(api: Api, query: string, time?: number): Promise<Result> {
  const data = await fetchData(api, query, time);
  if (data.resultType === 'matrix')
    throw new Unreadable('needs a query that gives one number a series, with no [range]');
  const points = data.resultType === 'scalar' ? [{ metric: {}, value: data.result }] : data.result;
  return {
    series: points.map(({ metric, value }) => ({ id: idOf(metric), labels: metric, value: value[1] })),
    askedAt: points[0]?.value[0],
  };
}

/** When each series of a range selector last had a sample, in epoch seconds, by its `id`. */
export async function askLastTimes(api: Api, range: string, time: number | undefined): Promise<Map<string, number>> {
  const data = await fetchData(api, range, time);
  if (data.resultType !== 'matrix') throw partialResult();
  return new Map(data.result.map(({ metric, values }) => [idOf(metric), values.at(-1)?.[0] ?? NaN]));
}
