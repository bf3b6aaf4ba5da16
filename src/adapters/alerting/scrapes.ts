// This module finds how often Prometheus scrapes the series behind an expression, which is the first wait of an alert,
// and which labels the server adds to every alert that it sends.

import { parse } from 'yaml';
import * as z from 'zod';
import { duration } from '../config/fields.js';
import type { Api } from '../http/api.js';
import { selectorsIn } from '../sources/promql.js';
import type { Labels } from './rules.js';

export interface ScrapeTimes {
  scrape_s: number | null;
  scrape_timeout_s: number | null;
}

const interval = duration({ max: Infinity });
const job = z.object({ job: z.string().optional() });
const jobsReply = z.object({ data: z.object({ result: z.array(z.object({ metric: job })) }) });
const targetShape = z.object({ labels: job, scrapeInterval: interval, scrapeTimeout: interval });
const targetsReply = z.object({ data: z.object({ activeTargets: z.array(targetShape) }) });
const configReply = z.object({ data: z.object({ yaml: z.string() }) });
const globalShape = z.object({
  scrape_interval: interval,
  scrape_timeout: interval,
  external_labels: z.record(z.string(), z.string()).optional(),
});

async function slowestOfItsJobs(api: Api, expression: string): Promise<ScrapeTimes | undefined> {
  const query = selectorsIn(expression)
    .map((selector) => `count by (job) (${selector})`)
    .join(' or ');
  if (!query) return undefined;
  const { data } = await api.json('/api/v1/query', jobsReply, { query: [['query', query]] });
  const jobs = new Set(data.result.map(({ metric }) => metric.job));
  const targets = await api.json('/api/v1/targets', targetsReply, { query: [['state', 'active']] });
  return targets.data.activeTargets
    .filter(({ labels }) => jobs.has(labels.job))
    .map(({ scrapeInterval, scrapeTimeout }) => ({ scrape_s: scrapeInterval, scrape_timeout_s: scrapeTimeout }))
    .sort((a, b) => b.scrape_s - a.scrape_s)[0];
}

/** Undefined where the server keeps its configuration to itself, as Thanos and many proxies do. */
function readGlobal(api: Api): Promise<z.output<typeof globalShape> | undefined> {
  return api
    .json('/api/v1/status/config', configReply)
    .then(({ data }) => z.object({ global: globalShape }).parse(parse(data.yaml, { logLevel: 'error' })).global)
    .catch(() => undefined);
}

/** Those of the slowest job whose series the expression reads, or else the server's global ones. Never rejects. */
export async function readScrapeTimes(api: Api, expression: string): Promise<ScrapeTimes> {
  const ofJobs = await slowestOfItsJobs(api, expression).catch(() => undefined);
  if (ofJobs) return ofJobs;
  const global = await readGlobal(api);
  return { scrape_s: global?.scrape_interval ?? null, scrape_timeout_s: global?.scrape_timeout ?? null };
}

export const readExternalLabels = async (api: Api): Promise<Labels> => (await readGlobal(api))?.external_labels ?? {};
