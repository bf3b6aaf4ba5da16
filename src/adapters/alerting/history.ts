// This module asks Prometheus what its rules did while a fault was live. Prometheus writes the state of every alert to
// the series ALERTS at each evaluation, so the times are exact, and nothing has to be polled under the fault.

import * as z from 'zod';
import { groupBy } from '../../domain/group.js';
import type { Api } from '../http/api.js';
import type { Labels } from './rules.js';

/** The life of one alert within a window, in epoch ms on Smith's clock. */
export interface Episode {
  labels: Labels;
  pendingAt: number;
  firingAt: number | null;
  /** The last evaluation at which it was active. */
  lastAt: number;
}

export interface Series {
  labels: Labels;
  times: number[];
}

/** Every time, given or returned, is on Smith's clock. */
export interface History {
  /** The labels of the series that an expression gave at that moment. */
  at(expression: string, atMs: number): Promise<Labels[]>;
  /** The alerts that became active between these times. Those that went on to fire have `alertstate: firing`. */
  begun(fromMs: number, toMs: number): Promise<Labels[]>;
  /** The alerts that fired at some moment between these times. */
  fired(fromMs: number, toMs: number): Promise<Labels[]>;
  /** The alerts with this name, from then until now. */
  episodes(name: string, fromMs: number): Promise<Episode[]>;
  /** How long the scrape that gave this series at that moment took; 0 if its labels name no scrape. */
  scrapeMs(labels: Labels, atMs: number): Promise<number>;
  /** When an expression gave each series; null if Prometheus cannot evaluate it. */
  matches(expression: string, fromMs: number, toMs: number): Promise<Series[] | null>;
}

/** A search for the first match evaluates the expression this often, and no closer together than this. */
const STEPS = 200;
const FINEST_STEP_MS = 50;

const point = z.tuple([z.number(), z.string()]);
const seriesShape = z.object({ metric: z.record(z.string(), z.string()), values: z.array(point).default([]) });
const seriesReply = z.object({ data: z.object({ result: z.array(seriesShape) }) });
const timeReply = z.object({ data: z.object({ result: point }) });
const valuesReply = z.object({ data: z.object({ result: z.array(z.object({ value: point })) }) });
const failedReply = z.object({ errorType: z.literal('execution') });

export const without = (labels: Labels, ...names: string[]): Labels =>
  Object.fromEntries(Object.entries(labels).filter(([name]) => !names.includes(name)));

export const identityOf = (labels: Labels): string =>
  JSON.stringify(Object.entries(without(labels, 'alertstate')).sort(([a], [b]) => (a < b ? -1 : 1)));

/** The server's clock less Smith's: the least that its answer proves. */
async function clockOffsetMs(api: Api): Promise<number> {
  const sentAt = Date.now();
  const { data } = await api.json('/api/v1/query', timeReply, { query: [['query', 'time()']] });
  const serverAt = Math.round(data.result[0] * 1000);
  return serverAt - Math.min(Math.max(serverAt, sentAt), Date.now());
}

function episodeFrom(series: Series[]): Episode {
  const times = series.flatMap((one) => one.times).sort((a, b) => a - b);
  return {
    labels: without(series[0]?.labels ?? {}, 'alertstate'),
    pendingAt: times[0] ?? 0,
    firingAt: series.find(({ labels }) => labels.alertstate === 'firing')?.times[0] ?? null,
    lastAt: times.at(-1) ?? 0,
  };
}

export async function openHistory(api: Api): Promise<History> {
  const offsetMs = await clockOffsetMs(api);
  const stamp = (atMs: number): string => ((atMs + offsetMs) / 1000).toFixed(3);
  const span = (fromMs: number, toMs: number): string => `${Math.max(1, Math.round(toMs - fromMs))}ms`;
  const seriesIn = ({ data }: z.output<typeof seriesReply>): Series[] =>
    data.result.map(({ metric, values }) => ({
      labels: without(metric, '__name__'),
      times: values.map(([at]) => Math.round(at * 1000) - offsetMs),
    }));
  const ask = async (query: string, atMs: number): Promise<Series[]> =>
    seriesIn(await api.json('/api/v1/query', seriesReply, { query: Object.entries({ query, time: stamp(atMs) }) }));
  const at: History['at'] = async (query, atMs) => (await ask(query, atMs)).map(({ labels }) => labels);

  return {
    at,
    begun(fromMs, toMs) {
      const window = span(fromMs, toMs);
      return at(`max_over_time(ALERTS[${window}]) unless ignoring (alertstate) ALERTS offset ${window}`, toMs);
    },
    fired: (fromMs, toMs) => at(`max_over_time(ALERTS{alertstate="firing"}[${span(fromMs, toMs)}])`, toMs),
    async episodes(name, fromMs) {
      const nowMs = Date.now();
      const series = await ask(`ALERTS{alertname=${JSON.stringify(name)}}[${span(fromMs, nowMs)}]`, nowMs);
      return [...groupBy(series, ({ labels }) => identityOf(labels)).values()].map(episodeFrom);
    },
    async scrapeMs({ job, instance }, atMs) {
      if (!job || !instance) return 0;
      const query = `max(scrape_duration_seconds{job=${JSON.stringify(job)}, instance=${JSON.stringify(instance)}})`;
      const { data } = await api.json('/api/v1/query', valuesReply, {
        query: Object.entries({ query, time: stamp(atMs) }),
      });
      return Math.round(Number(data.result[0]?.value[1]) * 1000) || 0;
    },
    async matches(expression, fromMs, toMs) {
      const stepMs = Math.max(FINEST_STEP_MS, Math.ceil((toMs - fromMs) / STEPS));
      // The steps are counted back from the end, so that the last one is the moment that the caller knows of.
      const startMs = toMs - Math.floor(Math.max(0, toMs - fromMs) / stepMs) * stepMs;
      const query = Object.entries({ query: expression, start: stamp(startMs), end: stamp(toMs), step: `${stepMs}ms` });
      const reply = await api.json('/api/v1/query_range', seriesReply.or(failedReply), { query, accept: [422] });
      return 'data' in reply ? seriesIn(reply) : null;
    },
  };
}
