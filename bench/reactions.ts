// This module measures how soon the restore starts, with Smith healthy and with parts of it gone.

import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { waitFor } from '../src/platform/clock.js';
import { startBareWorker } from './bare/baseline.js';
import type { Bench } from './bench.js';
import {
  beside,
  inTurns,
  mapPair,
  median,
  medianOf,
  megabytes,
  type Pair,
  relative,
  type Row,
  shareOfBefore,
  within,
} from './figures.js';

const FAILSAFE_SECONDS = 10;
const REPEATS = 20;
/** Of a sample that needs a new worker. */
const SLOW_REPEATS = 4;
const POLL_MS = 100;

const sendKill = ({ smith }: Bench): Promise<void> => smith.client.workflow.getHandle('smith-control').signal('kill');

/** Even shares of a poll, since the median of a few random points can be off by a quarter of it. */
export const spread = (index: number, count: number): number => (index + 0.5) / count;

/** Waits until this share of a poll has passed since the service was last read. */
export async function reachPoint({ world }: Pick<Bench, 'world'>, share: number): Promise<void> {
  const reads = world.serviceReads.length;
  await waitFor(() => world.serviceReads.length > reads, 10_000, 1);
  await sleep(share * POLL_MS);
}

/** `share` says where between two polls the service goes down. */
async function breach(bench: Bench, share: number, trouble?: () => unknown, mend?: () => unknown): Promise<number> {
  const runId = await bench.liveFault();
  await trouble?.();
  await reachPoint(bench, share);
  return bench.timeToRestore(runId, () => bench.world.set({ service: 'down' }), mend);
}

async function* breachesInTrouble(bench: Bench): AsyncIterable<Row> {
  const { smith, world } = bench;
  const row = async (what: string, count: number, trouble: () => unknown, mend: () => unknown): Promise<Row> => {
    const elapsedMs = await medianOf(count, (index) => breach(bench, spread(index, count), trouble, mend));
    return within(`The same with the worker ${what}`, elapsedMs, 100);
  };
  const signal = (name: NodeJS.Signals) => (): boolean => smith.worker.child.kill(name);
  yield row('frozen', REPEATS / 2, signal('SIGSTOP'), signal('SIGCONT'));
  yield row('killed', SLOW_REPEATS, signal('SIGKILL'), () => smith.restartWorker());

  const large = stringify(
    { targets: Array.from({ length: 10_000 }, (_, index) => world.target({ id: `proxy-${index}` })) },
    { aliasDuplicateObjects: false },
  );
  const parse = async (): Promise<void> => {
    smith.write('registry.yaml', large);
    await smith.submit('proxy-1');
    await sleep(500);
  };
  // Quicker than waiting for the parse to end.
  const replaceWorker = (): Promise<void> => {
    smith.worker.child.kill('SIGKILL');
    smith.enroll();
    return smith.restartWorker();
  };
  yield row('parsing 10,000 targets', SLOW_REPEATS, parse, replaceWorker);
}

export async function* reactions(benches: Pair<Bench>): AsyncIterable<Row> {
  const { now, before } = benches;
  await Promise.all([now.smith.up(), before?.smith.up()]);
  const { signalMs, close } = await startBareWorker(now.smith);
  const kills = await inTurns(REPEATS, benches, async (bench) => ({
    kill: await bench.timeToRestore(await bench.liveFault(), () => sendKill(bench)),
    bare: bench === now ? await signalMs() : NaN,
  })).finally(close);
  const killMs = mapPair(kills, (samples) => median(samples.map(({ kill }) => kill)));
  const bareMs = median(kills.now.map(({ bare }) => bare));
  const measure = "`kill` signal to the restore action's start, against a bare signal to an activity";
  yield beside(killMs.before, relative(measure, killMs.now, bareMs, 2));

  const breaches = await inTurns(REPEATS, benches, (bench, index) => breach(bench, spread(index, REPEATS)));
  yield shareOfBefore("Service breach to the restore action's start, 0.1 s poll", mapPair(breaches, median), 1, 85);
  yield* breachesInTrouble(now);
}

export async function crashes({ now: bench }: Pair<Bench>): Promise<Row[]> {
  const { smith, liveFault, timeToRestore } = bench;
  await smith.up();
  const standby = await medianOf(SLOW_REPEATS, async () => {
    // The standby joins late, so the worker that dies is the one that holds the workflows.
    const runId = await liveFault();
    const doomed = smith.worker;
    smith.worker = await smith.startWorker();
    doomed.child.kill('SIGKILL');
    return timeToRestore(runId, () => sendKill(bench));
  });

  const runId = await liveFault({ failsafe_seconds: FAILSAFE_SECONDS });
  const failsafe = smith.journal(runId).failsafe?.process.pid;
  let peakMb = 0;
  const meter = setInterval(() => (peakMb = Math.max(peakMb, megabytes(failsafe, 'VmHWM'))), 10);
  const alone = await timeToRestore(runId, () => {
    smith.worker.child.kill('SIGKILL');
    return smith.server?.stop();
  }).finally(() => clearInterval(meter));
  return [
    within("`kill` just after a worker's death to the restore, with a standby", standby, 3000),
    within(
      `Death of worker and server to the restore, \`failsafe_seconds: ${FAILSAFE_SECONDS}\``,
      alone,
      (FAILSAFE_SECONDS + 2) * 1000,
    ),
    {
      measure: 'Peak memory of that failsafe, through its record and Slack post',
      result: `${peakMb} MB`,
      target: '80 MB',
      met: peakMb <= 80,
    },
  ];
}
