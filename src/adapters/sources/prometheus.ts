import * as z from 'zod';
import { text } from '../config/fields.js';
import { openApi, type Api } from '../http/api.js';
import { checkEndpointWithUrl, endpointFields } from '../http/settings.js';
import { probeKind, type KnownSample } from './kind.js';
import { partialResult } from './paging.js';
import { selectorsIn } from './promql.js';
import { Unreadable } from './unreadable.js';

const schema = z
  .strictObject({ type: z.literal('prometheus'), ...endpointFields, query: text(), freshness_query: text().optional() })
  .superRefine(checkEndpointWithUrl)
  .refine((spec) => spec.freshness_query !== undefined || selectorsIn(spec.query).length > 0, {
    path: ['query'],
    error: "does not show when its samples were scraped. Add a freshness_query, such as timestamp(up{job='proxy'})",
  });

const point = z.tuple([z.number(), z.string()]);
const replyShape = z.object({
  status: z.literal('success'),
  warnings: z.array(z.string()).default([]),
  data: z.discriminatedUnion('resultType', [
    z.object({ resultType: z.literal('vector'), result: z.array(z.object({ value: point })) }),
    z.object({ resultType: z.literal('scalar'), result: point }),
    z.object({ resultType: z.literal(['matrix', 'string']) }),
  ]),
});

interface Result {
  values: number[];
  /** The query's own time, in epoch seconds. It says nothing of the samples' age. */
  askedAt: number | undefined;
}

async function ask(api: Api, query: string, time?: number): Promise<Result> {
  const parameters = Object.entries(time === undefined ? { query } : { query, time: String(time) });
  const { data, warnings } = await api.json('/api/v1/query', replyShape, { query: parameters });
  // Remarks on a query's style start with "PromQL". Any other warning is of a store that did not answer.
  if (warnings.some((warning) => !warning.startsWith('PromQL '))) throw partialResult();
  if (!('result' in data)) throw new Unreadable('needs a query that gives one number a series, with no [range]');
  const points = data.resultType === 'scalar' ? [data.result] : data.result.map((series) => series.value);
  return { values: points.map(([, value]) => Number(value)), askedAt: points[0]?.[0] };
}

function statusOf({ values }: Result): KnownSample['status'] {
  if (values.length === 0) throw new Unreadable('has no series for the query', 'missing');
  if (values.some(Number.isNaN)) throw new Unreadable('gave a value that is not a number', 'missing');
  if (values.some((value) => value < 0 || value > 1)) {
    throw new Unreadable('gave a value outside 0 to 1; end the query with a test such as "> bool 0"');
  }
  if (values.every((value) => value === 1)) return 'up';
  return values.every((value) => value === 0) ? 'down' : 'degraded';
}

async function scrapeTimes(
  api: Api,
  spec: z.output<typeof schema>,
  time: number | undefined,
): Promise<{ oldest: number; newest: number }> {
  const queries = spec.freshness_query
    ? [spec.freshness_query]
    : selectorsIn(spec.query).map((selector) => `timestamp(${selector})`);
  const results = await Promise.all(queries.map((query) => ask(api, query, time)));
  const times = results
    .flatMap((result) => result.values.map((seconds) => Math.round(seconds * 1000)))
    .sort((a, b) => a - b);
  if (times.length > 0 && times.every(Number.isFinite)) return { oldest: times[0] ?? 0, newest: times.at(-1) ?? 0 };
  throw new Unreadable('has no scrape time for the query; check or set freshness_query', 'missing');
}

export const prometheus = probeKind({
  schema,
  async read(spec, { home }) {
    const api = await openApi(spec, home);
    const first = await ask(api, spec.query);
    let status = statusOf(first);
    // A scrape is dated at its start and stored at its end. If one lands between these requests, its time must not
    // be put on the status before it, so the status is read on both sides of the time.
    for (let attempt = 0; attempt < 3; attempt++) {
      const { oldest, newest } = await scrapeTimes(api, spec, first.askedAt);
      const again = statusOf(await ask(api, spec.query, first.askedAt));
      // `up` and `down` speak for every series, whereas one new scrape is enough to make a set `degraded`.
      if (again === status) return { status, sampledAt: status === 'degraded' ? newest : oldest, latencyMs: null };
      status = again;
    }
    throw new Unreadable('gave different answers for the same moment');
  },
});
