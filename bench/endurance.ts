// This module measures what grows over time: a worker's memory, and a long fault's history.

import { setTimeout as sleep } from 'node:timers/promises';
import { measureBareWorker } from './bare/baseline.js';
import type { Bench } from './bench.js';
import { median, megabytes, type Row } from './figures.js';

const RUNS = 200;
/** Medians over this many runs smooth out the garbage collector's sawtooth. */
const STRETCH = 25;
const LEVEL_MB = 15;

export async function memory({ smith, enroll }: Bench): Promise<Row[]> {
  smith.write('config.yaml', '');
  await smith.up();
  enroll();
  const samples: number[] = [];
  for (let index = 0; index < RUNS; index++) {
    await smith.client.workflow.execute('experiment', {
      workflowId: `run-${index}`,
      taskQueue: smith.queue,
      args: ['staging-proxy'],
    });
    samples.push(megabytes(smith.worker.child.pid, 'VmRSS'));
  }
  if (smith.records().filter(({ verdict }) => verdict === 'PASS').length !== RUNS)
    throw new Error('Not every run passed.');
  const upTo = (run: number): number => median(samples.slice(run - STRETCH, run));
  const [early, half, last, most] = [upTo(50), upTo(100), upTo(RUNS), Math.max(...samples)];
  const { memoryMb } = await measureBareWorker(smith);
  return [
    {
      measure: `Worker memory at runs 50, 100 and ${RUNS}`,
      result: `${early}, ${half}, ${last} MB (most ${most}; bare worker ${memoryMb})`,
      target: '300 MB, level',
      met: most <= 300 && last - half <= LEVEL_MB,
    },
  ];
}

export async function history({ smith, liveFault }: Bench): Promise<Row[]> {
  await smith.up();
  const runId = await liveFault({ min_hold_seconds: 3600, max_duration_seconds: 3700 });
  const handle = smith.client.workflow.getHandle(runId);
  const length = async (): Promise<number> => (await handle.describe()).historyLength;
  const before = await length();
  await sleep(60_000);
  const perMinute = (await length()) - before;
  await handle.cancel();
  await handle.result();
  const projected = (await length()) + 59 * perMinute;
  return [
    {
      measure: 'History of a one-hour fault at a 0.1 s service poll, projected from a minute',
      result: `${projected} events (${perMinute} a minute)`,
      target: '10,000',
      met: projected < 10_000,
    },
  ];
}
