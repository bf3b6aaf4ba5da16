import { describe, expect, test } from 'vitest';
import { useStage } from '../../support/stage.js';

const { smith, world, run } = await useStage();

// The probe is healthy again under the fault, so it would vouch for any restore.
const FORGETFUL = { probe: 'forgets', restore: 'fails' } as const;
const BRIEF = { restore_timeout_seconds: 1, min_hold_seconds: 1.5 };

describe('a restore action that fails', () => {
  test('is not confirmed by the probe, and no other fault is injected until a person says that it is mended', async () => {
    const { code, json } = await run(FORGETFUL, BRIEF);
    expect([code, json.restore_confirmed, world.isFaulty()]).toEqual([6, false, true]);
    expect((await smith.cli('watch')).stdout).toMatch(/Verdict +NOT RESTORED/);
    expect((await smith.cli('status')).stdout).toMatch(/staging-proxy +staging +yes +NOT RESTORED/);

    smith.enroll(world.target(), world.target({ id: 'another' }));
    await smith.cli('resume', '--reason', 'in a hurry');
    expect((await smith.cli('run', 'another', '--yes', '--json')).json).toMatchObject({
      outcome: 'refused',
      gate: 'concurrency',
    });
    expect([(await smith.cli('recover')).code, (await smith.cli('recover', '--mended')).code]).toEqual([6, 2]);

    expect((await smith.cli('recover', '--mended', '--reason', 'started by hand', '--by', 'on-call')).code).toBe(0);
    expect(smith.audit().at(-1)).toMatchObject({
      event: 'recovery',
      run_id: json.run_id,
      mended: true,
      by: 'on-call',
      reason: 'started by hand',
    });
    expect((await smith.cli('dry-run', 'another')).code).toBe(0);
  });

  test('is confirmed by a fault_check that saw the fault, and sees it gone', async () => {
    const { code, json } = await run({ restore: 'complains' }, { ...BRIEF, fault_check: world.action('check') });
    expect([code, json.restore_confirmed, world.isFaulty()]).toEqual([0, true, false]);
  });
});

test("a workflow that is started with a finished run's id is refused, and never gives that run's PASS", async () => {
  const { json } = await run();
  smith.enroll(world.target(), world.target({ id: 'another' }));
  await smith.client.workflow.getHandle(json.run_id).result();
  const again = { workflowId: json.run_id, taskQueue: smith.queue, args: ['another'] };
  expect(await smith.client.workflow.execute('experiment', again)).toMatchObject({
    outcome: 'refused',
    gate: 'run_id',
  });
  expect([json.verdict, world.calls()]).toEqual(['PASS', ['inject', 'restore']]);
});

test('a variable that the restore lists and the worker lacks shows at the actions gate', async () => {
  smith.enroll(world.target({ restore: { ...world.action('restore'), env: ['SMITH_TEST_UNSET'] } }));
  expect((await smith.cli('dry-run', 'staging-proxy')).stdout).toMatch(/actions[^]*Not set here.*SMITH_TEST_UNSET/);
});

test('a state folder that cannot be written is warned of, and refuses nothing', async () => {
  const dryRun = (XDG_STATE_HOME: string) => smith.spawnWith({ XDG_STATE_HOME }, ['dry-run', 'staging-proxy']).done;
  const [unusable, unmade] = await Promise.all([dryRun(world.path('action.sh')), dryRun(world.path('not/made/yet'))]);
  expect(unusable).toMatchObject({ code: 0, stdout: expect.stringContaining('The state folder cannot be written') });
  expect(unmade).toMatchObject({ code: 0, stdout: expect.not.stringContaining('state folder') });
});
