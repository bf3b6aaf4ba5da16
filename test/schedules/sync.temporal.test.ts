import { randomUUID } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';
import { afterAll, beforeAll, beforeEach, expect, it } from 'vitest';
import { type DevServer, startDevServer } from '../../src/platform/temporal/dev-server.js';
import { findTemporal } from '../../src/platform/temporal/temporal-program.js';
import { listSchedules, setPaused, syncSchedules } from '../../src/schedules/sync.js';
import { read, registryOf, type Typed } from '../registry/files.js';

let server: DevServer;
let client: Client;
let queue: string;

beforeAll(async () => {
  server = await startDevServer({ program: await findTemporal(), ui: false });
  client = new Client({ connection: await Connection.connect({ address: server.address }) });
});
afterAll(async () => {
  await client?.connection.close();
  await server?.stop();
});
beforeEach(() => void (queue = `q${randomUUID().slice(0, 8)}`));

const on = (id: string, cron = '0 10 1 1 *'): Typed => ({ id, schedule: `{cron: "${cron}", timezone: Europe/Berlin}` });
const handle = (target: string) => client.schedule.getHandle(`${queue}-schedule-${target}`);

async function sync(entries: Typed[] | string, onQueue = queue) {
  const registry = read(typeof entries === 'string' ? entries : registryOf(...entries));
  const states = await syncSchedules({ client, queue: onQueue }, registry);
  return Object.fromEntries(states.map((state) => [state.target, state.sync]));
}

/** Waits for the server's list, which lags. */
async function listed(count: number, onQueue = queue) {
  await expect.poll(() => listSchedules({ client, queue: onQueue }, read('')), { timeout: 30_000 }).toHaveLength(count);
}

it('adds, changes and removes schedules, and changes nothing when repeated', async () => {
  const first = [on('aa'), on('bb', '*/20 9-16 1,15 jan-mar mon-fri'), on('cc'), on('dd', '@weekly'), { id: 'ee' }];
  expect(await sync(first)).toEqual({ aa: 'add', bb: 'add', cc: 'add', dd: 'add' });
  expect(await sync(first)).toEqual({ aa: 'none', bb: 'none', cc: 'none', dd: 'none' });
  expect(await handle('aa').describe()).toMatchObject({
    action: { taskQueue: queue, args: [{ target: 'aa', requested_by: 'schedule', scheduled: true }] },
    policies: { overlap: 'SKIP', catchupWindow: 10_000 },
    info: { lastUpdatedAt: undefined },
  });

  await listed(4);
  const second = [on('aa', '0 11 1 1 *'), { id: 'bb' }, { ...on('cc'), enabled: 'false' }];
  expect(await sync(second)).toEqual({ aa: 'change', bb: 'remove', cc: 'remove', dd: 'remove' });
  expect(await sync(second)).toEqual({ aa: 'none' });
  expect((await handle('aa').describe()).info.nextActionTimes[0]?.toISOString()).toMatch(/-01-01T10:00:00/);
});

it('fires on either kind of day when both are given, as cron does', async () => {
  await sync([on('aa', '0 12 13 * 7')]);
  const { nextActionTimes } = (await handle('aa').describe()).info;
  expect(nextActionTimes.filter((time) => time.getUTCDate() !== 13 && time.getUTCDay() !== 0)).toEqual([]);
  expect(nextActionTimes.some((time) => time.getUTCDate() !== 13)).toBe(true);
  expect(nextActionTimes.some((time) => time.getUTCDate() === 13)).toBe(true);
});

it('keeps a pause through a change, and undoes an edit made on the server', async () => {
  const registry = read(registryOf(on('aa'), on('bb')));
  const pause = (paused: boolean, target?: string) =>
    setPaused({ client, queue }, registry, { paused, target, note: 'n' });
  await sync([on('aa'), on('bb')]);
  expect(await pause(true, 'aa')).toMatchObject([{ target: 'aa', paused: true, next_run: null }]);
  await handle('aa').update((old) => ({ ...old, policies: { overlap: 'ALLOW_ALL' } }));
  expect(await sync([on('aa'), on('bb')])).toEqual({ aa: 'change', bb: 'none' });
  expect(await listSchedules({ client, queue }, registry)).toMatchObject([{ paused: true }, { paused: false }]);
  expect(await pause(false)).toMatchObject([{ paused: false }, { paused: false }]);
  await expect(pause(true, 'zz')).rejects.toThrow('has no schedule');
});

it('removes nothing because a registry or an entry is broken', async () => {
  await sync([on('aa')]);
  await listed(1);
  for (const broken of ['targets: [', [on('aa', 'soon')], [on('?')], [{ ...on('aa'), enabled: 'yes' }]]) {
    expect(await sync(broken)).toEqual({ aa: 'held' });
  }
  expect(await sync([on('aa')])).toEqual({ aa: 'none' });
});

it("never touches another installation's schedule, even one whose id looks like its own", async () => {
  const other = `${queue}-schedule-x`;
  await sync([on('aa')], other);
  await listed(1, other);
  expect(await sync([])).toEqual({});
  expect(await sync([on('x-schedule-aa', '@daily')])).toEqual({ 'x-schedule-aa': 'taken' });
  expect(await sync([on('aa')], other)).toEqual({ aa: 'none' });
});
