// This module finds a target's Prometheus and Alertmanager in its definition. Smith asks only servers that the registry
// names, never one that another server points to.

import { sha256 } from '../platform/digest.js';
import type { EndpointSettings } from '../platform/http/endpoint.js';
import type { ProbeSpec, Target } from '../shared/target.js';
import type { Labels } from './engines/engine.js';

export type AlertmanagerSpec = EndpointSettings & { match?: Labels; receiver?: string };

export const prometheusIn = (probe: ProbeSpec | undefined): EndpointSettings | undefined =>
  typeof probe === 'object' && probe.type === 'prometheus' ? (probe as EndpointSettings) : undefined;

/** Grafana serves its own alerts under this path, and their rules are not in the probe's Prometheus. */
const GRAFANA = '/api/alertmanager/grafana';

export const addressOf = ({ url, url_env }: EndpointSettings): string | undefined =>
  url_env ? process.env[url_env]?.trim() : url;

export function alertmanagerOf({ alert_source, rule_source }: Target): AlertmanagerSpec | undefined {
  const specs = alert_source.filter(({ type }) => type === 'alertmanager') as AlertmanagerSpec[];
  return specs.find((spec) => rule_source !== undefined || !addressOf(spec)?.includes(GRAFANA));
}

/** The Alertmanager to which a drill posts, and its labels. */
export const drilledIn = ({ drill }: Target): (EndpointSettings & { labels: Labels }) | undefined =>
  drill?.type === 'alert' ? (drill as unknown as EndpointSettings & { labels: Labels }) : undefined;

/** One spelling for each address. */
export const normalised = (url: string): string => (URL.canParse(url) ? new URL(url).href.replace(/\/+$/, '') : url);

/**
 * What a record calls a server. An address in a variable may be a secret, so the variable's name stands for it. On a
 * shared server, the credentials choose the tenant, so the names of their variables count too.
 */
export const serverKey = ({ url = '', url_env, token_env, headers_env }: EndpointSettings): string =>
  sha256(JSON.stringify([url_env ?? normalised(url), token_env, headers_env])).slice(0, 16);

/** One address is another server in each zone. */
export const keyIn = (zone: string | undefined, key: string): string => (zone ? `${zone}/${key}` : key);
