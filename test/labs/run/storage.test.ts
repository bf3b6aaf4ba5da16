import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { signalGroup } from '../../../src/platform/processes.js';
import { Installation } from '../../support/installation.js';
import { hasNamespaces } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { World } from '../../support/world.js';

// The root is a small file system of its own, so that it can really fill up or turn read-only.
describe.skipIf(!hasNamespaces())('a root that cannot be written', () => {
  let dir: string;
  let smith: Installation;
  let world: World;

  const TROUBLES = {
    full: () => expect(() => writeFileSync(join(dir, 'filler'), Buffer.alloc(8_000_000))).toThrow('ENOSPC'),
    // A remount is refused while any file is open for writing.
    'read-only': () => until('the remount', () => spawnSync('mount', ['-o', 'remount,ro', dir]).status === 0),
  };
  const mend = () => {
    execFileSync('mount', ['-o', 'remount,rw', dir]);
    rmSync(join(dir, 'filler'), { force: true });
  };

  beforeAll(async () => {
    dir = mkdtempSync(join(tmpdir(), 'smith-disk-'));
    execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=4m', 'smith-test', dir]);
    world = await World.start();
    smith = await (await Installation.create({ root: dir })).up({ ui: false });
    smith.enroll(world.target({ min_hold_seconds: 80, failsafe_seconds: 5 }));
  });
  afterEach(() => {
    mend();
    world.reset();
  });
  afterAll(async () => {
    await smith.close();
    await world.close();
    execFileSync('umount', ['--lazy', dir]);
    rmSync(dir, { recursive: true });
  });

  describe.each(['full', 'read-only'] as const)('because it is %s', (trouble) => {
    test('refuses before the inject', async () => {
      await TROUBLES[trouble]();
      const { code, json } = await smith.cli('run', 'staging-proxy', '--yes', '--json');
      expect([code, json.gate, world.calls()]).toEqual([5, 'storage', []]);
    });

    test.each(['workflow', 'failsafe'])(
      'from mid-run is restored by the %s, and recorded once it can be',
      async (by) => {
        const runId = await smith.start('staging-proxy');
        await smith.phase(runId, 'observing');
        await TROUBLES[trouble]();
        if (by === 'workflow') await smith.client.workflow.getHandle(runId).cancel();
        else smith.worker.child.kill('SIGKILL');
        await until('recovery', () => smith.journal(runId).restoration?.confirmed);
        const records = () => smith.records().filter(({ run_id }) => run_id === runId);
        expect([world.calls(), records(), existsSync(smith.root.inflight)]).toEqual([['inject', 'restore'], [], true]);

        mend();
        await smith.outcome(runId);
        expect(records()).toMatchObject([{ verdict: 'ABORTED', restore_confirmed: true, restored_by: by }]);
        expect((await smith.cli('verify')).code).toBe(0);
        if (by === 'failsafe') await smith.restartWorker();
      },
    );
  });

  async function strand() {
    const runId = await smith.start('staging-proxy');
    await smith.phase(runId, 'observing');
    const failsafe = smith.journal(runId).failsafe!.process;
    smith.worker.child.kill('SIGKILL');
    await smith.worker.done;
    signalGroup(failsafe, 'SIGKILL');
    return runId;
  }

  test.each(['abort', 'recover'])('has a stranded fault restored by smith %s, which says so', async (command) => {
    const runId = await strand();
    await TROUBLES['read-only']();
    const { code, stderr } = await smith.spawnWith({ TEMPORAL_ADDRESS: undefined }, [command]).done;
    expect([code, world.isFaulty(), stderr]).toEqual([1, false, expect.stringContaining('staging-proxy is restored')]);

    mend();
    await smith.restartWorker();
    expect(await smith.outcome(runId)).toMatchObject({ record: { restore_confirmed: true } });
  });

  test.each(['no engine', 'a worker on another host'])(
    'makes smith abort exit 6 for a failed restore, with %s',
    async (reach) => {
      // With no clones, no investigator quarantines the target.
      smith.write('config.yaml', 'replication: { global_ceiling: 0 }\n');
      smith.enroll(world.target({ min_hold_seconds: 80, failsafe_seconds: 60, restore_timeout_seconds: 2 }));
      world.set({ restore: 'fails' });
      const runId = await strand();
      if (reach !== 'no engine') await smith.restartWorker({ SMITH_HOST_ID: 'elsewhere' });
      await TROUBLES['read-only']();
      const env = reach === 'no engine' ? { TEMPORAL_ADDRESS: undefined } : {};
      const { code, stdout, stderr } = await smith.spawnWith(env, ['abort']).done;
      expect(stdout.includes('a worker is answering')).toBe(reach !== 'no engine');
      expect([code, stderr]).toEqual([6, expect.stringContaining('staging-proxy is NOT RESTORED')]);

      mend();
      await smith.restartWorker();
      await smith.outcome(runId);
      world.set({ restore: 'works' });
      expect([(await smith.cli('recover')).code, world.isFaulty()]).toEqual([0, false]);
      await smith.cli('resume', '--reason', 'mended');
    },
  );
});
