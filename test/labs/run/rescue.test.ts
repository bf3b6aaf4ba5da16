import { describe, expect, test } from 'vitest';
import { signalGroup, stateOf } from '../../../src/platform/processes.js';
import { reservePort } from '../../support/ports.js';
import { useStops } from '../../support/stops.js';
import { until } from '../../support/wait.js';

const { smith, world, liveFault, attached, killWorker, failsafeOf, expectRestored } = await useStops();

describe('a fault is restored with the worker gone', () => {
  async function strand(runId: string) {
    // The worker goes first, or it would start another failsafe.
    await killWorker();
    signalGroup(failsafeOf(runId), 'SIGKILL');
    await until('the failsafe to end', () => stateOf(failsafeOf(runId)) === 'ended');
  }

  test.each([
    ['recover', 0, 'interrupted'],
    ['watch', 4, 'interrupted'],
    ['abort', 0, 'kill_switch'],
    ['worker', undefined, 'interrupted'],
  ])('and the failsafe too, with .inflight cut short: by smith %s', async (command, code, abort_reason) => {
    const runId = await liveFault({}, { failsafe_seconds: 600 });
    if (command === 'recover') expect((await smith.cli('recover')).code).toBe(5);
    await strand(runId);
    smith.enroll();
    smith.write('.inflight', '{"target": "stag');
    expect((await smith.cli('status', '--json')).json.in_flight).toMatchObject({ run_id: runId, stranded: true });
    expect(world.isFaulty()).toBe(true);
    if (command !== 'worker') expect([(await smith.cli(command)).code, world.isFaulty()]).toEqual([code, false]);
    await smith.restartWorker();
    await expectRestored(runId, { abort_reason, restored_by: 'recover' });
  });

  test.each([
    ['worker', 'is down', async () => ({ TEMPORAL_ADDRESS: `127.0.0.1:${await reservePort()}` })],
    ['worker', 'is not set', () => ({ TEMPORAL_ADDRESS: undefined })],
    ['up', 'has no program', () => ({ SMITH_TEMPORAL_CLI: world.path('no-temporal') })],
  ])('and the failsafe too: by smith %s, though Temporal %s', async (command, _, env) => {
    const runId = await liveFault({}, { failsafe_seconds: 600 });
    await strand(runId);
    const { code, stderr } = await smith.spawnWith(await env(), [command]).done;
    expect([code === 0, world.isFaulty()]).toEqual([false, false]);
    expect(stderr).toMatch(/staging-proxy is restored[^]*(Temporal|TEMPORAL)/);
    await expectRestored(runId, { abort_reason: 'interrupted', restored_by: 'recover' });
    await smith.restartWorker();
  });

  test('and the failsafe frozen: by smith worker, though Temporal is frozen too', async () => {
    const runId = await liveFault({}, { failsafe_seconds: 600 });
    await killWorker();
    signalGroup(failsafeOf(runId), 'SIGSTOP');
    process.kill(smith.server!.pid, 'SIGSTOP');
    const worker = smith.spawn('worker');
    try {
      await until('the rescue', () => worker.output().includes('staging-proxy is restored'));
    } finally {
      worker.child.kill('SIGKILL');
      signalGroup(failsafeOf(runId), 'SIGKILL');
      process.kill(smith.server!.pid, 'SIGCONT');
    }
    await expectRestored(runId, { restored_by: 'recover' });
    await smith.restartWorker();
  });

  test('and the failsafe too: by the attached command', async () => {
    const { cli, runId } = await attached();
    await strand(runId);
    expect((await cli.done).code).toBe(4);
    await expectRestored(runId, { abort_reason: 'interrupted', restored_by: 'recover' });
    await smith.restartWorker();
  });

  test("by the injecting host's failsafe, and never by a worker on another host", async () => {
    const runId = await liveFault({}, { failsafe_seconds: 8 });
    const elsewhere = await smith.startWorker({ SMITH_HOST_ID: 'elsewhere' });
    await killWorker();
    await smith.client.workflow.getHandle(runId).cancel();
    await expectRestored(runId, { restored_by: 'failsafe' });
    smith.worker = elsewhere;
  });

  test('by a worker on another host, if the target is host_independent', async () => {
    const runId = await liveFault({}, { host_independent: true, failsafe_seconds: 600 });
    const other = await smith.startWorker({ SMITH_HOST_ID: 'third' });
    await killWorker();
    smith.worker = other;
    await smith.client.workflow.getHandle(runId).cancel();
    await expectRestored(runId, { abort_reason: 'cancelled', restored_by: 'workflow' });
  });

  test('by the failsafe as a service of its own', async () => {
    await killWorker();
    await smith.restartWorker({ SMITH_FAILSAFE: 'service' });
    const service = await smith.serve(['failsafe']);
    const runId = await liveFault({}, { failsafe_seconds: 4 });
    expect(failsafeOf(runId).pid).toBe(service.child.pid);
    await killWorker();
    await expectRestored(runId, { abort_reason: 'interrupted', restored_by: 'failsafe' });
    service.child.kill('SIGTERM');
    expect((await service.done).code).toBe(0);
  });
});

test('nothing is injected while the failsafe service is away', async () => {
  await killWorker();
  await smith.restartWorker({ SMITH_FAILSAFE: 'service' });
  const { json } = await smith.cli('run', 'staging-proxy', '--yes', '--json');
  expect([json.reasons[0], json.restore_confirmed, world.calls()]).toEqual([
    expect.stringContaining('failsafe could not be armed'),
    null,
    [],
  ]);
});
