// These tests are about restores that seem done and are not: a fault that lands after its restore, and a script that
// somebody has edited since its run.

import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import type { Recorded } from '../../../src/run/run-request.js';
import { useStage } from '../../support/stage.js';
import { until } from '../../support/wait.js';

const { smith, world, arrange, run } = await useStage();

describe.each([
  ['has succeeded', 'exit 0'],
  ['has failed', 'exit 28'],
  ['was ended', 'exec sleep 60'],
])('a run that stops after its inject %s, and before the fault has landed', (_, ending) => {
  async function stopEarly(detect_sla_seconds: number) {
    const inject = { name: 'request-it', run: ['sh', '-c', `: >"$0"; ${ending}`, world.path('requested')] };
    rmSync(world.path('requested'), { force: true });
    arrange({}, { inject, fault_check: world.action('check'), detect_sla_seconds });
    const runId = await smith.start('staging-proxy');
    await until('the request', () => existsSync(world.path('requested')));
    if (ending.startsWith('exit')) await until('the inject to end', () => smith.journal(runId).injectEnded);
    await smith.client.workflow.getHandle(runId).cancel();
    await until('the restore', () => world.calls().includes('restore'));
    return runId;
  }

  test('restores again when it lands', async () => {
    const runId = await stopEarly(20);
    await until('a confirmation to have had its time', () => Date.now() > smith.journal(runId).restoreAt! + 2000);
    writeFileSync(world.path('fault'), '');
    expect(((await smith.outcome(runId)) as Recorded).record).toMatchObject({
      verdict: 'ABORTED',
      restore_confirmed: true,
    });
    expect([world.isFaulty(), world.calls()]).toEqual([false, ['restore', 'restore']]);
  });

  test('is confirmed if it never does', async () => {
    const { record } = (await smith.outcome(await stopEarly(4))) as Recorded;
    expect([record.restore_confirmed, world.calls()]).toEqual([true, ['restore']]);
  });
});

describe('smith recover, with a restore script that was edited since the run', () => {
  const settings = {
    restore: { name: 'undo', run: ['sh', 'undo.sh'] },
    restore_timeout_seconds: 2,
    late_grace_seconds: 0,
  };
  const mended = () => `'${world.path('action.sh')}' restore`;

  test.each(['exit 1', 'exit 0', 'exec sleep 60'])(
    'runs the mended one where the pinned one does "%s"',
    async (pinned) => {
      smith.write('undo.sh', pinned);
      expect((await run({}, settings)).code).toBe(6);
      smith.write('undo.sh', mended());
      expect([(await smith.cli('recover')).code, world.isFaulty()]).toEqual([0, false]);
    },
  );

  test('does not believe its exit code where nothing saw the fault', async () => {
    smith.write('undo.sh', 'exit 1');
    expect((await run({ probe: 'blind' }, { ...settings, detect_sla_seconds: 1 })).code).toBe(6);
    smith.write('undo.sh', 'exit 0');
    const { code, json } = await smith.cli('recover', '--json');
    expect([code, json.recovered[0].detail]).toEqual([6, expect.stringContaining('a script that was edited since')]);
    rmSync(world.path('fault'));
    expect((await smith.cli('recover', '--mended', '--reason', 'removed by hand')).code).toBe(0);
  });
});
