// This module is how a source calls its service's API, so that every source has the same keys, limits and messages.

import type * as z from 'zod';
import { Unreadable } from '../sources/unreadable.js';
import { resolveEndpoint, type ServiceDefaults } from './endpoint.js';
import { send, type Reply, type Request } from './request.js';
import type { EndpointSettings } from './settings.js';
import { skewOfReply } from './skew.js';
import { deadlineIn } from './socket.js';

const TIMEOUT_SECONDS = 10;
/** A longer wait is cut to this, so that one odd header cannot blind a worker for good. */
const LONGEST_WAIT_MS = 300_000;

export type Query = [name: string, value: string][];

interface Call {
  query?: Query;
  json?: unknown;
  form?: Record<string, string>;
  headers?: Record<string, string>;
  /** Statuses besides 200 whose body the caller wants. */
  accept?: number[];
}

/** The calls of one read. They share one deadline, however many pages there are. */
export interface Api {
  fetch(path: string, call?: Call): Promise<Reply>;
  json<T>(path: string, shape: z.ZodType<T>, call?: Call): Promise<T>;
  /** The server's clock less Smith's, where the latest reply shows it to be off by more than `CLOCK_SKEW_MS`. */
  skewMs(): number | undefined;
}

/** When each rate-limited address may be asked again. It outlives a read, as the service's limit does. */
const limitedUntil = new Map<string, number>();

function waitMsFrom({ headers }: Reply): number {
  const stated = String(headers['retry-after'] ?? headers['ratelimit-reset'] ?? headers['x-ratelimit-reset']);
  const waitMs = /^[\d.]+$/.test(stated) ? Number(stated) * 1000 : Date.parse(stated) - Date.now();
  return Math.min(waitMs || 0, LONGEST_WAIT_MS);
}

const HINTS: Record<number, string> = {
  400: 'check the query',
  401: 'check the credentials',
  403: 'check what the credentials may read',
  404: 'check the address, and the index or monitor if it has one',
  407: 'give the proxy its credentials in proxy_env',
  429: 'its rate limit was reached',
};

export class HttpRefusal extends Unreadable {
  constructor(readonly status: number) {
    const hint = status >= 300 && status < 400 ? 'Smith follows no redirect, so give the final address' : HINTS[status];
    super(`answered HTTP ${status}${hint ? `; ${hint}` : ''}`);
  }
}

function requestFor({ json, form, headers }: Call): Request {
  const type = form ? 'application/x-www-form-urlencoded' : 'application/json';
  const body = form ? new URLSearchParams(form).toString() : (JSON.stringify(json) as string | undefined);
  return { body, headers: { accept: 'application/json', ...(body && { 'content-type': type }), ...headers } };
}

function urlFor(base: URL, path: string, { query = [] }: Call): URL {
  const url = new URL(base);
  if (path) url.pathname = url.pathname.replace(/\/+$/, '') + path;
  for (const [name, value] of query) url.searchParams.append(name, value);
  return url;
}

function parseReply<T>(reply: Reply, shape: z.ZodType<T>): T {
  try {
    return shape.parse(JSON.parse(new TextDecoder().decode(reply.body)));
  } catch {
    if (reply.status !== 200) throw new HttpRefusal(reply.status);
    throw new Unreadable('gave a reply that is not in the form of its API; check the address');
  }
}

export async function openApi(settings: EndpointSettings, home: string, service?: ServiceDefaults): Promise<Api> {
  const deadline = deadlineIn(settings.timeout_seconds ?? TIMEOUT_SECONDS);
  const endpoint = await resolveEndpoint(settings, home, service);
  let skewMs: number | undefined;

  async function fetch(path: string, call: Call = {}): Promise<Reply> {
    const url = urlFor(endpoint.url, path, call);
    const limit = url.origin + url.pathname;
    if (Date.now() < (limitedUntil.get(limit) ?? 0)) throw new HttpRefusal(429);
    const sentAt = Date.now();
    const reply = await send({ ...endpoint, url }, requestFor(call), deadline);
    skewMs = skewOfReply(reply, { sentAt, receivedAt: Date.now() });
    if (reply.status === 429) limitedUntil.set(limit, Date.now() + waitMsFrom(reply));
    if (reply.status === 200 || call.accept?.includes(reply.status)) return reply;
    throw new HttpRefusal(reply.status);
  }

  return { fetch, json: async (path, shape, call) => parseReply(await fetch(path, call), shape), skewMs: () => skewMs };
}
