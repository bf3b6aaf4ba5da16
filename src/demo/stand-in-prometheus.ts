// This module is the demo's stand-in for Prometheus. It scrapes the nodes, evaluates three rules, each with a flaw on
// purpose, and sends their alerts. It knows nothing of the faults.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Labels, Series } from '../rules/engines/engine.js';
import { iso } from '../shared/text.js';
import { serveJson } from './json-server.js';
import { type NodeName, NODES, type Plan, statusFrom, urlOf } from './service-control.js';
import { isRange, kept, keyOf, parse, Samples } from './small-promql.js';
import type { PostedAlert } from './stand-in-alertmanager.js';

const INTERVAL_MS = 500;
const INTERVAL = `${INTERVAL_MS}ms`;
const FOR_MS = 1000;
/** An alert that is not sent again ends by itself. */
const ALERT_LASTS_MS = 60_000;

const RULES = [
  // It misses a node that is alive and serves nobody. Only a fault shows that.
  { name: 'NodeDown', query: 'up == 0', labels: { severity: 'page' } },
  // The metric is misspelt.
  { name: 'NodeSlow', query: 'node_respose_seconds > 5', labels: { severity: 'page' } },
  // No route takes this severity.
  { name: 'NodeOverloaded', query: 'node_response_seconds > 10', labels: { severity: 'urgent' } },
];

interface Alert {
  labels: Labels;
  activeAt: number;
  state: 'pending' | 'firing';
}

async function scrape(plan: Plan, node: NodeName): Promise<Series[]> {
  const startedAt = Date.now();
  const status = await statusFrom(urlOf(plan, node));
  const values = {
    up: Number(status !== undefined),
    ...(status && { node_serving: Number(status === 200), node_response_seconds: (Date.now() - startedAt) / 1000 }),
  };
  return Object.entries(values).map(([name, value]) => ({ labels: { __name__: name, job: 'node', node }, value }));
}

const seriesOf = ({ labels, state, activeAt }: Alert): Series[] => [
  { labels: { __name__: 'ALERTS', ...labels, alertstate: state }, value: 1 },
  { labels: { __name__: 'ALERTS_FOR_STATE', ...labels }, value: Math.floor(activeAt / 1000) },
];

const isLike =
  (labels: Labels) =>
  (alert: Alert): boolean =>
    keyOf(alert.labels) === keyOf(labels);

const toSend = (alerts: Alert[], endsAt: number): PostedAlert[] =>
  alerts
    .filter(({ state }) => state === 'firing')
    .map(({ labels, activeAt }) => ({
      labels,
      annotations: {},
      startsAt: iso(activeAt + FOR_MS),
      endsAt: iso(endsAt),
    }));

class Prometheus {
  private readonly samples = new Samples();
  private alerts: Alert[] = [];
  private evaluatedAt = 0;

  constructor(private readonly plan: Plan) {}

  async scrapeAndEvaluate(): Promise<void> {
    const scraped = (await Promise.all(NODES.map((node) => scrape(this.plan, node)))).flat();
    const [now, before, fresh] = [Date.now(), this.alerts, new Samples()];
    fresh.record(now, scraped);
    this.alerts = RULES.flatMap((rule) =>
      fresh.instant(parse(rule.query), now).map((series): Alert => {
        const labels = { ...kept(series.labels), ...rule.labels, alertname: rule.name };
        const activeAt = before.find(isLike(labels))?.activeAt ?? now;
        return { labels, activeAt, state: now - activeAt >= FOR_MS ? 'firing' : 'pending' };
      }),
    );
    this.samples.record(now, [...scraped, ...this.alerts.flatMap(seriesOf)]);
    this.evaluatedAt = now;
    const ended = before.filter((alert) => !this.alerts.some(isLike(alert.labels)));
    const sent = [...toSend(ended, now), ...toSend(this.alerts, now + ALERT_LASTS_MS)];
    if (sent.length > 0) await statusFrom(this.alertsUrl, 'POST', JSON.stringify(sent));
  }

  private get alertsUrl(): string {
    return `${urlOf(this.plan, 'alertmanager')}api/v2/alerts`;
  }

  private query(parameters: URLSearchParams): object {
    const part = parse(parameters.get('query') ?? '');
    const atMs = Math.round(Number(parameters.get('time')) * 1000) || Date.now();
    const point = ([at, value]: [number, number]): unknown => [at / 1000, String(value)];
    if (isRange(part)) {
      const tracks = this.samples.range(part, atMs);
      return {
        resultType: 'matrix',
        result: tracks.map(({ labels, points }) => ({ metric: labels, values: points.map(point) })),
      };
    }
    return {
      resultType: 'vector',
      result: this.samples
        .instant(part, atMs)
        .map(({ labels, value }) => ({ metric: labels, value: point([atMs, value]) })),
    };
  }

  private labelValues(label: string, selector: string | null): string[] {
    const tracks = this.samples.range(parse(`${selector ?? '{__name__=~".+"}'}[7d]`), Date.now());
    return [...new Set(tracks.flatMap(({ labels }) => labels[label] ?? []))];
  }

  private rules(): object {
    const rules = RULES.map((rule) => ({
      ...rule,
      type: 'alerting',
      duration: FOR_MS / 1000,
      health: 'ok',
      lastEvaluation: iso(this.evaluatedAt),
      alerts: this.alerts
        .filter(({ labels }) => labels.alertname === rule.name)
        .map((alert) => ({ ...alert, activeAt: iso(alert.activeAt) })),
    }));
    return { groups: [{ name: 'nodes', interval: INTERVAL_MS / 1000, rules }] };
  }

  answer({ pathname, searchParams }: URL): object | undefined {
    const [, label] = /^\/api\/v1\/label\/(\w+)\/values$/.exec(pathname) ?? [];
    if (label) return this.labelValues(label, searchParams.get('match[]'));
    if (pathname === '/api/v1/query') return this.query(searchParams);
    const target = { health: 'up', scrapeInterval: INTERVAL, scrapeTimeout: '2s' };
    return {
      '/api/v1/rules': this.rules(),
      '/api/v1/targets': { activeTargets: NODES.map((node) => ({ ...target, labels: { job: 'node', node } })) },
      '/api/v1/alertmanagers': { activeAlertmanagers: [{ url: this.alertsUrl }] },
      '/api/v1/status/config': { yaml: JSON.stringify({ global: { evaluation_interval: INTERVAL } }) },
    }[pathname];
  }
}

/** Listens once it has its first samples, and goes on until the process ends. */
export async function servePrometheus(plan: Plan): Promise<never> {
  const prometheus = new Prometheus(plan);
  await prometheus.scrapeAndEvaluate();
  serveJson(plan.ports.prometheus, (url) => {
    const data = prometheus.answer(url);
    return data && { status: 'success', data };
  });
  for (;;) {
    await sleep(INTERVAL_MS);
    await prometheus.scrapeAndEvaluate();
  }
}
