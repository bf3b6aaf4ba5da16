import { existsSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { signalGroup, stateOf } from '../../src/adapters/system/processes.js';
import type { Recorded } from '../../src/domain/run.js';
import { saveHistory } from '../support/releases.js';
import { useStage } from '../support/stage.js';
import { until } from '../support/wait.js';

const { smith, world, arrange, liveFault } = await useStage();

async function expectRestored(runId: string, expected: object) {
  expect(((await smith.outcome(runId)) as Recorded).record).toMatchObject({
    verdict: 'ABORTED',
    restore_confirmed: true,
    ...expected,
  });
  expect([world.isFaulty(), existsSync(smith.root.inflight), world.calls()]).toEqual([
    false,
    false,
    ['inject', 'restore'],
  ]);
}

async function killWorker() {
  smith.worker.child.kill('SIGKILL');
  await smith.worker.done;
}

const failsafeOf = (runId: string) => smith.journal(runId).failsafe!.process;
const attached = async () => {
  arrange({ restore: 'slow' }, { min_hold_seconds: 80 });
  const cli = smith.spawn('run', 'staging-proxy', '--yes', '--json');
  await until('the fault', () => cli.output().includes('The probe turned'));
  return { cli, runId: /Run (\S+)/.exec(cli.output())![1]! };
};

describe('a live fault is restored on', () => {
  test('smith abort', async () => {
    const runId = await liveFault();
    expect((await smith.cli('abort', '--json')).json.broadcast).toBe(true);
    await expectRestored(runId, { abort_reason: 'kill_switch' });
  });

  test('the kill signal, which also writes the file', async () => {
    const runId = await liveFault();
    await smith.client.workflow.getHandle('smith-control').signal('kill', { by: 'on-call', reason: 'incident' });
    await expectRestored(runId, { abort_reason: 'kill_switch' });
    await until('its audit line', () =>
      smith.audit().some((line) => line.event === 'kill_switch_engaged' && line.by === 'on-call'),
    );
    expect(existsSync(smith.root.killSwitch)).toBe(true);
    await smith.phase(runId, 'done');
    await saveHistory(smith.client, runId, 'experiment-killed');
    await saveHistory(smith.client, 'smith-control', 'control-killed');
  });

  test('an empty KILL_SWITCH, whose making and deleting by hand are audited', async () => {
    const runId = await liveFault();
    const lines = smith.audit().length;
    const switchings = () =>
      smith
        .audit()
        .slice(lines)
        .filter(({ event }) => event.startsWith('kill_switch'))
        .map(({ event }) => event);
    smith.write('KILL_SWITCH', '');
    await expectRestored(runId, { abort_reason: 'kill_switch' });
    await until('the engagement', () => switchings().length > 0);
    rmSync(smith.root.killSwitch);
    await until('the lifting', () => switchings().length > 1);
    expect(switchings()).toEqual(['kill_switch_engaged', 'kill_switch_lifted']);
  });

  test('a blackout that appears', async () => {
    const runId = await liveFault();
    smith.write('blackout.yaml', 'windows: [{ name: incident, start: 2020-01-01, end: 2099-01-01 }]');
    await expectRestored(runId, { abort_reason: 'blackout' });
  });

  test('terminate, by the guard', async () => {
    const runId = await liveFault();
    await smith.client.workflow.getHandle(runId).terminate();
    await expectRestored(runId, { abort_reason: 'interrupted', restored_by: 'guard' });
    await smith.client.workflow.getHandle(`${runId}-guard`).result();
    await saveHistory(smith.client, `${runId}-guard`, 'guard-terminated');
  });

  test('Ctrl-C, before the command exits', async () => {
    const { cli } = await attached();
    cli.child.kill('SIGINT');
    const { code, json } = await cli.done;
    expect([code, json.abort_reason, world.isFaulty()]).toEqual([4, 'cancelled', false]);
  });

  test('a second Ctrl-C, after the command has left', async () => {
    const { cli, runId } = await attached();
    cli.child.kill('SIGTERM');
    await until('the first to be heard', () => cli.output().includes('Aborting'));
    await until('the second to be heard', () => !cli.child.kill('SIGINT') || cli.output().includes('run_id'));
    expect((await cli.done).json.run_id).toBe(runId);
    await expectRestored(runId, { abort_reason: 'cancelled' });
  });

  test("the worker's SIGTERM, before it exits", async () => {
    const runId = await liveFault();
    smith.worker.child.kill('SIGTERM');
    expect([(await smith.worker.done).code, world.isFaulty()]).toEqual([0, false]);
    await expectRestored(runId, { abort_reason: 'interrupted', restored_by: 'workflow' });
    await smith.restartWorker();
  });
});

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

  test('and the failsafe too: by the attached command', async () => {
    const { cli, runId } = await attached();
    await strand(runId);
    expect((await cli.done).code).toBe(4);
    await expectRestored(runId, { abort_reason: 'interrupted', restored_by: 'recover' });
    await smith.restartWorker();
  });

  test('by the failsafe at a breach, while the worker is frozen', async () => {
    const runId = await liveFault({}, { failsafe_seconds: 600, service_poll_interval_seconds: 0.1 });
    smith.worker.child.kill('SIGSTOP');
    world.set({ service: 'down' });
    await until('the restore', () => !world.isFaulty()).finally(() => smith.worker.child.kill('SIGCONT'));
    await expectRestored(runId, { abort_reason: 'blast_radius_exceeded', restored_by: 'failsafe' });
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
