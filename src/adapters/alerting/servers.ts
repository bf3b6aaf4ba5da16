// This module finds a target's Prometheus and Alertmanager in its definition. Smith asks only servers that the registry
// names, never one that another server points to.

import type { ProbeSpec, Target } from '../../domain/target.js';
import { sha256 } from '../files/digest.js';
import type { EndpointSettings } from '../http/settings.js';
import type { Labels } from './rules.js';

export type AlertmanagerSpec = EndpointSettings & { match?: Labels; receiver?: string };

export const prometheusIn = (probe: ProbeSpec): EndpointSettings | undefined =>
  typeof probe !== 'string' && probe.type === 'prometheus' ? (probe as EndpointSettings) : undefined;

/** Grafana serves its own alerts under this path, and their rules are not in Prometheus. */
const GRAFANA = '/api/alertmanager/grafana';

export const addressOf = ({ url, url_env }: EndpointSettings): string | undefined =>
  url_env ? process.env[url_env]?.trim() : url;

export function alertmanagerOf({ alert_source }: Target): AlertmanagerSpec | undefined {
  const specs = alert_source.filter(({ type }) => type === 'alertmanager') as AlertmanagerSpec[];
  return specs.find((spec) => !addressOf(spec)?.includes(GRAFANA));
}

/** One spelling for each address. */
export const normalised = (url: string): string => (URL.canParse(url) ? new URL(url).href.replace(/\/+$/, '') : url);

/**
 * What a record calls a server. An address in a variable may be a secret, so the variable's name stands for it. On a
 * shared server, the credentials choose the tenant, so the names of their variables count too.
 */
export const serverKey = ({ url = '', url_env, token_env, headers_env }: EndpointSettings): string =>
  sha256(JSON.stringify([url_env ?? normalised(url), token_env, headers_env])).slice(0, 16);
