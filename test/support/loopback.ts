import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import { createServer as createTlsServer, type ServerOptions } from 'node:https';
import type { Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { reservePort } from './ports.js';

export interface Asked {
  method: string;
  url: URL;
  headers: IncomingHttpHeaders;
  body: string;
}

/** What it returns is sent as JSON. If it returns nothing, the response is left to it. */
export type Handler = (asked: Asked, response: ServerResponse) => unknown;

export type Loopback = Awaited<ReturnType<typeof serve>>;

/** An HTTP server on a loopback port that stays its own once it stops. Assign to `handler` to change its answers. */
export async function serve(handler: Handler = () => ({}), tls?: ServerOptions) {
  const server = tls ? createTlsServer(tls) : createServer();
  const port = await reservePort();
  await once(server.listen(port, '127.0.0.1'), 'listening');
  // The server's own list leaves out tunnels and unfinished handshakes.
  const sockets = new Set<Socket>();
  server.on('connection', (socket: Socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  const loopback = {
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}`,
    port,
    server,
    handler,
    requests: [] as Asked[],
    async stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
      await once(server, 'close');
    },
  };
  server.on('request', async (request, response) => {
    const body = await text(request).catch(() => '');
    const asked = { method: request.method!, url: new URL(request.url!, loopback.url), headers: request.headers, body };
    loopback.requests.push(asked);
    const reply = await loopback.handler(asked, response);
    if (reply !== undefined) response.setHeader('content-type', 'application/json').end(JSON.stringify(reply));
  });
  return loopback;
}
