// This module holds the checks that Smith makes of the service itself, as one of its users: by HTTP, TCP or a command.
// No mismatch quotes the reply, which may hold anything.

import * as z from 'zod';
import { checkEndpointWithUrl, endpointFields, resolveEndpoint, timeoutField } from '../platform/http/endpoint.js';
import { NetworkFailure, TIMED_OUT, Unreadable } from '../platform/http/failure.js';
import { loadClient, type Reply, type Request, send } from '../platform/http/send.js';
import { deadlineIn, openSocket } from '../platform/http/socket.js';
import { choice, field, integer, matching, oneOrMore, text } from '../platform/yaml/fields.js';
import { isFields } from '../shared/json.js';
import { commandFields, runCommand } from './command.js';
import { probeKind, type KnownSample } from './source-kind.js';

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

/** The keys of a request that the user words. */
export const requestFields = {
  ...endpointFields,
  method: choice(METHODS).optional().describe('Default: GET, or POST with a body.'),
  body: body.optional().describe('Text, or a map to send as JSON.'),
  headers: z
    .record(
      z.string().regex(/^[\w-]+$/, 'must be the name of a header'),
      matching(/^[ -~]+$/, 'one line of plain ASCII'),
    )
    .optional()
    .describe('Plain headers. Credentials go in headers_env.'),
};

export type RequestSpec = z.output<z.ZodObject<typeof requestFields>>;

export const httpFields = {
  type: z.literal('http'),
  ...requestFields,
  expect_status: statuses.describe(
    'Default: any 2xx, or any redirect with expect_location. For must_deny, 401 or 403.',
  ),
  expect_body: text().optional().describe('Text that the body must contain.'),
  expect_json: z
    .record(z.string(), jsonValue)
    .optional()
    .describe('From a path in the body to its value, compared as text.'),
  expect_location: matching(/^(https?:\/\/[^\s/*]+(\/\S*)?|\/\S*)$/i, 'an address, or a path that starts with /')
    .optional()
    .describe('The address or path that a redirect must lead to. It may end in *.'),
};

type HttpSpec = z.output<z.ZodObject<typeof httpFields>>;

export const expectsContent = (spec: HttpSpec): boolean => Boolean(spec.expect_body ?? spec.expect_json);
export const isRedirect = (status: number): boolean => [301, 302, 303, 307, 308].includes(status);

export function checkRequest(spec: RequestSpec, context: z.RefinementCtx): void {
  checkEndpointWithUrl(spec, context);
  const refuse = (path: string[], message: string): void => context.addIssue({ code: 'custom', path, message });
  for (const name of Object.keys(spec.headers ?? {})) {
    if (FRAMING_HEADER.test(name)) refuse(['headers', name], 'is a header that only Smith may set. Remove it');
    if (SECRET_HEADER.test(name)) refuse(['headers', name], 'would put a credential in the registry. Use headers_env');
  }
}

export function checkHttp(spec: HttpSpec, context: z.RefinementCtx): void {
  checkRequest(spec, context);
  const refuse = (path: string[], message: string): void => context.addIssue({ code: 'custom', path, message });
  if (spec.expect_json && Object.keys(spec.expect_json).length === 0)
    refuse(['expect_json'], 'must have at least one path');
  if (spec.method === 'HEAD' && expectsContent(spec)) refuse(['method'], 'gets no body to look at. Use GET');
  if (spec.expect_location && spec.expect_status?.some(isRedirect) === false) {
    refuse(['expect_location'], 'needs a redirect, such as 302, in expect_status');
  }
}

export function requestOf({ method, body, headers }: RequestSpec): Request {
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

export const TIMEOUT_SECONDS = 2;
/** A check that overruns its timeout by this much was not running all that time. */
const PAUSE_MS = 2000;

export const tcpFields = {
  type: z.literal('tcp'),
  host: matching(/^([\w.-]+|[\da-fA-F]*:[\da-fA-F]*:[\w:.%]*)$/, 'a host name or an IP address, with no port').describe(
    "The server's name or address.",
  ),
  port: integer({ min: 1, max: 65_535 }).describe('Its port.'),
  timeout_seconds: timeoutField,
};

const max_latency_ms = integer({ min: 1, max: 86_400_000 })
  .optional()
  .describe('A right answer that is slower is degraded.');

interface Limits {
  timeout_seconds?: number;
  max_latency_ms?: number;
}

/** A frozen process wakes to an expired timeout, whatever the service answered meanwhile. */
export function requireAwake(tookMs: number, { timeout_seconds = TIMEOUT_SECONDS }: Limits): void {
  if (tookMs > timeout_seconds * 1000 + PAUSE_MS)
    throw new Unreadable('could not be timed, because Smith itself was paused');
}

/** To its users, a service that fails in any way is down. A fault on Smith's side says nothing about it. */
function complaintOf(error: unknown): string {
  if (error instanceof NetworkFailure) return error.message;
  throw error;
}

/** `check` gives why the service is down, or nothing if it is not. */
async function timed(limits: Limits, check: (seconds: number) => Promise<string | undefined>): Promise<KnownSample> {
  const [sampledAt, startedAt] = [Date.now(), performance.now()];
  const timeout = limits.timeout_seconds ?? TIMEOUT_SECONDS;
  const complaint = await check(timeout).catch(complaintOf);
  const why = complaint === TIMED_OUT ? `${TIMED_OUT} (this check's timeout_seconds is ${timeout})` : complaint;
  const latencyMs = Math.round(performance.now() - startedAt);
  requireAwake(latencyMs, limits);
  if (why) return { status: 'down', why, sampledAt, latencyMs };
  if (latencyMs <= (limits.max_latency_ms ?? Infinity)) return { status: 'up', sampledAt, latencyMs };
  return { status: 'degraded', why: `took ${latencyMs} ms, which is over max_latency_ms`, sampledAt, latencyMs };
}

function statusMismatch({ expect_status, expect_location }: HttpSpec, status: number): string | undefined {
  const isUsual = expect_location ? isRedirect(status) : status >= 200 && status < 300;
  if (expect_status?.includes(status) ?? isUsual) return undefined;
  if (isRedirect(status)) return `answered HTTP ${status}, a redirect, which Smith does not follow`;
  return `answered HTTP ${status}${status < 400 ? ', which is not the expected status' : ''}`;
}

export const httpCheck = probeKind({
  isDirect: true,
  schema: z.strictObject({ ...httpFields, max_latency_ms }).superRefine(checkHttp),
  async read(spec, { home }) {
    // Smith's own work is no part of the service's latency.
    const [endpoint] = await Promise.all([resolveEndpoint(spec, home), loadClient()]);
    return timed(spec, async (seconds) => {
      const reply = await send(endpoint, requestOf(spec), deadlineIn(seconds));
      return (
        statusMismatch(spec, reply.status) ?? locationMismatch(spec, reply, endpoint.url) ?? bodyMismatch(spec, reply)
      );
    });
  },
  async warnings(spec, { home }) {
    const deadline = deadlineIn(spec.timeout_seconds ?? TIMEOUT_SECONDS);
    const { headers } = await send(await resolveEndpoint(spec, home), requestOf(spec), deadline);
    return headers.age === undefined
      ? []
      : ['Its answer came from a cache, which can stay up while the service is down. Check a path that is not cached.'];
  },
});

export const tcpCheck = probeKind({
  isDirect: true,
  schema: z.strictObject({ ...tcpFields, max_latency_ms }),
  read: (spec) =>
    timed(spec, async (seconds) => void (await openSocket(spec.host, spec.port, deadlineIn(seconds))).destroy()),
});

export const commandCheck = probeKind({
  isDirect: true,
  schema: z.strictObject({ type: z.literal('command'), ...commandFields, max_latency_ms }),
  read: (spec, context) =>
    timed(spec, async (seconds) => {
      const { exit } = await runCommand(spec, context, seconds);
      // These two are how a script says that it could not run a program.
      if (exit === 126 || exit === 127)
        throw new Unreadable(`has a script that could not run a program (exit ${exit})`);
      if (exit === 'timeout') return TIMED_OUT;
      return exit === 0 ? undefined : `has a program that ${exit === 'signal' ? 'was killed' : `exited ${exit}`}`;
    }),
});
