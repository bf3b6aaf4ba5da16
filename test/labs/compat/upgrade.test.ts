import { execFile, spawn, spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { runFolder } from '../../../src/journal/run-folders.js';
import { readOwnJson } from '../../../src/platform/files.js';
import { packagePath } from '../../../src/platform/own-folders.js';
import { type ProcessId, signalGroup } from '../../../src/platform/processes.js';
import { isRunning } from '../../../src/platform/temporal/control-client.js';
import { Installation } from '../../support/installation.js';
import { has, lacking } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { type Behaviour, World } from '../../support/world.js';

const RELEASES = { '0.1.0': '4a65c13', '0.2.0': '4ec9384' };
const git = (...args: string[]) => spawnSync('git', ['-C', packagePath(), ...args], { maxBuffer: 2 ** 28 });
type Release = keyof typeof RELEASES;
const lacks = (release: Release) =>
  !has('git', 'tar') ||
  !(git('cat-file', '-e', RELEASES[release]).status === 0 || lacking(`release ${release} in this clone's history`));
const unpack = (release: Release, folder: string) =>
  spawnSync('tar', ['-x', '-C', folder], { input: git('archive', RELEASES[release]).stdout });

describe.skipIf(lacks('0.1.0'))('a run that the real release 0.1.0 left', () => {
  const old = mkdtempSync(join(tmpdir(), 'smith-0.1.0-'));
  let smith: Installation;
  let world: World;
  let lastRunId: string;

  beforeAll(async () => {
    unpack('0.1.0', old);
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
    expect(recordsOf(runId)).toMatchObject([{ schema_version: 3, verdict: 'PASS', must_deny: [{ held: true }] }]);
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

describe.skipIf(lacks('0.2.0'))('a run that the real release 0.2.0 left', () => {
  const old = mkdtempSync(join(tmpdir(), 'smith-0.2.0-'));
  let smith: Installation;
  let world: World;

  beforeAll(async () => {
    unpack('0.2.0', old);
    // It needs no package that today's release lacks.
    symlinkSync(packagePath('node_modules'), join(old, 'node_modules'));
    await promisify(execFile)('npm', ['run', 'build'], { cwd: old });
    world = await World.start();
  }, 600_000);
  beforeEach(async () => {
    world.reset();
    smith = await Installation.create();
    smith.write('config.yaml', 'replication: { global_ceiling: 0 }\n');
    smith.program = join(old, 'dist', 'smith.js');
    await smith.up({ ui: false });
  });
  afterEach(() => smith.close());
  afterAll(async () => {
    await world.close();
    rmSync(old, { recursive: true });
  });

  async function killAndUpgrade() {
    smith.worker.child.kill('SIGKILL');
    await smith.worker.done;
    smith.program = packagePath('dist', 'smith.js');
  }

  async function recordsAfter(runId: string) {
    await smith.client.workflow.getHandle(runId).result();
    expect((await smith.cli('verify', '--json')).json.damage).toEqual([]);
    return smith.records();
  }

  test('waiting for approval is approved, injected and passed by today’s worker', async () => {
    smith.enroll(world.target({ blast_radius: 'low', fault_check: world.action('check') }));
    const runId = await smith.start('staging-proxy');
    await until('the wait', () => smith.journalPhase(runId) === 'awaiting_approval');
    await killAndUpgrade();
    await smith.restartWorker();
    await until('the approval', async () => (await smith.cli('approve')).code === 0);
    expect(await recordsAfter(runId)).toMatchObject([{ verdict: 'PASS', restore_confirmed: true }]);
    expect(world.calls()).toEqual(['inject', 'restore']);
  });

  test('with a built-in fault stranded is restored by today’s worker as it starts', async () => {
    const victim = spawn('sleep', ['600'], { stdio: 'ignore' });
    onTestFinished(() => void victim.kill('SIGKILL'));
    const isFrozen = () => /^State:\sT/m.test(readFileSync(`/proc/${victim.pid}/status`, 'utf8'));
    writeFileSync(world.path('victim.pid'), `${victim.pid}\n`);
    const fault = { type: 'process', pid_file: world.path('victim.pid') };
    smith.enroll(world.target({ fault, inject: undefined, restore: undefined, min_hold_seconds: 80 }));
    const runId = await smith.start('staging-proxy');
    await smith.phase(runId, 'observing');
    await killAndUpgrade();
    signalGroup(smith.journal(runId).failsafe!.process, 'SIGKILL');
    expect(isFrozen()).toBe(true);

    await smith.restartWorker();
    expect([isFrozen(), smith.worker.output()]).toEqual([false, expect.stringContaining('staging-proxy is restored')]);
    expect(await recordsAfter(runId)).toMatchObject([
      { verdict: 'ABORTED', restore_confirmed: true, restored_by: 'recover' },
    ]);
  });
});
