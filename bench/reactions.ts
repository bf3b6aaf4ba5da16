// This module measures how soon the restore starts, with Smith healthy and with parts of it gone.

import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { waitFor } from '../src/adapters/system/wait.js';
import { measureBareWorker } from './bare/baseline.js';
import type { Bench } from './bench.js';
import { medianOf, megabytes, relative, type Row, within } from './figures.js';

const FAILSAFE_SECONDS = 10;
const REPEATS = 15;
const POLL_MS = 100;

const sendKill = ({ smith }: Bench): Promise<void> => smith.client.workflow.getHandle('smith-control').signal('kill');

/** Waits until this share of a poll has passed since the service was last read. */
async function reachPoint({ world }: Bench, share: number): Promise<void> {
  const reads = world.serviceReads.length;
  await waitFor(() => world.serviceReads.length > reads, 10_000, 1);
  await sleep(share * POLL_MS);
}

export async function reactions(bench: Bench): Promise<Row[]> {
  const { smith, world, liveFault, timeToRestore } = bench;
  await smith.up();
  const breachWith = (trouble: () => unknown, mend: () => unknown, repeats = REPEATS): Promise<number> =>
    medianOf(repeats, async (index) => {
      const runId = await liveFault();
      await trouble();
      // Spread evenly, since the median of a few random points can be off by a quarter of the poll.
      await reachPoint(bench, (index + 0.5) / repeats);
      return timeToRestore(runId, () => world.set({ service: 'down' }), mend);
    });
  const signal = (name: NodeJS.Signals) => (): boolean => smith.worker.child.kill(name);
  const nothing = (): void => undefined;
  const large = stringify(
    { targets: Array.from({ length: 10_000 }, (_, index) => world.target({ id: `proxy-${index}` })) },
    { aliasDuplicateObjects: false },
  );
  let parsing: Promise<unknown> | undefined;
  const parse = async (): Promise<void> => {
    smith.write('registry.yaml', `${large}# ${Date.now()}\n`);
    parsing = (await smith.submit('proxy-1')).result();
    await sleep(500);
  };

  const breach = await breachWith(nothing, nothing);
  const frozen = await breachWith(signal('SIGSTOP'), signal('SIGCONT'));
  const killed = await breachWith(signal('SIGKILL'), () => smith.restartWorker());
  const kill = await medianOf(REPEATS, async () => timeToRestore(await liveFault(), () => sendKill(bench)));
  const { signalMs } = await measureBareWorker(smith);
  const busy = await breachWith(parse, () => parsing, 7);
  return [
    within("Service breach to the restore action's start, 0.1 s poll", breach, 80),
    within('The same with the worker frozen', frozen, 100),
    within('The same with the worker killed', killed, 100),
    within('The same with the worker parsing 10,000 targets', busy, 100),
    relative("`kill` signal to the restore action's start, against a bare signal to an activity", kill, signalMs, 3),
  ];
}

export async function crashes(bench: Bench): Promise<Row[]> {
  const { smith, liveFault, timeToRestore } = bench;
  await smith.up();
  const standby = await medianOf(5, async () => {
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
