// This module turns a request's settings into an address, headers and certificates. Secrets are read only here.

import { resolve } from 'node:path';
import { readSmallFile } from '../files/small-file.js';
import { Unreadable } from '../sources/unreadable.js';
import { isWebAddress, type EndpointSettings } from './settings.js';

/** Settings with their variables and files read. It holds secrets, so it is made for each read and never kept. */
export interface Endpoint {
  url: URL;
  headers: Record<string, string>;
  proxy: URL | undefined;
  tls: { ca?: Buffer; cert?: Buffer; key?: Buffer };
}

/** What a service does unless the settings say otherwise. */
export interface ServiceDefaults {
  url?: string;
  tokenEnv?: string;
  headersEnv?: Record<string, string>;
  /** The Authorization header for a token. */
  authorization?: (token: string) => string;
}

function variable(name: string): string {
  const value = process.env[name]?.trim();
  if (!value) throw new Unreadable(`needs the variable ${name}, which is not set`);
  if (/[^ -~]/.test(value)) throw new Unreadable(`needs the variable ${name} to hold one line of plain ASCII`);
  return value;
}

function addressFrom(key: string, inline: string | undefined, name: string | undefined): URL {
  const value = name ? variable(name) : (inline ?? '');
  if (isWebAddress(value)) return new URL(value);
  throw new Unreadable(`needs ${name ?? key} to hold an address that starts with http:// or https://`);
}

/** A name, or an IP address with no brackets. */
export const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, '');

export const basic = (userAndPassword: string): string => `Basic ${Buffer.from(userAndPassword).toString('base64')}`;

/** The Basic credentials in an address that came from a variable. */
export const credentialsIn = (url: URL): string | undefined =>
  url.username || url.password ? basic(decodeURIComponent(`${url.username}:${url.password}`)) : undefined;

function headersFor(settings: EndpointSettings, service: ServiceDefaults, url: URL): Record<string, string> {
  const names = [service.headersEnv, settings.headers_env].flatMap((map) => Object.entries(map ?? {}));
  const lastOfEach = new Map(names.map(([header, name]) => [header.toLowerCase(), name]));
  const headers = Object.fromEntries([...lastOfEach].map(([header, name]) => [header, variable(name)]));
  if (headers.authorization) return headers;

  const tokenEnv = settings.token_env ?? service.tokenEnv;
  const { authorization = (token: string): string => `Bearer ${token}` } = service;
  const token = tokenEnv && variable(tokenEnv);
  const hasScheme = /^(Bearer|Basic|ApiKey|Token|Splunk) /i.test(token ?? '');
  const value = token ? (hasScheme ? token : authorization(token)) : credentialsIn(url);
  return value ? { ...headers, authorization: value } : headers;
}

export async function resolveEndpoint(
  settings: EndpointSettings,
  home: string,
  service: ServiceDefaults = {},
): Promise<Endpoint> {
  const pem = async (key: 'ca_file' | 'cert_file' | 'key_file'): Promise<Buffer | undefined> => {
    const path = settings[key];
    if (!path) return undefined;
    const { bytes } = await readSmallFile(resolve(home, path), key);
    if (bytes.includes('-----BEGIN ')) return bytes;
    throw new Unreadable(`needs "${key}" to name a PEM file`);
  };
  const url = addressFrom('its address', settings.url ?? service.url, settings.url_env);
  const cert = await pem('cert_file');
  return {
    url,
    headers: headersFor(settings, service, url),
    proxy: settings.proxy || settings.proxy_env ? addressFrom('proxy', settings.proxy, settings.proxy_env) : undefined,
    // One PEM file may hold both the certificate and its key.
    tls: { ca: await pem('ca_file'), cert, key: (await pem('key_file')) ?? cert },
  };
}
