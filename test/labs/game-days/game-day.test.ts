import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { startLab } from '../../../examples/haproxy/lab.js';
import { readDay } from '../../../src/game-days/day-file.js';
import { readEngineFile } from '../../../src/platform/temporal/locate.js';
import { Installation } from '../../support/installation.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { World } from '../../support/world.js';
import { operate, PROXY_PROGRAMS } from '../support/operator.js';

describe.skipIf(!has(...PROXY_PROGRAMS))('a game day on real HAProxy, Prometheus and Alertmanager', () => {
  const operator = operate(startLab);

  test('survives a killed worker between two runs and during one, and ends at smith abort', async () => {
    const { smith } = operator;
    const registry = parse(readFileSync(smith.root.registry, 'utf8'));
    const like = (original: string, id: string, min_hold_seconds = 0) => ({
      ...registry.targets.find((target: { id: string }) => target.id === original),
      ...{ id, min_hold_seconds, blast_radius: 'trivial' },
    });
    const targets = [
      like('web-node-killed', 'one'),
      like('billing-fails-closed', 'two'),
      like('web-node-killed', 'three', 3),
      like('billing-fails-closed', 'four', 55),
      like('web-node-killed', 'five'),
    ];
    writeFileSync(smith.root.registry, stringify({ ...registry, targets }, { aliasDuplicateObjects: false }));
    const injected = () => smith.audit().flatMap(({ event, target }) => (event === 'inject' ? target : []));
    const killWorker = async () => {
      smith.worker.child.kill('SIGKILL');
      await smith.worker.done;
    };
    const observing = (target: string) => smith.phase(`${readDay(smith.root)!.id}-${target}`, 'observing');

    const running = smith.cli('run', '--all', '--yes', '--json');
    await until('the first run to end', () => readDay(smith.root)?.turns[0]?.result, 120_000);
    await killWorker();
    expect(injected()).toEqual(['one']);
    await smith.restartWorker();

    await until('the second run to end', () => readDay(smith.root)?.turns[1]?.result, 120_000);
    await observing('three');
    await killWorker();
    await smith.restartWorker();

    await until('the third run to end', () => readDay(smith.root)?.turns[2]?.result, 120_000);
    await observing('four');
    expect((await smith.cli('abort')).code).toBe(0);

    const { code, json } = await running;
    expect(json.runs).toMatchObject([
      { target: 'one', verdict: 'PASS' },
      { target: 'two', verdict: 'PASS' },
      { target: 'three', restore_confirmed: true },
      { target: 'four', abort_reason: 'kill_switch', restore_confirmed: true },
      { target: 'five', outcome: 'refused', gate: 'kill_switch' },
    ]);
    expect([code, injected(), smith.records().length]).toEqual([4, ['one', 'two', 'three', 'four'], 4]);
    expect((await smith.cli('verify')).code).toBe(0);
  }, 400_000);
});

test('the engine that a detached game day started stays up for all of it, and then stops', async ({
  onTestFinished,
}) => {
  const [smith, world] = [await Installation.create(), await World.start()];
  onTestFinished(async () => {
    await smith.close();
    await world.close();
  });
  smith.enroll(world.target({ id: 'first' }), world.target({ id: 'second', blast_radius: 'low' }));
  const { json } = await smith.cli('run', '--all', '--yes', '--detach', '--json');
  await until('the day to wait', () => readDay(smith.root)?.phase === 'awaiting_approval');
  expect((await smith.cli('status', '--json')).json.game_day).toMatchObject({
    id: json.run_id,
    phase: 'awaiting_approval',
  });
  expect((await smith.cli('approve')).code).toBe(0);
  await until('the engine to stop', () => !readEngineFile(smith.root), 110_000);
  expect((await smith.cli('watch', '--json')).json.runs).toMatchObject([{ verdict: 'PASS' }, { verdict: 'PASS' }]);
  expect((await smith.cli('run', '--due', '--json')).json).toEqual({ runs: [] });
});
