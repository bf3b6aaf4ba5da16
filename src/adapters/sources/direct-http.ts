// This module holds what an HTTP check sends and what it expects back, for the service and for `must_deny` alike. No
// mismatch quotes the reply, which may hold anything.

import * as z from 'zod';
import { isFields } from '../../domain/json.js';
import { choice, field, integer, matching, oneOrMore, text } from '../config/fields.js';
import type { Reply, Request } from '../http/request.js';
import { checkEndpointWithUrl, endpointFields } from '../http/settings.js';

const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'] as const;
const FRAMING_HEADER = /^(connection|content-length|expect|keep-alive|transfer-encoding|upgrade)$/i;
const SECRET_HEADER = /^((proxy-)?authorization|cookie|(.*-)?(token|secret|password|api-?key))$/i;

const isScalar = (value: unknown): value is string | number | boolean =>
  ['string', 'number', 'boolean'].includes(typeof value);

export const statuses = oneOrMore(integer({ min: 100, max: 599 })).optional();

const body = field(
  'text, or keys and values to send as JSON',
  (value) => (isScalar(value) ? String(value) : value && typeof value === 'object' ? value : undefined),
  { type: ['string', 'number', 'object', 'array'] },
);
const jsonValue = field(
  'one value, such as UP, 3 or true',
  (value) => (isScalar(value) || value === null ? String(value) : undefined),
  { type: ['string', 'number', 'boolean', 'null'] },
);

export const httpFields = {
  type: z.literal('http'),
  ...endpointFields,
  method: choice(METHODS).optional(),
  body: body.optional(),
  headers: z
    .record(
      z.string().regex(/^[\w-]+$/, 'must be the name of a header'),
      matching(/^[ -~]+$/, 'one line of plain ASCII'),
    )
    .optional(),
  expect_status: statuses,
  expect_body: text().optional(),
  expect_json: z.record(z.string(), jsonValue).optional(),
  expect_location: matching(
    /^(https?:\/\/[^\s/*]+(\/\S*)?|\/\S*)$/i,
    'an address, or a path that starts with /',
  ).optional(),
};

export type HttpSpec = z.output<z.ZodObject<typeof httpFields>>;

export const expectsContent = (spec: HttpSpec): boolean => Boolean(spec.expect_body ?? spec.expect_json);
export const isRedirect = (status: number): boolean => [301, 302, 303, 307, 308].includes(status);

export function checkHttp(spec: HttpSpec, context: z.RefinementCtx): void {
  checkEndpointWithUrl(spec, context);
  const refuse = (path: string[], message: string): void => context.addIssue({ code: 'custom', path, message });
  for (const name of Object.keys(spec.headers ?? {})) {
    if (FRAMING_HEADER.test(name)) refuse(['headers', name], 'is a header that only Smith may set. Remove it');
    if (SECRET_HEADER.test(name)) refuse(['headers', name], 'would put a credential in the registry. Use headers_env');
  }
  if (spec.expect_json && Object.keys(spec.expect_json).length === 0)
    refuse(['expect_json'], 'must have at least one path');
  if (spec.method === 'HEAD' && expectsContent(spec)) refuse(['method'], 'gets no body to look at. Use GET');
  if (spec.expect_location && spec.expect_status?.some(isRedirect) === false) {
    refuse(['expect_location'], 'needs a redirect, such as 302, in expect_status');
  }
}

export function requestOf({ method, body, headers }: HttpSpec): Request {
  if (typeof body !== 'object') return { method, body, headers };
  return { method, body: JSON.stringify(body), headers: { 'content-type': 'application/json', ...headers } };
}

/** Where a redirect leads. */
export function locationOf({ status, headers: { location } }: Reply, from: URL): URL | undefined {
  return isRedirect(status) && location && URL.canParse(location, from.href) ? new URL(location, from) : undefined;
}

function leadsTo(expected: string, location: URL): boolean {
  if (!URL.canParse(expected, location.href)) return false;
  const { origin, pathname, searchParams } = new URL(expected, location);
  return (
    origin === location.origin &&
    (pathname.endsWith('*') ? location.pathname.startsWith(pathname.slice(0, -1)) : pathname === location.pathname) &&
    [...searchParams].every(([name, value]) => location.searchParams.get(name) === value)
  );
}

export function locationMismatch({ expect_location }: HttpSpec, reply: Reply, from: URL): string | undefined {
  if (!expect_location || !isRedirect(reply.status)) return undefined;
  const location = locationOf(reply, from);
  if (location && leadsTo(expect_location, location)) return undefined;
  return `answered HTTP ${reply.status}, to another place than expect_location`;
}

/** The value at a path such as `checks.0.status`, `$.checks[0].status`, or a key that has dots of its own. */
function valueAt(value: unknown, path: string): unknown {
  if (!isFields(value) && !Array.isArray(value)) return undefined;
  const fields = value as Record<string, unknown>;
  if (Object.hasOwn(fields, path)) return fields[path];
  const key = Object.keys(fields).findLast((name) => path.startsWith(`${name}.`));
  return key === undefined ? undefined : valueAt(fields[key], path.slice(key.length + 1));
}

function jsonIn(content: string): unknown {
  try {
    return JSON.parse(content);
  } catch {
    return undefined;
  }
}

export function bodyMismatch(spec: HttpSpec, reply: Reply): string | undefined {
  if (!expectsContent(spec)) return undefined;
  const content = new TextDecoder().decode(reply.body);
  const answered = `answered HTTP ${reply.status}`;
  if (spec.expect_body && !content.includes(spec.expect_body)) return `${answered} without the text of expect_body`;
  if (!spec.expect_json) return undefined;
  const document = jsonIn(content);
  if (document === undefined) return `${answered} with a body that is not JSON`;
  for (const [path, expected] of Object.entries(spec.expect_json)) {
    const value = valueAt(document, path.replace(/\[(\d+)\]/g, '.$1').replace(/^\$?\./, ''));
    if (value === undefined) return `${answered} with no "${path}" in its JSON`;
    if (!(isScalar(value) || value === null) || String(value) !== expected)
      return `${answered} with another value at "${path}"`;
  }
  return undefined;
}
