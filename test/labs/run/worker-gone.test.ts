import { existsSync, readFileSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { identify, signalGroup, stateOf } from '../../../src/platform/processes.js';
import { useStops } from '../../support/stops.js';
import { until } from '../../support/wait.js';

const { smith, world, liveFault, killWorker, failsafeOf, expectRestored } = await useStops();

describe('with the worker gone, it is restored', () => {
  test('by the failsafe, on the kill switch, long before the lease expires', async () => {
    const runId = await liveFault({}, { failsafe_seconds: 600 });
    await killWorker();
    await smith.cli('abort');
    await until('the restore', () => smith.journal(runId).restoration);
    await smith.restartWorker();
    await expectRestored(runId, { abort_reason: 'kill_switch', restored_by: 'failsafe' });
  });

  test('by a second failsafe, after the first was killed', async () => {
    const runId = await liveFault({}, { failsafe_seconds: 4 });
    const first = failsafeOf(runId);
    signalGroup(first, 'SIGKILL');
    await until('another failsafe', () => failsafeOf(runId).pid !== first.pid);
    await killWorker();
    await expectRestored(runId, { abort_reason: 'interrupted', restored_by: 'failsafe' });
    await until('the failsafe to exit', () => stateOf(failsafeOf(runId)) === 'ended');
    await smith.restartWorker();
  });

  test("by the failsafe, even if the run's private files were deleted", async () => {
    const runId = await liveFault({}, { failsafe_seconds: 4 });
    await killWorker();
    for (const path of [smith.root.local, smith.root.inflight]) rmSync(path, { recursive: true, maxRetries: 5 });
    await expectRestored(runId, { restored_by: 'failsafe' });
    await smith.restartWorker();
  });

  test('by the failsafe at a breach, while the worker is frozen', async () => {
    const runId = await liveFault({}, { failsafe_seconds: 600, service_poll_interval_seconds: 0.1 });
    smith.worker.child.kill('SIGSTOP');
    world.set({ service: 'down' });
    await until('the restore', () => !world.isFaulty()).finally(() => smith.worker.child.kill('SIGCONT'));
    await expectRestored(runId, { abort_reason: 'blast_radius_exceeded', restored_by: 'failsafe' });
  });
});

test('a spare failsafe takes the next run, is not needed for one, and ends with its worker', async () => {
  await killWorker();
  await smith.restartWorker();
  const { pid } = smith.worker.child;
  const used: number[] = [];
  const spare = () =>
    until('a spare', () => {
      const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
      const idle = children.filter((child) => !used.includes(Number(child)));
      const found = idle.find((child) => readFileSync(`/proc/${child}/cmdline`, 'utf8').includes('failsafe.js'));
      return found && identify(Number(found));
    });
  const abortedRun = async () => {
    const runId = await liveFault();
    used.push(failsafeOf(runId).pid);
    await smith.client.workflow.getHandle(runId).cancel();
    await expectRestored(runId, { abort_reason: 'cancelled' });
    return failsafeOf(runId);
  };

  const first = await spare();
  expect(await abortedRun()).toEqual(first);

  const lost = await spare();
  signalGroup(lost, 'SIGKILL');
  await until('the spare to be gone', () => !existsSync(`/proc/${lost.pid}`));
  expect(await abortedRun()).not.toEqual(lost);

  const last = await spare();
  await killWorker();
  await until('the spare to end', () => stateOf(last) === 'ended');
});
