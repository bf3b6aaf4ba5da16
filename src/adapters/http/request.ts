import { once } from 'node:events';
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { isIP, type Socket } from 'node:net';
import { MAX_BYTES } from '../files/decode.js';
import { tooLarge } from '../sources/unreadable.js';
import { credentialsIn, type Endpoint } from './endpoint.js';
import { failureFrom, NetworkFailure, openSocket, timedOut } from './socket.js';

export interface Request {
  method?: string;
  headers?: Record<string, string>;
  body?: string;
  /** Hang up once the status is known. */
  statusOnly?: boolean;
}

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

const isSecure = (url: URL): boolean => url.protocol === 'https:';
const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, '');
const portOf = (url: URL): number => Number(url.port) || (isSecure(url) ? 443 : 80);

function proxyHeaders(proxy: URL): Record<string, string> {
  const credentials = credentialsIn(proxy);
  return credentials ? { 'proxy-authorization': credentials } : {};
}

async function secure(socket: Socket, url: URL, tls: Endpoint['tls'], signal: AbortSignal): Promise<Socket> {
  const { connect } = await import('node:tls');
  const host = hostOf(url);
  const secured = connect({ socket, host, servername: isIP(host) ? undefined : host, ...tls });
  // Whoever is using the socket hears of its errors. One that comes between users must not end the process.
  secured.on('error', () => undefined);
  await once(secured, 'secureConnect', { signal });
  return secured;
}

async function tunnel(socket: Socket, proxy: URL, url: URL, signal: AbortSignal): Promise<void> {
  const { request } = await import('node:http');
  const path = `${url.hostname}:${portOf(url)}`;
  const headers = { host: path, ...proxyHeaders(proxy) };
  const asking = request({ createConnection: () => socket, method: 'CONNECT', path, headers, signal }).end();
  const [{ statusCode }] = (await once(asking, 'connect')) as [IncomingMessage];
  if (statusCode !== 200) throw new NetworkFailure(`was refused by the proxy (HTTP ${statusCode})`, true);
}

async function bodyOf(response: IncomingMessage): Promise<Buffer> {
  if (Number(response.headers['content-length']) > MAX_BYTES) throw tooLarge();
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_BYTES) throw tooLarge();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** One request on a connection of its own. No redirect is followed, since it would carry the credentials along. */
export async function send(endpoint: Endpoint, asked: Request, deadline: AbortSignal): Promise<Reply> {
  // Loaded here, because every command that reads the registry imports this file and few of them send.
  const { request } = await import('node:http');
  const { url, proxy, tls } = endpoint;
  const firstHop = proxy ?? url;
  const wire = await openSocket(hostOf(firstHop), portOf(firstHop), deadline);
  let socket = wire;
  try {
    if (proxy && isSecure(proxy)) socket = await secure(socket, proxy, tls, deadline);
    if (proxy && isSecure(url)) await tunnel(socket, proxy, url, deadline);
    if (isSecure(url)) socket = await secure(socket, url, tls, deadline);

    const relayed = proxy && !isSecure(url);
    const outgoing = request({
      createConnection: () => socket,
      method: asked.method ?? (asked.body === undefined ? 'GET' : 'POST'),
      path: (relayed ? url.origin : '') + url.pathname + url.search,
      headers: {
        host: url.host,
        'user-agent': 'smith',
        ...asked.headers,
        ...endpoint.headers,
        ...(relayed && proxyHeaders(proxy)),
      },
      signal: deadline,
    });
    outgoing.on('error', () => undefined).end(asked.body);
    const [response] = (await once(outgoing, 'response', { signal: deadline })) as [IncomingMessage];
    const body = asked.statusOnly ? Buffer.alloc(0) : await bodyOf(response);
    // A reply with no stated length ends when the connection does, so one that was cut off can look whole.
    if (deadline.aborted && !asked.statusOnly) throw timedOut();
    return { status: response.statusCode ?? 0, headers: response.headers, body };
  } catch (error) {
    throw deadline.aborted ? timedOut() : failureFrom(error);
  } finally {
    socket.destroy();
    wire.destroy();
  }
}
