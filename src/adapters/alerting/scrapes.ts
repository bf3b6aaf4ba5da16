// This module finds how often Prometheus scrapes the series behind an expression, which is the first wait of an alert.

import { parse } from 'yaml';
import * as z from 'zod';
import { duration } from '../config/fields.js';
import type { Api } from '../http/api.js';
import { selectorsIn } from '../sources/promql.js';

const interval = duration({ max: Infinity });
const jobsReply = z.object({
  data: z.object({ result: z.array(z.object({ metric: z.object({ job: z.string().optional() }) })) }),
});
const targetShape = z.object({ labels: z.object({ job: z.string().optional() }), scrapeInterval: interval });
const targetsReply = z.object({ data: z.object({ activeTargets: z.array(targetShape) }) });
const configReply = z.object({ data: z.object({ yaml: z.string() }) });
const configShape = z.object({ global: z.object({ scrape_interval: interval }) });

async function slowestOfItsJobs(api: Api, expression: string): Promise<number | undefined> {
  const query = selectorsIn(expression)
    .map((selector) => `count by (job) (${selector})`)
    .join(' or ');
  if (!query) return undefined;
  const { data } = await api.json('/api/v1/query', jobsReply, { query: [['query', query]] });
  const jobs = new Set(data.result.map(({ metric }) => metric.job));
  const targets = await api.json('/api/v1/targets', targetsReply, { query: [['state', 'active']] });
  return targets.data.activeTargets
    .filter(({ labels }) => jobs.has(labels.job))
    .map(({ scrapeInterval }) => scrapeInterval)
    .sort((a, b) => b - a)[0];
}

async function globalInterval(api: Api): Promise<number> {
  const { data } = await api.json('/api/v1/status/config', configReply);
  return configShape.parse(parse(data.yaml)).global.scrape_interval;
}

/**
 * In seconds: the longest interval among the jobs whose series the expression reads, or else the server's global one.
 * Null if the server shows neither. Never rejects.
 */
export async function readScrapeInterval(api: Api, expression: string): Promise<number | null> {
  const ofJobs = await slowestOfItsJobs(api, expression).catch(() => undefined);
  return ofJobs ?? (await globalInterval(api).catch(() => null));
}
