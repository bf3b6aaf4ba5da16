// This module reads rules and data in the form of Prometheus's API, which every engine imitates.

import * as z from 'zod';
import { sha256 } from '../../platform/digest.js';
import {
  type Api,
  HttpRefusal,
  ifShown,
  LONG_LIST_BYTES,
  openApi,
  partialResult,
  type Query,
} from '../../platform/http/api.js';
import type { EndpointSettings } from '../../platform/http/endpoint.js';
import { type Data, type Labels, RejectedQuery, type Rule, type RuleEngine } from './engine.js';

/** Longer than a probe's, since nothing is broken while Smith waits. */
const TIMEOUT_SECONDS = 30;

/** Each call of it starts a deadline of its own. */
export type Connect = () => Promise<Api>;

export const connectTo =
  (settings: EndpointSettings, home: string): Connect =>
  () =>
    openApi({ ...settings, timeout_seconds: settings.timeout_seconds ?? TIMEOUT_SECONDS }, home);

export function once<T>(read: () => Promise<T>): () => Promise<T> {
  let answer: Promise<T> | undefined;
  return () => (answer ??= read());
}

const labelsShape = z
  .record(z.string(), z.string())
  .nullish()
  .transform((labels): Labels => labels ?? {});
/** Go writes "never" as the year 1. */
const time = z
  .string()
  .nullish()
  .transform((text) => (Date.parse(text ?? '') > 0 ? Date.parse(text ?? '') : null));

const alertShape = z.object({ labels: labelsShape, annotations: labelsShape, state: z.string(), activeAt: time });
const ruleShape = z.object({
  type: z.enum(['alerting', 'recording']),
  name: z.string(),
  query: z.string().default(''),
  duration: z.number().default(0),
  keepFiringFor: z.number().default(0),
  labels: labelsShape,
  annotations: labelsShape,
  health: z.string().default(''),
  lastError: z.string().nullish(),
  isPaused: z.boolean().default(false),
  lastEvaluation: time,
  alerts: z.array(alertShape).nullish(),
});
const groupShape = z.object({
  name: z.string(),
  file: z.string().default(''),
  interval: z.number(),
  rules: z.array(ruleShape).nullish(),
});
const rulesReply = z.object({
  warnings: z.array(z.string()).nullish(),
  data: z.object({ groups: z.array(groupShape).nullish() }),
});

export type UnplacedRule = Omit<Rule, 'place' | 'hash'>;

/** Gives each rule its identity. The hash is the one that records hold, so what it covers must not change. */
export function placed(rules: UnplacedRule[]): Rule[] {
  const counts = new Map<string, number>();
  return rules.map((rule) => {
    const key = JSON.stringify([rule.kind, rule.group, rule.name]);
    const place = counts.get(key) ?? 0;
    counts.set(key, place + 1);
    const labels = Object.entries(rule.labels).sort(([a], [b]) => (a < b ? -1 : 1));
    const { name, expression, forSeconds, keepFiringSeconds, evaluationSeconds } = rule;
    const hash = sha256(JSON.stringify([name, expression, forSeconds, keepFiringSeconds, labels, evaluationSeconds]));
    return { ...rule, place, hash };
  });
}

function failedTemplatesIn(alerts: z.output<typeof alertShape>[]): string[] {
  const names = new Set<string>();
  for (const texts of alerts.flatMap(({ labels, annotations }) => [labels, annotations]))
    for (const name in texts) if (texts[name]?.startsWith('<error expanding template')) names.add(name);
  return [...names];
}

function ruleFrom(rule: z.output<typeof ruleShape>, group: z.output<typeof groupShape>): UnplacedRule {
  // Grafana also lists the instances that are well, and says "Alerting" or "Recovering" for one that fires.
  const alerts = (rule.alerts ?? []).filter(({ state }) => /^(pending|firing|alerting|recovering)/i.test(state));
  return {
    kind: rule.type,
    name: rule.name,
    group: group.name,
    folder: group.file,
    expression: rule.query,
    labels: rule.labels,
    annotations: rule.annotations,
    forSeconds: rule.duration,
    keepFiringSeconds: rule.keepFiringFor,
    evaluationSeconds: group.interval,
    // No engine lists a group's own offset.
    queryOffsetSeconds: null,
    error: rule.health.startsWith('err') ? (rule.lastError ?? '') : null,
    isPaused: rule.isPaused,
    sawNoData: rule.health === 'nodata',
    evaluatedAt: rule.lastEvaluation,
    alerts: alerts.map(({ labels, state, activeAt }) => ({ labels, isFiring: !/^pending/i.test(state), activeAt })),
    failedTemplates: failedTemplatesIn(alerts),
  };
}

export async function readRules(connect: Connect, path: string): Promise<Rule[]> {
  const { data, warnings } = await (await connect()).json(path, rulesReply, { maxBytes: LONG_LIST_BYTES });
  // Thanos warns when one of its rulers did not answer.
  if (warnings?.length) throw partialResult();
  return placed((data.groups ?? []).flatMap((group) => (group.rules ?? []).map((rule) => ruleFrom(rule, group))));
}

const point = z.tuple([z.number(), z.string().transform((written) => Number(written.replace('Inf', 'Infinity')))]);
const metric = z.record(z.string(), z.string()).default({});
/** A native histogram has no `value`. */
const instant = z.union([
  z.object({ result: z.array(z.object({ metric, value: point.optional() })) }),
  z.object({ result: point.transform((value) => [{ metric: {}, value }]) }),
]);
const ranges = z.object({ result: z.array(z.object({ metric, values: z.array(point).default([]) })) });
const names = z.array(z.string()).nullish();
const metadataReply = z.object({ data: z.record(z.string(), z.unknown()) });
const reply = z.object({
  status: z.enum(['success', 'error']),
  error: z.string().default(''),
  warnings: z.array(z.string()).default([]),
  isPartial: z.boolean().default(false),
  data: z.unknown().optional(),
});

async function ask<T>(connect: Connect, path: string, query: Query, shape: z.ZodType<T>): Promise<T> {
  const call = { query, accept: [400, 422], maxBytes: LONG_LIST_BYTES };
  const { status, error, warnings, isPartial, data } = await (await connect()).json(path, reply, call);
  if (status === 'error') throw new RejectedQuery(error);
  // Remarks on a query's style start with "PromQL". Any other warning is of a store that did not answer.
  if (isPartial || warnings.some((warning) => !warning.startsWith('PromQL '))) throw partialResult();
  const parsed = shape.safeParse(data);
  if (!parsed.success) throw new HttpRefusal(400);
  return parsed.data;
}

/** Without `nocache`, VictoriaMetrics answers as of 30 s ago. Prometheus ignores it. */
const parametersOf = (query: string, atMs?: number): Query =>
  Object.entries({ query, nocache: '1', ...(atMs !== undefined && { time: (atMs / 1000).toFixed(3) }) });

/** Undefined where there is no query API, as on a ruler of Thanos or Loki. */
export async function openData(connect: Connect, isStrict: boolean): Promise<Data | undefined> {
  const now = await ifShown(await connect(), '/api/v1/query', z.object({ data: instant }), {
    query: parametersOf('vector(time())'),
  });
  const serverSeconds = now?.data.result[0]?.value?.[0];
  if (serverSeconds === undefined) return undefined;
  const aheadSeconds = serverSeconds - Date.now() / 1000;
  return {
    isStrict,
    async query(expression, atMs) {
      const { result } = await ask(connect, '/api/v1/query', parametersOf(expression, atMs), instant);
      return result.map(({ metric, value }) => ({ labels: metric, value: value?.[1] ?? NaN }));
    },
    async samples(range, atMs) {
      const { result } = await ask(connect, '/api/v1/query', parametersOf(range, atMs), ranges);
      return result.map(({ metric, values }) => ({
        labels: metric,
        points: values.map(([at, value]) => [Math.round(at * 1000), value]),
      }));
    },
    async declaredMetrics() {
      const call = { query: Object.entries({ limit_per_metric: '1' }), maxBytes: LONG_LIST_BYTES };
      return Object.keys((await ifShown(await connect(), '/api/v1/metadata', metadataReply, call))?.data ?? {});
    },
    async labelValues(label, seconds, selector) {
      const start = Math.floor(Date.now() / 1000 + aheadSeconds - seconds);
      const span = { start: String(start), end: String(start + seconds + 60) };
      const query = Object.entries({ ...span, ...(selector !== undefined && { 'match[]': selector }) });
      return (await ask(connect, `/api/v1/label/${encodeURIComponent(label)}/values`, query, names)) ?? [];
    },
  };
}

/** From the series that the engine writes for a firing alert. Its value is 1, so the time of its sample is asked for. */
export async function lastFiredIn(data: Data | undefined, seconds: number): ReturnType<RuleEngine['lastFired']> {
  if (!data) return undefined;
  const firing = 'ALERTS{alertstate="firing"}';
  const span = Math.ceil(seconds);
  const step = Math.ceil(span / 200);
  // Each step looks back over its whole length, so no alert is missed, and a time is early by one step at most.
  const steps = `(count_over_time(${firing}[${step}s]) * 0 + time() - ${step})[${span}s:${step}s]`;
  const lately = `count_over_time(${firing}[${step}s]) * 0 + time() - ${step}`;
  const series = await data.query(`timestamp(${firing}) or ${lately} or max_over_time(${steps})`);
  return series.map(({ labels: { alertstate, ...labels }, value }) => ({ labels, atMs: Math.round(value * 1000) }));
}
