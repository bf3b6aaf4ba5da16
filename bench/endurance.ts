// This module measures what grows over time: a worker's memory, and a long fault's history.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Spawned } from '../test/support/installation.js';
import { until } from '../test/support/wait.js';
import { startBareWorker } from './bare/baseline.js';
import type { Bench } from './bench.js';
import { megabytes, type Pair, type Row } from './figures.js';

/** The runs after which the heap is read. By the first, every cache is full. */
const MARKS = [100, 200, 300, 400, 500];
/** Less than 5 KB a run. */
const LEVEL_MB = 2;
const WATCHED_SECONDS = 10;

/** The main one, and the one that runs the workflows. */
const THREADS = 2;

/**
 * Loaded in each thread of the worker. At a signal, each collects its garbage and prints what is left. Compiled code is
 * left out, since V8 goes on compiling for hundreds of runs.
 */
const HEAP_METER = `
  const threads = new BroadcastChannel('heap');
  function report() {
    gc();
    gc();
    const { heapUsed } = process.memoryUsage();
    const code = require('node:v8').getHeapCodeStatistics();
    const bytes = heapUsed - code.code_and_metadata_size - code.bytecode_and_metadata_size;
    require('node:fs').writeSync(2, 'heap=' + bytes + ';');
  }
  threads.onmessage = report;
  threads.unref();
  process.on('SIGUSR2', () => (threads.postMessage(null), report()));`;

async function heapMb(worker: Spawned): Promise<number> {
  const reports = (): number[] => [...worker.output().matchAll(/heap=(\d+);/g)].map(([, bytes]) => Number(bytes));
  const earlier = reports().length;
  worker.child.kill('SIGUSR2');
  await until('the heap of each thread', () => reports().length >= earlier + THREADS);
  return (
    reports()
      .slice(earlier)
      .reduce((sum, bytes) => sum + bytes) /
    2 ** 20
  );
}

export async function memory({ now: { smith, enroll } }: Pair<Bench>): Promise<Row[]> {
  smith.write('config.yaml', '');
  await smith.startServer();
  const meter = join(smith.root.dir, 'heap-meter.cjs');
  writeFileSync(meter, HEAP_METER);
  const worker = await smith.startWorker({ NODE_OPTIONS: `--expose-gc --require ${JSON.stringify(meter)}` });
  enroll();
  const [heaps, residents]: [number[], number[]] = [[], []];
  const runs = Math.max(...MARKS);
  for (let run = 1; run <= runs; run++) {
    await (await smith.submit('staging-proxy')).result();
    if (!MARKS.includes(run)) continue;
    heaps.push(await heapMb(worker));
    residents.push(megabytes(worker.child.pid, 'VmRSS'));
    console.error(`Run ${run} of ${runs}: a heap of ${heaps.at(-1)?.toFixed(1)} MB.`);
  }
  if (smith.records().filter(({ verdict }) => verdict === 'PASS').length !== runs)
    throw new Error('Not every run passed.');
  const peakMb = megabytes(worker.child.pid, 'VmHWM');
  const bare = await startBareWorker(smith);
  const bareMb = bare.memoryMb();
  await bare.close();
  return [
    {
      measure: `Worker's heap after collection, less compiled code, at runs ${MARKS.join(', ')}`,
      result: `${heaps.map((heap) => heap.toFixed(1)).join(', ')} MB`,
      target: `level, within ${LEVEL_MB} MB`,
      met: Math.max(...heaps) - (heaps[0] ?? NaN) <= LEVEL_MB,
    },
    {
      measure: 'Its resident memory then',
      result: `${residents.join(', ')} MB (most ${peakMb}; bare worker ${bareMb})`,
      target: '300 MB',
      met: peakMb <= 300,
    },
  ];
}

export async function history({ now: { smith, liveFault } }: Pair<Bench>): Promise<Row[]> {
  await smith.up();
  const runId = await liveFault({ min_hold_seconds: 3600, max_duration_seconds: 3700 });
  const handle = smith.client.workflow.getHandle(runId);
  const length = async (): Promise<number> => (await handle.describe()).historyLength;
  // Until then, the probe and the alert are still being seen for the first time.
  await sleep(3000);
  const before = await length();
  await sleep(WATCHED_SECONDS * 1000);
  const perMinute = (((await length()) - before) * 60) / WATCHED_SECONDS;
  await handle.cancel();
  await handle.result();
  const projected = (await length()) + 60 * perMinute;
  return [
    {
      measure: `History of a one-hour fault at a 0.1 s service poll, projected from ${WATCHED_SECONDS} s`,
      result: `${projected} events (${perMinute} a minute)`,
      target: '10,000',
      met: projected < 10_000,
    },
  ];
}
