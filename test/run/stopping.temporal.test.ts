import { existsSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { saveHistory } from '../support/releases.js';
import { useStops } from '../support/stops.js';
import { until } from '../support/wait.js';

const { smith, world, liveFault, attached, expectRestored } = await useStops();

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
