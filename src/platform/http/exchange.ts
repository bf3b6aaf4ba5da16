// This module makes one HTTP exchange with undici, on a connection of its own. It gives undici the sockets, so that a
// failure can be put down to the name, the proxy, the connection or the answer.

import type { Socket } from 'node:net';
import { promisify } from 'node:util';
import connect from 'undici/lib/api/api-connect.js';
import request from 'undici/lib/api/api-request.js';
import buildConnector from 'undici/lib/core/connect.js';
import Client from 'undici/lib/dispatcher/client.js';
import { MAX_BYTES } from '../decode.js';
import { credentialsIn, type Endpoint, hostOf } from './endpoint.js';
import { failureFrom, NetworkFailure, timedOut, TunnelRefusal } from './failure.js';
import type { Reply, Request } from './send.js';
import { openSocket } from './socket.js';

/** The caller's deadline is the only one: a request that must be denied may stay open for as long as the fault. */
const LIMITS = { headersTimeout: 0, bodyTimeout: 0 };

const isSecure = (url: URL): boolean => url.protocol === 'https:';
const portOf = (url: URL): number => Number(url.port) || (isSecure(url) ? 443 : 80);

function proxyHeaders(proxy: URL): Record<string, string> {
  const credentials = credentialsIn(proxy);
  return credentials ? { 'proxy-authorization': credentials } : {};
}

function blameProxy(error: unknown): never {
  const failure = failureFrom(error);
  throw failure instanceof NetworkFailure
    ? new NetworkFailure(`has a proxy that ${failure.message}`, 'astray')
    : failure;
}

export async function exchange(endpoint: Endpoint, asked: Request, deadline: AbortSignal): Promise<Reply> {
  const { url, proxy, tls } = endpoint;
  const opened: { destroy(): unknown }[] = [];
  const hangUp = (): void => opened.forEach((each) => void each.destroy());

  async function clientOver(socket: Socket, to: URL): Promise<Client> {
    opened.push(socket);
    const hop = { hostname: hostOf(to), host: to.host, protocol: to.protocol, port: to.port, httpSocket: socket };
    const ready = isSecure(to)
      ? await promisify(buildConnector({ ...tls, timeout: 0, signal: deadline }))(hop)
      : socket;
    const unused = [ready];
    const client = new Client(to.origin, {
      ...LIMITS,
      maxResponseSize: asked.maxBytes ?? MAX_BYTES,
      connect(_, done): void {
        const next = unused.pop();
        // undici expects its answer later than its question.
        queueMicrotask(() =>
          next && !next.destroyed
            ? done(null, next)
            : done(new NetworkFailure('dropped the connection', 'dropped'), null),
        );
      },
    });
    opened.push(client);
    return client;
  }

  async function reach(): Promise<Client> {
    if (!proxy) return clientOver(await openSocket(asked.address ?? hostOf(url), portOf(url), deadline), url);
    const toProxy = await openSocket(hostOf(proxy), portOf(proxy), deadline)
      .then((socket) => clientOver(socket, proxy))
      .catch(blameProxy);
    if (!isSecure(url)) return toProxy;
    const path = `${url.hostname}:${portOf(url)}`;
    const headers = { host: path, ...proxyHeaders(proxy) };
    const { statusCode, socket } = await connect.call(toProxy, { path, headers }).catch(blameProxy);
    opened.push(socket.on('error', () => undefined));
    if (statusCode !== 200) throw new TunnelRefusal(statusCode);
    return clientOver(socket as Socket, url);
  }

  deadline.addEventListener('abort', hangUp);
  try {
    const isRelayed = proxy && !isSecure(url);
    const own = Object.entries(asked.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value] as const);
    const { statusCode, headers, body } = await request.call(await reach(), {
      method: asked.method ?? (asked.body === undefined ? 'GET' : 'POST'),
      path: (isRelayed ? url.origin : '') + url.pathname + url.search,
      headers: {
        host: url.host,
        'user-agent': 'smith',
        ...Object.fromEntries(own),
        ...endpoint.headers,
        ...(isRelayed && proxyHeaders(proxy)),
      },
      body: asked.body,
      signal: deadline,
    });
    body.on('error', () => undefined);
    return {
      status: statusCode,
      headers: Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, [value].flat().join(', ')])),
      body: asked.needsBody?.(statusCode) === false ? Buffer.alloc(0) : Buffer.from(await body.arrayBuffer()),
    };
  } catch (error) {
    throw deadline.aborted && opened.length > 0 ? timedOut('unanswered') : failureFrom(error, asked.maxBytes);
  } finally {
    deadline.removeEventListener('abort', hangUp);
    hangUp();
  }
}
