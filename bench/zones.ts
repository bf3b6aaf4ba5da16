// This module measures a zone's reaction beside a local run's, and what 50 zones cost control.

import { cpSync, mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { publicKeyPath, rootAt } from '../src/platform/root.js';
import { zoneQueue } from '../src/shared/protocol.js';
import { initZone } from '../src/zones/keys.js';
import { openZone } from '../src/zones/zone-host.js';
import { type Host, startEstate } from '../test/labs/zones/estate.js';
import { until } from '../test/support/wait.js';
import { SETTLE_MS } from './bench.js';
import { median, medianOf, megabytes, ms, relative, type Row } from './figures.js';
import { reachPoint, spread } from './reactions.js';

const ZONES = 50;
const BREACHES = 10;
const REPEATS = 3;
const QUICK = { baseline_samples: 1, service_poll_interval_seconds: 0.1 };

type Estate = Awaited<ReturnType<typeof startEstate<'dmz'>>>;

async function breachOn({ world, id }: Host, estate: Estate, share: number): Promise<number> {
  const { smith } = estate.control;
  world.reset();
  const { workflowId: runId } = await smith.submit(id);
  await until('the fault', world.isFaulty);
  await sleep(SETTLE_MS);
  await reachPoint({ world }, share);
  const struckAt = Date.now();
  world.set({ service: 'down' });
  await until('the restore', () => world.calls().includes('restore'));
  const elapsedMs = statSync(world.path('calls')).mtimeMs - struckAt;
  world.set({ service: 'up' });
  await smith.outcome(runId);
  return elapsedMs;
}

async function breaches(estate: Estate): Promise<Row> {
  const { hosts, dmz, control } = estate;
  estate.enroll(...hosts.map((host) => host.target({ ...QUICK, min_hold_seconds: 80, poll_interval_seconds: 1 })));
  const [local, inZone]: [number[], number[]] = [[], []];
  // In turns, so that both meet the same load.
  for (let index = 0; index < BREACHES; index++) {
    local.push(await breachOn(control, estate, spread(index, BREACHES)));
    inZone.push(await breachOn(dmz, estate, spread(index, BREACHES)));
  }
  return relative(
    "Service breach to the restore's start in a zone, against a local run",
    median(inZone),
    median(local),
    1.2,
  );
}

/** Each has a checkout, a key and a queue of its own, and all answer from this process. Gives how to stop them. */
async function addZones(estate: Estate, names: string[]): Promise<() => Promise<void>> {
  const { smith, dir } = estate.control;
  process.env.XDG_STATE_HOME = join(dir, '..', 'state');
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const connection = await NativeConnection.connect({ address: smith.address });
  const workers: Worker[] = [];
  for (const name of names) {
    const root = rootAt(join(dir, '..', name));
    mkdirSync(root.home, { recursive: true });
    initZone(root, name, false);
    cpSync(publicKeyPath(root, name), publicKeyPath(smith.root, name));
    cpSync(publicKeyPath(smith.root, 'control'), publicKeyPath(root, 'control'));
    for (const file of ['registry.yaml', 'act.sh']) cpSync(join(smith.root.home, file), join(root.home, file));
    const activities = { answerControl: openZone(root, name, {}).answer };
    workers.push(await Worker.create({ connection, taskQueue: zoneQueue(smith.queue, name), activities }));
  }
  const running = Promise.all(workers.map((worker) => worker.run()));
  return async () => {
    for (const worker of workers) worker.shutdown();
    await running;
    await connection.close();
  };
}

interface Costs {
  listMs: number;
  listMb: number;
  runMs: number;
  workerMb: number;
}

async function costsAt({ control: { smith }, dmz }: Estate, zones: number): Promise<Costs> {
  let listMb = 0;
  const list = async (): Promise<number> => {
    const [startedAt, { child, done }] = [Date.now(), smith.spawn('zone', 'list', '--json')];
    const meter = setInterval(() => (listMb = Math.max(listMb, megabytes(child.pid, 'VmHWM'))), 20);
    const listed = await done.finally(() => clearInterval(meter));
    if (listed.code !== 0 || (listed.json as { zones: unknown[] }).zones.length !== zones)
      throw new Error(`Not all ${zones} zones answered: ${listed.stdout}${listed.stderr}`);
    return Date.now() - startedAt;
  };
  const run = async (): Promise<number> => {
    dmz.world.reset();
    const startedAt = Date.now();
    const outcome = await smith.outcome(await smith.start(dmz.id));
    if (outcome.outcome !== 'recorded' || outcome.record.verdict !== 'PASS') throw new Error('A run did not pass.');
    return Date.now() - startedAt;
  };
  // Left out, since each zone parses its registry then, and here they would do so in turn.
  await smith.cli('zone', 'list');
  const [listMs, runMs] = [await medianOf(REPEATS, list), await medianOf(REPEATS, run)];
  return { listMs, listMb, runMs, workerMb: megabytes(smith.worker.child.pid, 'VmRSS') };
}

async function manyZones(estate: Estate): Promise<Row[]> {
  const { dmz } = estate;
  estate.enroll(dmz.target(QUICK));
  const one = await costsAt(estate, 1);
  const names = Array.from({ length: ZONES - 1 }, (_, index) => `zone-${index}`);
  estate.enroll(dmz.target(QUICK), ...names.map((zone) => dmz.target({ ...QUICK, id: `${zone}-proxy`, zone })));
  const stop = await addZones(estate, names);
  const many = await costsAt(estate, ZONES).finally(stop);
  return [
    {
      measure: `\`smith zone list\`, ${ZONES} zones`,
      result: `${ms(many.listMs)}, ${many.listMb} MB (one zone: ${ms(one.listMs)}, ${one.listMb} MB)`,
      target: '5.00 s, 300 MB',
      met: many.listMs <= 5000 && many.listMb <= 300,
    },
    relative(`A whole run in one of ${ZONES} zones, against the only zone`, many.runMs, one.runMs, 1.2),
    {
      measure: `Memory of control's worker with ${ZONES} zones`,
      result: `${many.workerMb} MB (one zone: ${one.workerMb} MB)`,
      target: '300 MB',
      met: many.workerMb <= 300,
    },
  ];
}

export async function* measureZones(): AsyncIterable<Row> {
  const estate = await startEstate({ dmz: 0 });
  try {
    await estate.up();
    yield await breaches(estate);
    yield* await manyZones(estate);
  } finally {
    await estate.close();
  }
}
