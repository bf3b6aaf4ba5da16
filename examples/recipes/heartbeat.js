// Runs a command each time that SECONDS pass with no firing notice from Alertmanager.

import { spawn } from 'node:child_process';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setInterval } from 'node:timers';

const [address = '', seconds, program, ...args] = process.argv.slice(2);
const [, host, port] = /^(.+):(\d+)$/.exec(address) ?? [];
if (!port || !(Number(seconds) > 0) || !program) {
  process.stderr.write('Usage: node heartbeat.js HOST:PORT SECONDS COMMAND...\n');
  process.exit(2);
}

const silence = setInterval(() => {
  spawn(program, args, { stdio: 'inherit' }).on('error', ({ message }) => process.stderr.write(`${message}\n`));
}, seconds * 1000);

createServer(async (request, response) => {
  const notice = await json(request).catch(() => null);
  if (notice?.status === 'firing') silence.refresh();
  response.end();
}).listen(Number(port), host);
