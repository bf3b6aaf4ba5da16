// This module reads all that a scan needs of one Alertmanager, and the counters that it and Prometheus keep.

import { parse } from 'yaml';
import * as z from 'zod';
import { type Api, HttpRefusal, LONG_LIST_BYTES, openApi } from '../../platform/http/api.js';
import type { EndpointSettings } from '../../platform/http/endpoint.js';
import type { Series } from '../../rules/engines/engine.js';
import { type Configuration, configurationFrom } from './configuration.js';
import { type Condition, conditionOf } from './labels.js';
import type { Labels } from './route-matchers.js';
import { ifReadable } from './routes.js';

export type Metrics = (name: string) => Series[];

const LABEL = /(\w+)="((?:[^"\\]|\\.)*)"/g;

/** Undefined where a proxy or a hosted service keeps them from a reader. */
export async function readMetrics(api: Api): Promise<Metrics | undefined> {
  try {
    const lines = (await api.fetch('/metrics', { headers: { accept: 'text/plain' } })).body.toString().split('\n');
    return (name) =>
      lines
        .filter((line) => line.startsWith(`${name}{`) || line.startsWith(`${name} `))
        .map((line) => ({
          labels: Object.fromEntries(
            [...line.matchAll(LABEL)].map(([, label = '', value = '']) => [label, value.replace(/\\(.)/g, '$1')]),
          ),
          value: Number(line.slice(line.lastIndexOf(' '))),
        }));
  } catch (error) {
    if (error instanceof HttpRefusal && error.status < 500 && error.status !== 429) return undefined;
    throw error;
  }
}

const statusShape = z.object({
  uptime: z.string().default(''),
  cluster: z.object({ peers: z.array(z.unknown()).nullish() }).nullish(),
  config: z.object({ original: z.string().nullish() }).nullish(),
});
const silenceShape = z.object({
  id: z.string(),
  endsAt: z.iso.datetime({ offset: true }),
  status: z.object({ state: z.string() }),
  matchers: z.array(
    z.object({ name: z.string(), value: z.string(), isRegex: z.boolean(), isEqual: z.boolean().default(true) }),
  ),
});
const alertShape = z.object({
  labels: z.record(z.string(), z.string()),
  receivers: z.array(z.object({ name: z.string() })).nullish(),
  status: z.object({ state: z.string() }),
});

export interface Silence {
  id: string;
  endsAt: string;
  condition: Condition;
}

export interface Alertmanager {
  /** The configuration's text, which tells one server's from another's. */
  printed: string;
  /** Undefined where the server does not show it. */
  configuration: Configuration | undefined;
  silences: Silence[];
  firing: Labels[];
  /** The receivers for which it holds an alert that nothing suppresses. */
  awaited: Set<string>;
  metrics: Metrics | undefined;
  /** NaN if it does not say. */
  upSinceMs: number;
  /** Whether others of its cluster may have sent what it did not. */
  hasPeers: boolean;
}

/** A drill reads it each second, and a long one is slow to parse. */
let last: { printed: string; configuration: Configuration | undefined } | undefined;

function configurationIn(printed: string): Configuration | undefined {
  if (last?.printed !== printed)
    last = { printed, configuration: ifReadable(() => configurationFrom(parse(printed, { logLevel: 'error' }))) };
  return last.configuration;
}

export const readConfiguration = async (api: Api): Promise<Configuration | undefined> =>
  configurationIn((await api.json('/api/v2/status', statusShape)).config?.original ?? '');

/** Throws `Unreadable`. */
export async function readAlertmanager(spec: EndpointSettings, home: string): Promise<Alertmanager> {
  const api = await openApi(spec, home);
  const { config, uptime, cluster } = await api.json('/api/v2/status', statusShape);
  const printed = config?.original ?? '';
  const [silences, alerts, metrics] = await Promise.all([
    api.json('/api/v2/silences', z.array(silenceShape), { maxBytes: LONG_LIST_BYTES }),
    api.json('/api/v2/alerts', z.array(alertShape), { maxBytes: LONG_LIST_BYTES }),
    readMetrics(api),
  ]);
  const active = alerts.filter(({ status }) => status.state === 'active');
  return {
    printed,
    configuration: configurationIn(printed),
    silences: silences
      .filter(({ status }) => status.state === 'active')
      .sort((a, b) => Date.parse(b.endsAt) - Date.parse(a.endsAt))
      .map(({ id, endsAt, matchers }) => ({ id, endsAt, condition: conditionOf(matchers) })),
    firing: alerts.map(({ labels }) => labels),
    awaited: new Set(active.flatMap(({ receivers }) => receivers ?? []).map(({ name }) => name)),
    metrics,
    upSinceMs: Date.parse(uptime),
    hasPeers: (cluster?.peers?.length ?? 0) > 1,
  };
}
