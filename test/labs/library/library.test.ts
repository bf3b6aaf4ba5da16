// These tests use the library where things go wrong around it, from vitest, and on a Temporal that it did not start.

import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readEngineFile } from '../../../src/platform/temporal/locate.js';
import { useProject } from '../../library/project.js';
import { useStage } from '../../support/stage.js';
import { until } from '../../support/wait.js';

const { smith, world, arrange } = await useStage({ engine: false });
const { project, node, program } = useProject(smith);

const engineStops = () => until('the engine to stop', () => !readEngineFile(smith.root));

test('the fault of a program that crashes is undone', async () => {
  smith.enroll(world.target({ min_hold_seconds: 3 }));
  const crash = `const smith = await openSmith();
    await smith.run('staging-proxy', { onProgress: onceLive(() => process.kill(process.pid, 'SIGKILL')) });`;
  await expect(program(crash)).rejects.toMatchObject({ signal: 'SIGKILL' });
  await engineStops();
  expect([world.calls(), world.isFaulty()]).toEqual([['inject', 'restore'], false]);
});

test.each(['threads', 'forks'])("the example passes in vitest's %s", async (pool) => {
  smith.enroll(world.target({ id: 'web-node-killed' }));
  const before = smith.records().length;
  cpSync('examples/vitest/alert.test.ts', join(project, 'alert.test.ts'));
  await node(['node_modules/vitest/vitest.mjs', 'run', `--pool=${pool}`]);
  expect(smith.records().slice(before)).toMatchObject([{ verdict: 'PASS' }]);
  expect(readEngineFile(smith.root)).toBeUndefined();
});

test('a program that never closes still ends, and so does its engine', async () => {
  expect(await program(`return (await openSmith()).run('staging-proxy');`)).toMatchObject({ verdict: 'PASS' });
  await engineStops();
});

describe('on a Temporal that is up already', () => {
  test('a run that needs approval waits for it, until close()', async () => {
    await smith.up({ ui: false });
    arrange({}, { blast_radius: 'low' });
    const result = await program(`const smith = await openSmith();
      return smith.run('staging-proxy', { onProgress: ({ phase }) => phase === 'awaiting_approval' && smith.close() });`);
    expect(result).toMatchObject({ verdict: 'ABORTED', approved_by: null });
    expect(world.calls()).toEqual([]);
  });

  test('abort() ends the run, and refuses the next', async () => {
    arrange({}, { min_hold_seconds: 80 });
    const found = await program(`const smith = await openSmith();
      let aborting;
      const record = await smith.run('staging-proxy', { onProgress: onceLive(() => (aborting = smith.abort())) });
      return [record, await aborting, await smith.run('staging-proxy')];`);
    expect(found).toMatchObject([
      { verdict: 'ABORTED', restore_confirmed: true },
      { kill_switch: { engaged: true }, broadcast: true },
      { outcome: 'refused', gate: 'kill_switch' },
    ]);
    await smith.cli('resume', '--reason', 'over');
  });

  test("if Temporal dies under a fault, the result is the failsafe's record, and the next run rejects", async () => {
    arrange({}, { min_hold_seconds: 80 });
    const found = await program(`const smith = await openSmith();
      const onProgress = onceLive(() => process.kill(${smith.server!.pid}, 'SIGKILL'));
      return [await smith.run('staging-proxy', { onProgress }), await failure(smith.run('staging-proxy'))];`);
    expect(found).toMatchObject([
      { verdict: 'ABORTED', restore_confirmed: true },
      [1, expect.stringContaining('Temporal cannot be reached')],
    ]);
    expect(world.calls()).toEqual(['inject', 'restore']);
  });
});
