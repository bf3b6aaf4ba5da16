import { execFile, spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { readOwnJson } from '../../src/adapters/files/files.js';
import { packagePath } from '../../src/adapters/files/package-path.js';
import { runFolder } from '../../src/adapters/run/places.js';
import { type ProcessId, signalGroup } from '../../src/adapters/system/processes.js';
import { isRunning } from '../../src/temporal/control-client.js';
import { Installation } from '../support/installation.js';
import { has, lacking } from '../support/programs.js';
import { until } from '../support/wait.js';
import { type Behaviour, World } from '../support/world.js';

const RELEASE = '4a65c13';
const git = (...args: string[]) => spawnSync('git', ['-C', packagePath(), ...args], { maxBuffer: 2 ** 28 });
const hasRelease = () =>
  git('cat-file', '-e', RELEASE).status === 0 || lacking("release 0.1.0 in this clone's history");

describe.skipIf(!has('git', 'tar') || !hasRelease())('a run that the real release 0.1.0 left', () => {
  const old = mkdtempSync(join(tmpdir(), 'smith-0.1.0-'));
  let smith: Installation;
  let world: World;
  let lastRunId: string;

  beforeAll(async () => {
    spawnSync('tar', ['-x', '-C', old], { input: git('archive', RELEASE).stdout });
    await promisify(execFile)('npm', ['run', 'setup'], {
      cwd: old,
      env: { ...process.env, npm_config_prefer_offline: 'true' },
    });
    [smith, world] = [await Installation.create(), await World.start()];
    await smith.startServer({ ui: false });
  }, 600_000);
  beforeEach(async () => {
    rmSync(smith.root.killSwitch, { force: true });
    smith.write('config.yaml', 'replication: { global_ceiling: 0 }\n');
    smith.program = join(old, 'dist', 'smith.js');
    await smith.restartWorker();
  });
  afterEach(async () => {
    // The next test goes back to the old worker, which must find no work of the new one's.
    await until('the guard to end', async () => !(await isRunning(smith.client, `${lastRunId}-guard`)));
    await killWorker();
    expect([world.isFaulty(), existsSync(smith.root.inflight)]).toEqual([false, false]);
    expect((await smith.cli('verify', '--json')).json.damage).toEqual([]);
  });
  afterAll(async () => {
    await smith.close();
    await world.close();
    rmSync(old, { recursive: true });
  });

  const oldFile = (runId: string, name: string) => join(runFolder(smith.root.local, runId), `${name}.json`);
  const recordsOf = (runId: string) => smith.records().filter(({ run_id }) => run_id === runId);
  const upgrade = () => (smith.program = packagePath('dist', 'smith.js'));

  async function killWorker() {
    smith.worker.child.kill('SIGKILL');
    await smith.worker.done;
  }

  async function start(overrides: object, behaviour: Partial<Behaviour> = {}) {
    world.reset(behaviour);
    smith.enroll(world.target({ must_deny: { type: 'http', url: `${world.url}/guarded` }, ...overrides }));
    return (lastRunId = await smith.start('staging-proxy'));
  }

  async function abandonFault(overrides: object = {}) {
    const runId = await start({ min_hold_seconds: 80, ...overrides });
    await smith.phase(runId, 'observing');
    await killWorker();
    upgrade();
    return runId;
  }

  test('waiting for approval is approved, injected and passed by today’s worker', async () => {
    const runId = await start({ blast_radius: 'low' });
    await until(
      'the wait',
      () => readOwnJson<{ phase: string }>(oldFile(runId, 'progress'))?.phase === 'awaiting_approval',
    );
    await killWorker();
    upgrade();
    await smith.restartWorker();
    await until('the approval', async () => (await smith.cli('approve')).code === 0);
    await smith.client.workflow.getHandle(runId).result();
    expect(recordsOf(runId)).toMatchObject([{ schema_version: 2, verdict: 'PASS', must_deny: [{ held: true }] }]);
  });

  test('stranded is restored by smith recover, though a power cut emptied one of its files', async () => {
    const runId = await abandonFault();
    signalGroup(readOwnJson<{ process: ProcessId }>(oldFile(runId, 'failsafe'))!.process, 'SIGKILL');
    writeFileSync(oldFile(runId, 'undoing'), '');
    expect([(await smith.cli('recover')).code, world.calls()]).toEqual([0, ['inject', 'restore']]);
    await smith.restartWorker();
    await smith.client.workflow.getHandle(runId).result();
    expect(recordsOf(runId)).toMatchObject([{ verdict: 'ABORTED', restore_confirmed: true, restored_by: 'recover' }]);
  });

  test('to its own failsafe is restored and recorded once', async () => {
    const runId = await abandonFault({ failsafe_seconds: 8 });
    await smith.restartWorker();
    await smith.client.workflow.getHandle(runId).result();
    expect(world.calls()).toEqual(['inject', 'restore']);
    expect(recordsOf(runId)).toMatchObject([{ verdict: 'ABORTED', restore_confirmed: true }]);
  });

  test('unconfirmed refuses every run until smith recover confirms it', async () => {
    const runId = await start({ restore_timeout_seconds: 1 }, { restore: 'fails' });
    await smith.client.workflow.getHandle(runId).result();
    upgrade();
    await smith.cli('resume', '--reason', 'looked at');
    expect((await smith.cli('dry-run', 'staging-proxy', '--json')).json.gate).toBe('concurrency');
    expect((await smith.cli('watch', runId)).stdout).toContain('NOT RESTORED');
    world.set({ restore: 'works' });
    expect([(await smith.cli('recover')).code, (await smith.cli('dry-run', 'staging-proxy')).code]).toEqual([0, 0]);
  });
});
