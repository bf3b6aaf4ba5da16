// This module measures how long a worker's other work waits while it parses the largest registry.

import { get } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../src/platform/ports.js';
import type { Bench } from './bench.js';
import { beside, inTurns, mapPair, median, type Pair, type Row, within } from './figures.js';
import { syntheticRegistry } from './synthetic-run.js';

const PAUSE_MS = 20;
const GIVE_UP_MS = 300_000;
/** A third of the time after which Temporal takes a silent worker for lost. */
const LIMIT_MS = 1000;

/** Over a new connection, since a worker that was held closes those that it kept open. */
const scrape = (port: number): Promise<void> =>
  new Promise((resolve, reject) => {
    get(`http://127.0.0.1:${port}/metrics`, { agent: false }, (answer) => answer.resume().on('end', resolve)).on(
      'error',
      reject,
    );
  });

async function longestWait({ smith }: Bench): Promise<number> {
  const port = await freePort();
  await smith.startServer();
  smith.worker = await smith.serve(['worker', '--metrics-port', String(port)]);
  await smith.workerAnswers();
  smith.write('registry.yaml', syntheticRegistry(Array.from({ length: 10_000 }, (_, index) => `proxy-${index}`)));

  let longestMs = 0;
  await smith.submit('proxy-10000');
  // Only a worker that has parsed the whole file can suggest another target.
  const hasParsed = (): boolean => smith.audit().some(({ reason }) => String(reason).includes('Did you mean proxy-'));
  for (const deadline = Date.now() + GIVE_UP_MS; !hasParsed();) {
    if (Date.now() > deadline) throw new Error(`The worker did not parse the targets. ${smith.worker.output()}`);
    const askedAt = performance.now();
    await scrape(port);
    longestMs = Math.max(longestMs, performance.now() - askedAt);
    await sleep(PAUSE_MS);
  }
  return longestMs;
}

export async function parseStall(benches: Pair<Bench>): Promise<Row[]> {
  const { now, before } = mapPair(await inTurns(1, benches, longestWait), median);
  return [beside(before, within("Longest wait for a worker's metrics while it parses 10,000 targets", now, LIMIT_MS))];
}
