// This module holds the registry's keys for reaching a server, and turns them into an address, headers and
// certificates. The registry only names a credential's variable, and its value is read only here.

import { constants } from 'node:fs';
import { open } from 'node:fs/promises';
import { resolve } from 'node:path';
import * as z from 'zod';
import { errorCode } from '../../shared/errors.js';
import { MAX_BYTES } from '../decode.js';
import { duration, envName, text } from '../yaml/fields.js';
import { Unreadable } from './failure.js';

const SECRET_PARAMETER = /^(.*[-_])?(token|secret|password|passwd|(api|app|application|access)[-_]?key)$/i;

export const isWebAddress = (value: string): boolean => /^https?:\/\/\S+$/i.test(value) && URL.canParse(value);

function holdsCredentials(value: string): boolean {
  if (!URL.canParse(value)) return false;
  const { username, password, searchParams } = new URL(value);
  return Boolean(username || password) || [...searchParams.keys()].some((name) => SECRET_PARAMETER.test(name));
}

const address = (instead: string): z.ZodType<string> =>
  text()
    .refine(isWebAddress, 'must be an address that starts with http:// or https://')
    .refine(
      (value) => !holdsCredentials(value),
      `must hold no credentials. Put them in an environment variable, and name it in ${instead}`,
    );

export const timeoutField = duration().optional().describe('For a whole read. Default: 10, or 2 for a direct check.');

export const certificateFields = {
  ca_file: text().optional().describe('PEM certificates to trust in place of the public ones.'),
  cert_file: text().optional().describe('A client certificate, in PEM.'),
  key_file: text().optional().describe('Its key, if that is a separate file.'),
};

/** How to get there: what every request takes, to Slack and Linear too. */
export const routeFields = {
  proxy: address('proxy_env').optional().describe('An HTTP or HTTPS proxy.'),
  proxy_env: envName().optional().describe('A variable that holds the proxy. HTTPS_PROXY is used only if named here.'),
  ...certificateFields,
};

export const endpointFields = {
  url: address('token_env, headers_env or url_env').optional().describe('The address, with no credentials.'),
  url_env: envName().optional().describe('A variable that holds the address, which may have user:password@.'),
  token_env: envName().optional().describe('A variable that holds the token, by default sent as Bearer.'),
  headers_env: z
    .record(z.string().regex(/^[\w-]+$/, 'must be the name of a header'), envName())
    .optional()
    .describe("From a header's name to the variable that holds its value."),
  timeout_seconds: timeoutField,
  ...routeFields,
};

export type RouteSettings = z.output<z.ZodObject<typeof routeFields>>;
export type EndpointSettings = z.output<z.ZodObject<typeof endpointFields>>;

/** For a service with a well-known address, which `url` only overrides. */
export function checkEndpoint(settings: EndpointSettings, context: z.RefinementCtx): void {
  const refuse = (key: string, message: string): void => context.addIssue({ code: 'custom', path: [key], message });
  if (settings.url && settings.url_env) refuse('url_env', 'cannot be set beside url. Keep one of them');
  if (settings.proxy && settings.proxy_env) refuse('proxy_env', 'cannot be set beside proxy. Keep one of them');
  if (settings.key_file && !settings.cert_file) refuse('key_file', 'needs cert_file beside it');
}

export function checkEndpointWithUrl(settings: EndpointSettings, context: z.RefinementCtx): void {
  checkEndpoint(settings, context);
  if (settings.url || settings.url_env) return;
  context.addIssue({ code: 'custom', message: 'needs url, or url_env with the name of a variable that holds it' });
}

/** Reads the file that the setting `key` names. The bytes and the time are of one version, even if it is replaced. */
export async function readSmallFile(path: string, key: string): Promise<{ bytes: Buffer; modifiedAt: number }> {
  // Without O_NONBLOCK, opening a named pipe waits for ever.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch((error: unknown) => {
    throw new Unreadable(`cannot open the file that "${key}" names (${errorCode(error) ?? 'no code'})`);
  });
  try {
    const stat = await file.stat();
    if (!stat.isFile()) throw new Unreadable(`needs "${key}" to name a plain file`);
    if (stat.size > MAX_BYTES) throw new Unreadable(`has a file in "${key}" over the limit of 10 MB`);
    return { bytes: await file.readFile(), modifiedAt: Math.floor(stat.mtimeMs) };
  } finally {
    await file.close();
  }
}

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

export async function certificatesFor(settings: RouteSettings, home: string): Promise<Endpoint['tls']> {
  const pem = async (key: 'ca_file' | 'cert_file' | 'key_file'): Promise<Buffer | undefined> => {
    const path = settings[key];
    if (!path) return undefined;
    const { bytes } = await readSmallFile(resolve(home, path), key);
    if (bytes.includes('-----BEGIN ')) return bytes;
    throw new Unreadable(`needs "${key}" to name a PEM file`);
  };
  const cert = await pem('cert_file');
  // One PEM file may hold both the certificate and its key.
  return { ca: await pem('ca_file'), cert, key: (await pem('key_file')) ?? cert };
}

export async function resolveEndpoint(
  settings: EndpointSettings,
  home: string,
  service: ServiceDefaults = {},
): Promise<Endpoint> {
  const url = addressFrom('its address', settings.url ?? service.url, settings.url_env);
  return {
    url,
    headers: headersFor(settings, service, url),
    proxy: settings.proxy || settings.proxy_env ? addressFrom('proxy', settings.proxy, settings.proxy_env) : undefined,
    tls: await certificatesFor(settings, home),
  };
}
