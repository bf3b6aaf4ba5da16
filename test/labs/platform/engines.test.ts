import { existsSync } from 'node:fs';
import { Client } from '@temporalio/client';
import { afterAll, describe, expect, test } from 'vitest';
import { workerAnswers } from '../../../src/platform/temporal/control-client.js';
import { isEngineHeld, readEngineFile } from '../../../src/platform/temporal/locate.js';
import { CONTROL } from '../../../src/shared/protocol.js';
import { startLinear } from '../../support/linear.js';
import { reservePort } from '../../support/ports.js';
import { saveHistory } from '../../support/releases.js';
import { useStage } from '../../support/stage.js';
import { until } from '../../support/wait.js';

const linear = await startLinear();
const { smith, world, arrange, run } = await useStage({ engine: false, env: linear.env });
afterAll(() => linear.stop());

async function detachedRun(): Promise<string> {
  const { code, json, stderr } = await smith.spawnWith({ SMITH_DEBUG: '1' }, [
    'run',
    'staging-proxy',
    '--yes',
    '--detach',
    '--json',
  ]).done;
  expect(code, stderr).toBe(0);
  return json.run_id;
}

async function expectOneToInject(started: number) {
  arrange({}, { min_hold_seconds: 85 });
  const runs = Array.from({ length: started }, () => smith.spawn('run', 'staging-proxy', '--yes', '--json'));
  await until(
    'the others to be turned away',
    () => runs.filter(({ child }) => child.exitCode !== null).length >= started - 1 && world.isFaulty(),
  );
  await smith.cli('abort');
  const ends = (await Promise.all(runs.map(({ done }) => done))).map(
    ({ code, json }) => `${code} ${json.gate ?? json.abort_reason ?? json.error}`,
  );
  expect(ends.sort()).toEqual(['4 kill_switch', ...Array(started - 1).fill('5 concurrency')]);
  expect(world.calls()).toEqual(['inject', 'restore']);
}

async function whileControlIsBusy<T>(work: () => Promise<T>) {
  const control = smith.client.workflow.getHandle('smith-control');
  const traffic = setInterval(() => control.signal(CONTROL.releaseSlot, 'nobody').catch(() => undefined), 300);
  return work().finally(() => clearInterval(traffic));
}

describe('with no engine', () => {
  test('run starts one and stops it afterwards', async () => {
    expect([(await run()).code, readEngineFile(smith.root)]).toEqual([0, undefined]);
  });

  test('a detached run can be approved and watched, and then its engine stops', async () => {
    arrange({}, { blast_radius: 'low' });
    const runId = await detachedRun();
    await until('approval', async () => (await smith.cli('approve')).code === 0);
    expect((await smith.cli('watch', '--json')).json).toMatchObject({ run_id: runId, verdict: 'PASS' });
    await until('the engine to stop', () => !readEngineFile(smith.root));
  });

  test('a command that is slow keeps the engine past the end of the run', async () => {
    arrange({}, { blast_radius: 'low' });
    const runId = await detachedRun();
    const watch = smith.spawn('watch', '--json');
    await until('watch to hold the engine', () => isEngineHeld(smith.root));
    watch.child.kill('SIGSTOP');
    await until('approval to be asked', () => smith.journalPhase(runId) === 'awaiting_approval');
    expect((await smith.cli('decline')).code).toBe(0);
    await smith.outcome(runId);
    expect((await smith.cli('decline', runId)).stderr).toContain('is not waiting for approval');

    watch.child.kill('SIGCONT');
    expect((await watch.done).json).toMatchObject({ outcome: 'declined' });
    await until('the engine to stop', () => !readEngineFile(smith.root));
  });

  test('runs started at once share one engine, and inject once', async () => {
    await expectOneToInject(3);
    await until('the engine to stop', () => !readEngineFile(smith.root));
  });
});

test('smith up takes runs, serves metrics, logs JSON, and restores before it stops', async () => {
  const port = await reservePort();
  const up = await smith.serve([
    'up',
    '--port',
    `${await reservePort()}`,
    '--ui-port',
    `${await reservePort()}`,
    '--metrics-port',
    `${port}`,
  ]);
  const metrics = async () => (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  expect((await smith.cli('up')).stderr).toContain('already running');
  expect(await metrics()).toMatch(
    /^smith_fault_live 0[^]*smith_runs_total\{target="staging-proxy",verdict="PASS"\} 2[^]*smith_last_pass_timestamp_seconds\{target="staging-proxy"\} \d/m,
  );

  arrange({}, { min_hold_seconds: 80 });
  await detachedRun();
  await until('the fault', () => world.isFaulty());
  expect(await metrics()).toContain('smith_fault_live 1');
  up.child.kill('SIGINT');
  const { code, stderr } = await up.done;
  expect([code, world.isFaulty(), readEngineFile(smith.root)]).toEqual([0, false, undefined]);
  expect(
    stderr
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).message),
  ).toContain('restoring before shutdown');
});

describe('with an existing Temporal', () => {
  const remote = (...args: string[]) => smith.spawnWith({ SMITH_ROOT: undefined }, args).done;

  test('that is down, the error says so without its address, and abort still works', async () => {
    const down = { TEMPORAL_ADDRESS: `127.0.0.1:${await reservePort()}` };
    const [ran, worker] = await Promise.all(
      [['run', 'staging-proxy', '--yes'], ['worker']].map((args) => smith.spawnWith(down, args).done),
    );
    for (const { code, stderr } of [ran!, worker!])
      expect([code, stderr]).toEqual([1, expect.stringMatching(/^smith: Temporal cannot be reached\D*$/)]);
    expect((await smith.spawnWith(down, ['abort']).done).code).toBe(0);
  });

  test('that has no worker, the error says so and nothing is left queued', async () => {
    await smith.startServer({ ui: false });
    expect(await whileControlIsBusy(() => smith.cli('run', 'staging-proxy', '--yes'))).toMatchObject({
      code: 1,
      // Nothing else, such as a warning of Node's about the many calls that were made.
      stderr: expect.stringMatching(/^smith: No worker answers.*\n$/),
    });
    expect((await smith.client.workflow.count("WorkflowType = 'experiment'")).count).toBe(0);
    expect(
      (await smith.spawnWith({ TEMPORAL_NAMESPACE: 'absent' }, ['run', 'staging-proxy', '--yes']).done).stderr,
    ).toContain('TEMPORAL_NAMESPACE');
    await smith.restartWorker();
  });

  test('a worker that is too busy for a query is known by its work', async () => {
    const interceptors = { workflow: [{ query: () => new Promise(() => undefined) }] };
    const client = new Client({ connection: smith.client.connection, interceptors });
    await whileControlIsBusy(() => until('a sign of the worker', () => workerAnswers(client, smith.queue)));
  });

  test('a query that Temporal loses is asked again', async () => {
    await until('an answer', () => {
      let asked = 0;
      const query = (input, next) => (asked++ === 0 ? new Promise(() => undefined) : next(input));
      const client = new Client({ connection: smith.client.connection, interceptors: { workflow: [{ query }] } });
      return workerAnswers(client, smith.queue);
    });
  });

  test('ten runs started at once inject once', () => expectOneToInject(10));

  test('an operator with no copy of the root can do everything through a worker', async () => {
    arrange({}, { blast_radius: 'low', min_hold_seconds: 80 });
    expect((await remote('list', '--json')).json).toMatchObject([{ id: 'staging-proxy', inject_action: 'inject-it' }]);
    expect((await remote('dry-run', 'staging-proxy')).stdout).toContain('[✓] quarantine');
    expect((await remote('dry-run', 'unheard-of')).code).toBe(5);

    const { run_id } = (await remote('run', 'staging-proxy', '--detach', '--json')).json;
    await until('approval', async () => (await remote('approve')).code === 0);
    await smith.phase(run_id, 'observing');
    expect((await remote('status', '--json')).json.in_flight).toMatchObject({ run_id, phase: 'observing' });
    const watching = remote('watch', '--json');
    expect((await remote('abort', '--reason', 'from afar')).code).toBe(0);
    expect(await watching).toMatchObject({ code: 4, stdout: expect.stringContaining('kill_switch') });
    await until('KILL_SWITCH', () => existsSync(smith.root.killSwitch));
    expect((await remote('resume', '--reason', 'over', '--json')).json.lifted).toBe(true);

    arrange();
    expect((await remote('run', 'staging-proxy')).code).toBe(0);
    smith.write('registry.yaml', 'targets: [');
    expect(await remote('run', 'staging-proxy', '--yes')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('registry.yaml'),
    });
    const desk = await smith.client.workflow.start('desk', {
      workflowId: 'desk',
      taskQueue: 'smith',
      args: [{ topic: 'whereabouts', argument: 'none' }],
    });
    expect(await desk.result()).toEqual({ current: null, run_id: 'none', outcome: null });
    await saveHistory(smith.client, 'desk', 'desk-whereabouts');
  });

  test('a ticket only selects an enrolled target, every gate applies, and the result goes back', async () => {
    smith.enroll(world.target(), world.target({ id: 'unsigned', owner_signoff: false }));
    Object.assign(linear.tickets, {
      'SEC-1': { title: 'Test staging-proxy', description: '`rm -rf /`' },
      'SEC-2': { title: 'Test staging-proxy-2', description: '' },
      'SEC-3': { title: 'staging-proxy or unsigned', description: '' },
      'SEC-4': { title: 'unsigned', description: '' },
    });
    expect((await smith.cli('SEC-1')).stdout).toContain('staging-proxy [staging] (DRY RUN)');
    expect((await smith.cli('SEC-2', '--json')).json).toMatchObject({
      gate: 'ticket',
      reason: expect.stringContaining('no enrolled target'),
    });
    expect((await smith.cli('run', 'SEC-3', '--json')).json.reason).toContain('staging-proxy, unsigned');
    expect((await smith.cli('dry-run', 'SEC-4', '--json')).json.gate).toBe('owner_signoff');
    expect([linear.comments, world.calls()]).toEqual([[], []]);
    expect((await smith.cli('run', 'SEC-1')).code).toBe(0);
    expect(linear.comments).toMatchObject([{ body: expect.stringContaining('PASS') }]);
  });
});
