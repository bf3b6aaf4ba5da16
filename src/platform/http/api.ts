// This module is how a source calls its service's API, so that every source has the same limits, errors and view of the
// server's clock.

import * as z from 'zod';
import { CLOCK_SKEW_MS } from '../../shared/readings.js';
import { type EndpointSettings, resolveEndpoint, type ServiceDefaults } from './endpoint.js';
import { Unreadable } from './failure.js';
import { type Reply, type Request, send } from './send.js';
import { deadlineIn } from './socket.js';

// A reply was made at some moment of its round trip, so a slow one is no sign of a wrong clock.

/** When a request left and its reply came, in epoch ms. */
export interface RoundTrip {
  sentAt: number;
  receivedAt: number;
}

/** The server's clock less Smith's, if it is surely off. The server's time was cut down to `resolutionMs`. */
export function skewFrom(serverAt: number, { sentAt, receivedAt }: RoundTrip, resolutionMs = 0): number | undefined {
  const least = serverAt - receivedAt;
  const most = serverAt + resolutionMs - sentAt;
  return least > CLOCK_SKEW_MS || most < -CLOCK_SKEW_MS ? Math.round((least + most) / 2) : undefined;
}

/** A reply from a cache has an Age, and the Date of when it was first made. */
export const skewOfReply = ({ headers }: Reply, trip: RoundTrip): number | undefined =>
  headers.age === undefined ? skewFrom(Date.parse(headers.date ?? ''), trip, 1000) : undefined;

const TIMEOUT_SECONDS = 10;
/** A longer wait is cut to this, so that one odd header cannot blind a worker for good. */
const LONGEST_WAIT_MS = 300_000;

/** Lists of rules hold every active alert, and lists of targets every discovered label. */
export const LONG_LIST_BYTES = 128 * 2 ** 20;

export type Query = [name: string, value: string][];

interface Call {
  query?: Query;
  json?: unknown;
  form?: Record<string, string>;
  headers?: Record<string, string>;
  /** Statuses besides 200 whose body the caller wants. */
  accept?: number[];
  maxBytes?: number;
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

function requestFor({ json, form, headers, maxBytes }: Call): Request {
  const type = form ? 'application/x-www-form-urlencoded' : 'application/json';
  const body = form ? new URLSearchParams(form).toString() : (JSON.stringify(json) as string | undefined);
  return { body, maxBytes, headers: { accept: 'application/json', ...(body && { 'content-type': type }), ...headers } };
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

/**
 * Undefined where the detail is refused for good, or has another form. A failure that may pass is thrown on, since one
 * bad moment must not hide the detail that speaks against an alert.
 */
export async function ifShown<T>(
  api: Api,
  path: string,
  shape: z.ZodType<T>,
  call: { query?: Query; headers?: Record<string, string>; maxBytes?: number } = {},
): Promise<T | undefined> {
  try {
    return shape.safeParse(await api.json(path, z.unknown(), call)).data;
  } catch (error) {
    const isForGood = error instanceof HttpRefusal && (error.status < 500 || error.status === 501);
    if (isForGood && ![408, 429].includes(error.status)) return undefined;
    throw error;
  }
}

const MAX_PAGES = 20;

export interface Page<Item, Cursor> {
  items: Item[];
  /** Absent on the last page. */
  next?: Cursor | undefined;
}

export const partialResult = (): Unreadable => new Unreadable('gave a partial result');

/** Every page or nothing: the alert that matters may be on the page that was not read. */
export async function allPages<Item, Cursor>(
  first: Cursor,
  read: (cursor: Cursor) => Promise<Page<Item, Cursor>>,
): Promise<Item[]> {
  const pages: Item[][] = [];
  for (let cursor = first; pages.length < MAX_PAGES;) {
    const { items, next } = await read(cursor);
    pages.push(items);
    if (next === undefined) return pages.flat();
    if (next === cursor) throw partialResult();
    cursor = next;
  }
  throw new Unreadable(`has more than ${MAX_PAGES} pages of results; narrow what is asked of it`);
}
