// This module is the engine of Prometheus, and of those that serve its API in part: Thanos, Mimir and Loki.

import { parse } from 'yaml';
import * as z from 'zod';
import { ifShown, LONG_LIST_BYTES } from '../../platform/http/api.js';
import { checkEndpointWithUrl, endpointFields } from '../../platform/http/endpoint.js';
import { type Connect, connectTo, lastFiredIn, once, openData, readRules } from './engine-api.js';
import { type EngineKind, promDuration, type ScrapeJob, type Sending } from './engine.js';

const steps = z.array(z.unknown()).default([]);
const alertmanagerShape = z.object({
  alert_relabel_configs: steps,
  static_configs: z.array(z.object({ targets: z.array(z.string()).nullish() })).default([]),
});
const configShape = z.object({
  global: z.object({
    evaluation_interval: promDuration,
    rule_query_offset: promDuration.default(0),
    external_labels: z.record(z.string(), z.string()).default({}),
  }),
  alerting: z
    .object({ alert_relabel_configs: steps, alertmanagers: z.array(alertmanagerShape).default([]) })
    .prefault({}),
  scrape_configs: z
    .array(z.object({ job_name: z.string(), scrape_interval: promDuration, scrape_timeout: promDuration }))
    .catch([]),
});
type Config = z.output<typeof configShape>;
const configReply = z
  .object({ data: z.object({ yaml: z.string() }) })
  .transform(({ data }): unknown => parse(data.yaml, { logLevel: 'silent' }))
  .pipe(configShape);
const targetShape = z.object({
  labels: z.object({ job: z.string().default('') }),
  health: z.string().default(''),
  scrapeInterval: promDuration,
  scrapeTimeout: promDuration,
});
const targetsReply = z.object({ data: z.object({ activeTargets: z.array(targetShape) }) });
const alertmanagersReply = z.object({
  data: z.object({
    activeAlertmanagers: z.array(z.object({ url: z.string() })),
    droppedAlertmanagers: z.array(z.unknown()).default([]),
  }),
});

async function readJobs(connect: Connect, config: Config | undefined): Promise<ScrapeJob[] | undefined> {
  const call = { query: Object.entries({ state: 'active' }), maxBytes: LONG_LIST_BYTES };
  const reply = await ifShown(await connect(), '/api/v1/targets', targetsReply, call);
  if (!reply) return undefined;
  const { activeTargets } = reply.data;
  // For some seconds after a start, the server lists no target.
  if (activeTargets.length === 0)
    return (config?.scrape_configs ?? []).map((job) => ({
      name: job.job_name,
      intervalSeconds: job.scrape_interval,
      timeoutSeconds: job.scrape_timeout,
      isWaiting: true,
    }));
  const tried = new Set(activeTargets.flatMap(({ health, labels }) => (health === 'unknown' ? [] : labels.job)));
  const jobs = activeTargets.map(({ labels, scrapeInterval, scrapeTimeout }): ScrapeJob => ({
    name: labels.job,
    intervalSeconds: scrapeInterval,
    timeoutSeconds: scrapeTimeout,
    ...(!tried.has(labels.job) && { isWaiting: true }),
  }));
  return [...new Map(jobs.map((job) => [JSON.stringify(job), job])).values()];
}

function sendingOf(
  config: Config | undefined,
  found: z.output<typeof alertmanagersReply>['data'] | undefined,
): Sending {
  const named = config?.alerting.alertmanagers ?? [];
  const isListed = named.some(({ static_configs }) => static_configs.some(({ targets }) => targets?.length));
  // For some seconds after a start or a reload, the server has yet to take in those that its configuration lists.
  const isEarly = isListed && found?.activeAlertmanagers.length === 0 && found.droppedAlertmanagers.length === 0;
  const [own = [], ...others] = named.map(({ alert_relabel_configs }) => alert_relabel_configs);
  const isAlike = others.every((other) => JSON.stringify(other) === JSON.stringify(own));
  return {
    alertmanagers: isEarly
      ? undefined
      : found?.activeAlertmanagers.map(({ url }) => url.replace(/\/api\/v\d\/alerts$/, '')),
    externalLabels: config?.global.external_labels,
    relabelling: config && isAlike ? [...config.alerting.alert_relabel_configs, ...own] : undefined,
  };
}

export const prometheus: EngineKind = {
  title: 'Prometheus',
  schema: z.strictObject({ type: z.literal('prometheus'), ...endpointFields }).superRefine(checkEndpointWithUrl),
  open(source, home) {
    const connect = connectTo(source, home);
    const config = once(async () => ifShown(await connect(), '/api/v1/status/config', configReply));
    const data = once(() => openData(connect, true));
    return {
      async rules() {
        const rules = await readRules(connect, '/api/v1/rules');
        const queryOffsetSeconds = (await config())?.global.rule_query_offset ?? null;
        return rules.map((rule) => ({ ...rule, queryOffsetSeconds }));
      },
      data,
      lastFired: async (seconds) => lastFiredIn(await data(), seconds),
      timing: once(async () => {
        const global = (await config())?.global;
        const jobs = await readJobs(connect, await config());
        return { jobs, evaluationSeconds: global?.evaluation_interval, queryOffsetSeconds: global?.rule_query_offset };
      }),
      sending: once(async () => {
        const shown = await config();
        const reply = await ifShown(await connect(), '/api/v1/alertmanagers', alertmanagersReply);
        return sendingOf(shown, reply?.data);
      }),
      ownLabels: () => ({}),
    };
  },
};
