// This module serves JSON on loopback, for the demo's stand-ins.

import { createServer, type IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { LOOPBACK } from '../platform/ports.js';

/** Undefined is a 404, and an error is a 400 in Prometheus's form. `posted` is the body of a POST. */
export type Answer = (url: URL, posted: unknown) => unknown;

export function serveJson(port: number, answer: Answer): void {
  async function reply(request: IncomingMessage): Promise<[number, unknown]> {
    try {
      const posted = request.method === 'POST' ? await json(request) : undefined;
      const body = answer(new URL(request.url ?? '/', `http://${LOOPBACK}`), posted);
      return body === undefined ? [404, {}] : [200, body];
    } catch (error) {
      return [400, { status: 'error', error: String(error) }];
    }
  }
  createServer((request, response) => {
    void reply(request).then(([status, body]) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
    );
  }).listen(port, LOOPBACK);
}
