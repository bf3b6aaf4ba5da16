// This module is the labs' stand-in for a pager: it writes each of Alertmanager's notices to a file, one a line.
// An alert whose receiver sends nowhere tells nobody, and Smith fails it.

import { once } from 'node:events';
import { createWriteStream } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { LOOPBACK } from '../../src/platform/ports.js';

export interface Pager {
  stop(): Promise<void>;
}

export async function startPager(port: number | undefined, file: string): Promise<Pager> {
  const server = createServer();
  await once(server.listen(port, LOOPBACK), 'listening');
  const pages = createWriteStream(file);
  server.on('request', (request, response) => {
    text(request).then(
      (notice) => pages.write(`${notice.trim()}\n`, () => response.end()),
      () => response.destroy(),
    );
  });
  return {
    stop: async () => {
      server.close().closeAllConnections();
      await once(pages.end(), 'close');
    },
  };
}
