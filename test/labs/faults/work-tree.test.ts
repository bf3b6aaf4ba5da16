// These tests do to a real git checkout what people and CI jobs do, in the middle of whole runs, and check that the fault
// is undone all the same.

import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openRuns } from '../../../src/journal/store.js';
import { listFolder } from '../../../src/platform/files.js';
import { rootAt } from '../../../src/platform/root.js';
import { Installation } from '../../support/installation.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { World } from '../../support/world.js';

const TARGET = 'staging-proxy';
const SCRIPT = '#!/bin/sh\nset -eu\n. "$(dirname "$0")/lib/node.sh"\nact "$1"\n';

function git(folder: string, ...args: string[]) {
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  return execFileSync('git', [...identity, ...args], { cwd: folder, encoding: 'utf8', stdio: 'pipe' });
}

/** Smith's processes are known by their temporary folder, which even the embedded server is given. */
function processesOf(mark: string) {
  return listFolder('/proc').filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/environ`, 'utf8').includes(`TMPDIR=${mark}\0`);
    } catch {
      return false;
    }
  });
}

/** As when a CI job is cancelled. All are frozen first, so that none sees another die and restores. */
async function killEverything(mark: string) {
  const signalAll = (signal: NodeJS.Signals) => {
    for (const pid of processesOf(mark)) {
      try {
        process.kill(Number(pid), signal);
      } catch {
        continue;
      }
    }
  };
  await until('every process of the job to end', () => {
    signalAll('SIGSTOP');
    signalAll('SIGKILL');
    return processesOf(mark).length === 0;
  });
}

/** A repository with an installation and its scripts. No alert comes, so the fault stays until the test lets it. */
async function repository() {
  const top = mkdtempSync(join(tmpdir(), 'smith-work-tree-'));
  const state = join(top, 'state');
  mkdirSync(state);
  const world = await World.start();
  const opened: Installation[] = [];
  onTestFinished(async () => {
    await killEverything(state);
    for (const smith of opened) await smith.close();
    await world.close();
    rmSync(top, { recursive: true, force: true, maxRetries: 3 });
  });
  const open = async (name: string) => {
    opened.push(await Installation.create({ root: join(top, name), env: { XDG_STATE_HOME: state, TMPDIR: state } }));
    return opened.at(-1)!;
  };
  const clone = (name: string) => {
    git(top, 'clone', '-q', 'origin.git', name);
    return open(name);
  };

  const smith = await open('first');
  const action = (verb: string) => ({ name: `${verb}-it`, run: ['./actions/fault.sh', verb] });
  const actions = { inject: action('inject'), restore: action('restore'), fault_check: action('check') };
  expect((await smith.cli('init')).code).toBe(0);
  smith.enroll(world.target({ ...actions, alert_sla_seconds: 80 }), world.target({ ...actions, id: 'staging-other' }));
  mkdirSync(join(smith.root.home, 'actions/lib'), { recursive: true });
  writeFileSync(join(smith.root.home, 'actions/fault.sh'), SCRIPT, { mode: 0o755 });
  smith.write('actions/lib/node.sh', `act() { '${world.path('action.sh')}' "$1"; }\n`);
  git(smith.root.dir, 'init', '-q', '-b', 'main');
  git(smith.root.dir, 'add', '.');
  git(smith.root.dir, 'commit', '-qm', 'Enroll the proxy');
  git(top, 'clone', '-q', '--bare', 'first', 'origin.git');
  world.set({ alert: 'never' });

  const inject = async () => {
    const run = smith.spawn('run', TARGET, '--yes');
    await until('the fault', () => world.isFaulty() || run.child.exitCode !== null);
    expect(world.isFaulty(), run.output()).toBe(true);
    return run;
  };
  return { top, state, world, smith, open, clone, inject };
}

describe.skipIf(!has('git'))('a work tree that changes under a run', () => {
  test.each<[string, (smith: Installation) => unknown]>([
    ['removes the scripts', ({ root }) => git(root.home, 'rm', '-rq', 'actions')],
    ['rewrites the restore script', (smith) => smith.write('actions/fault.sh', '#!/bin/sh\nexit 0\n')],
    ['rewrites its library', (smith) => smith.write('actions/lib/node.sh', 'act() { [ "$1" != check ]; }\n')],
  ])('a checkout that %s still ends in a restore, and the target is due again', async (_, change) => {
    const { world, smith, inject } = await repository();
    git(smith.root.dir, 'checkout', '-qb', 'other');
    change(smith);
    git(smith.root.dir, 'commit', '-qam', 'Change the scripts');
    git(smith.root.dir, 'checkout', '-q', 'main');

    const run = await inject();
    git(smith.root.dir, 'checkout', '-q', 'other');
    world.set({ alert: 'fires' });
    expect((await run.done).code, run.output()).toBe(0);
    expect([world.isFaulty(), world.calls()]).toEqual([false, ['inject', 'restore']]);
    expect(smith.records()).toMatchObject([{ verdict: 'PASS', restore_confirmed: true }]);
    expect(git(smith.root.home, 'status', '--porcelain', '--', 'actions')).toBe('');

    const due = async () => (await smith.cli('due', '--json')).json.due.filter(({ id }) => id === TARGET);
    expect(await due()).toMatchObject([{ reason: expect.stringContaining('Its scripts have changed') }]);
    git(smith.root.dir, 'checkout', '-q', 'main');
    expect(await due()).toEqual([]);
  });

  test('a restore that moves a file back and then reloads reaches the real service from the copy', async () => {
    const { state, world, smith, inject } = await repository();
    const [conf, node] = [join(smith.root.home, 'actions/node.conf'), `'${world.path('action.sh')}'`];
    smith.write('actions/node.conf', '');
    const lines = [
      'cd "$(dirname "$0")"',
      `reload() { if [ -f '${conf}' ]; then ${node} restore; else ${node} inject; fi; }`,
      'act() { case $1 in',
      '  inject) mv node.conf node.off; reload ;;',
      '  restore) [ ! -f node.off ] || mv node.off node.conf; reload ;;',
      `  check) ${node} check ;;`,
      'esac; }',
    ];
    smith.write('actions/lib/node.sh', lines.join('\n'));
    const run = await inject();
    rmSync(join(smith.root.home, 'actions/fault.sh'));
    world.set({ alert: 'fires' });
    expect((await run.done).code, run.output()).toBe(0);
    expect([world.isFaulty(), listFolder(dirname(conf))]).toEqual([false, ['lib', 'node.conf']]);
    expect(execFileSync('find', [state, '-name', 'copy-*'], { encoding: 'utf8' })).toBe('');
  });

  test.each(['git clean', 'a fresh clone elsewhere'])('a killed job is found and restored after %s', async (next) => {
    const { state, world, smith, clone, inject } = await repository();
    await inject();
    await killEverything(state);
    if (next === 'git clean') git(smith.root.dir, 'clean', '-ffdxq');
    else rmSync(smith.root.dir, { recursive: true });
    const later = next === 'git clean' ? smith : await clone('second');
    expect(world.isFaulty()).toBe(true);

    const recovery = await later.cli('recover');
    expect([recovery.code, world.isFaulty()], recovery.stdout + recovery.stderr).toEqual([0, false]);
    expect(later.records()).toMatchObject([{ target: TARGET, verdict: 'ABORTED', restore_confirmed: true }]);
    expect((await later.cli('verify')).code).toBe(0);
  });

  test('a root that is renamed is restored with no help, and has one record', async () => {
    const { top, world, smith, open, inject } = await repository();
    const run = await inject();
    renameSync(smith.root.dir, join(top, 'renamed'));
    world.set({ alert: 'fires' });
    await run.done;
    await until('the restore', () => !world.isFaulty());

    const renamed = await open('renamed');
    const recovery = await renamed.cli('recover');
    expect(recovery.code, recovery.stdout + recovery.stderr).toBe(0);
    expect([...renamed.records(), ...smith.records()], run.output()).toMatchObject([{ restore_confirmed: true }]);
    expect(world.calls()).toEqual(['inject', 'restore']);
  });

  test('a killed job is restored by the next run, with no engine up', async () => {
    const { state, world, smith, inject } = await repository();
    await inject();
    await killEverything(state);
    world.set({ alert: 'fires' });
    const next = await smith.cli('run', 'staging-other', '--yes');
    expect([next.code, world.calls()], next.stderr).toEqual([0, ['inject', 'restore', 'inject', 'restore']]);
    expect(next.stderr).toContain(`${TARGET} is restored`);
  });

  test.each([
    ['after', ''],
    ['during', '[ $1 != inject ] || sleep 3;'],
  ])('a root that gives way to a fresh clone %s the inject is restored where the fault is', async (when, linger) => {
    const { top, world, smith, inject } = await repository();
    const marks = `case $1 in inject) touch marker ;; restore) rm -f marker ;; esac`;
    smith.write('actions/lib/node.sh', `act() { ${marks}; '${world.path('action.sh')}' "$1"; ${linger} }\n`);
    git(top, 'clone', '-q', 'origin.git', 'fresh');
    const run = await inject();
    if (when === 'after') await until('the inject to end', () => openRuns(smith.root)[0]?.state.injectEnded);
    renameSync(smith.root.dir, join(top, 'renamed'));
    // The run may write to its root at any moment, which makes the folder anew.
    await until('the clone to be in its place', () => {
      rmSync(smith.root.dir, { recursive: true, force: true });
      renameSync(join(top, 'fresh'), smith.root.dir);
      return true;
    });
    world.set({ alert: 'fires' });
    await run.done;
    await until('the restore', () => !world.isFaulty());
    expect(listFolder(rootAt(join(top, 'renamed')).home), run.output()).not.toContain('marker');
  });

  test('two checkouts on one host inject one at a time', async () => {
    const { world, clone, inject } = await repository();
    const second = await clone('second');
    const run = await inject();
    const refused = await second.cli('run', 'staging-other', '--yes');
    expect(second.audit(), refused.stdout + refused.stderr).toMatchObject([{ event: 'refusal', gate: 'concurrency' }]);
    expect([world.isFaulty(), world.calls()]).toEqual([true, ['inject']]);

    world.set({ alert: 'fires' });
    expect((await run.done).code, run.output()).toBe(0);
    const admitted = await second.cli('run', 'staging-other', '--yes');
    expect(admitted.code, admitted.stdout + admitted.stderr).toBe(0);
  });
});
