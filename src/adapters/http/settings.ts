// This module holds the registry's keys for reaching a server. Credentials are only ever named, by their variables.
import * as z from 'zod';
import { duration, envName, text } from '../config/fields.js';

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

/** How to get there: what every request takes, to Slack and Linear too. */
export const routeFields = {
  proxy: address('proxy_env').optional(),
  proxy_env: envName().optional(),
  ca_file: text().optional(),
  cert_file: text().optional(),
  key_file: text().optional(),
};

export const endpointFields = {
  url: address('token_env, headers_env or url_env').optional(),
  url_env: envName().optional(),
  token_env: envName().optional(),
  headers_env: z.record(z.string().regex(/^[\w-]+$/, 'must be the name of a header'), envName()).optional(),
  timeout_seconds: duration().optional(),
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
