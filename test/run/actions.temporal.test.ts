import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test, vi } from 'vitest';
import { actionProblem } from '../../src/faults/program-check.js';
import { type Launch, runAction } from '../../src/faults/runner.js';
import { identify, stateOf } from '../../src/platform/processes.js';
import { until } from '../support/wait.js';

const home = realpathSync(mkdtempSync(join(tmpdir(), 'smith-actions-')));
afterAll(() => rmSync(home, { recursive: true }));

const logFile = join(home, 'action.log');
const read = (name: string) => readFileSync(join(home, name), 'utf8');
const act = (run: string[], launch: Partial<Launch> = {}, env: string[] = []) =>
  runAction({
    action: { name: 'act', run, env },
    home,
    ttlSeconds: 150,
    stateFolder: home,
    timeoutMs: 60_000,
    logFile,
    ...launch,
  });
const sh = (script: string, launch: Partial<Launch> = {}) => act(['sh', '-c', script], launch);
const ended = (pidFile: string) =>
  until('the child to end', () => stateOf(identify(Number(read(pidFile)))) === 'ended');

test('arguments arrive as they are, with no shell to read them', async () => {
  const args = ['$(touch pwned)', '; touch pwned', '*', '', 'two words', "it's", '-n'];
  await act([process.execPath, '-e', 'fs.writeFileSync("args", JSON.stringify(process.argv.slice(1)))', '--', ...args]);
  expect(JSON.parse(read('args'))).toEqual(args);
  expect(existsSync(join(home, 'pwned'))).toBe(false);
});

test("an action gets only the variables that it lists, the TTL and its run's folder", async () => {
  vi.stubEnv('WANTED', 'yes').stubEnv('SLACK_BOT_TOKEN', 'secret');
  await act([process.execPath, '-e', 'fs.writeFileSync("env", JSON.stringify(process.env))'], {}, ['WANTED']);
  const { PATH, WANTED, SMITH_FAULT_TTL_SECONDS, SMITH_RUN_STATE_DIR, ...others } = JSON.parse(read('env'));
  expect([PATH, WANTED, SMITH_FAULT_TTL_SECONDS, SMITH_RUN_STATE_DIR]).toEqual([process.env.PATH, 'yes', '150', home]);
  expect(Object.keys(others).filter((name) => !/^(HOME|LANG.*|LC_.*|SHLVL|_|__CF.*)$/.test(name))).toEqual([]);
});

test('a failure ends the whole group, and its last words are logged', async () => {
  expect(await sh('sleep 100 & echo $! > child; echo no such node >&2; exit 3')).toEqual({ ended: 'exited', code: 3 });
  expect(read('action.log')).toBe('no such node\n');
  await ended('child');
});

test('a hang is ended with its children, even if they ignore SIGTERM', async () => {
  const script = 'trap "" TERM; sleep 100 & echo $! > stubborn.tmp; mv stubborn.tmp stubborn; wait';
  expect(await sh(script, { shouldStop: () => existsSync(join(home, 'stubborn')) })).toEqual({ ended: 'stopped' });
  await ended('stubborn');
  expect(await act(['sleep', '100'], { timeoutMs: 50 })).toEqual({ ended: 'timed_out' });
});

test('a success may leave a daemon, which can go on writing', async () => {
  const daemon = '(until [ -e go ]; do sleep 0.05; done; head -c 3000000 /dev/zero && touch wrote) &';
  expect(await sh(daemon)).toEqual({ ended: 'exited', code: 0 });
  writeFileSync(join(home, 'go'), '');
  await until('the daemon to write', () => existsSync(join(home, 'wrote')));
});

test("a success's daemon survives a freeze that outlasts the timeout", async () => {
  const running = sh('sleep 100 & echo $! > daemon.tmp; mv daemon.tmp daemon', {
    timeoutMs: 20,
    shouldStop: () => freezeUntilExit(),
  });
  function freezeUntilExit() {
    for (const end = Date.now() + 30_000; !existsSync(join(home, 'daemon')) && Date.now() < end;);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000);
    return false;
  }
  expect(await running).toEqual({ ended: 'exited', code: 0 });
  const daemon = identify(Number(read('daemon')));
  expect(stateOf(daemon)).toBe('running');
  process.kill(daemon.pid);
});

test('any amount and kind of output is taken, and the log is capped', async () => {
  expect(await sh('set -e; echo first > /dev/stderr; head -c 50000000 /dev/urandom; cat')).toEqual({
    ended: 'exited',
    code: 0,
  });
  expect(read('action.log')).toMatch(/^first\n/);
  expect(statSync(logFile).size).toBeLessThanOrEqual(2 ** 20);
});

test('a log that cannot be written does not stop the action', async () => {
  expect(await sh('set -e; head -c 500000 /dev/zero', { logFile: join(home, 'no', 'such', 'log') })).toEqual({
    ended: 'exited',
    code: 0,
  });
});

test('an action that is withheld never starts', async () => {
  expect(await sh('touch started', { admit: () => false })).toEqual({ ended: 'withheld' });
  expect(existsSync(join(home, 'started'))).toBe(false);
});

test('a missing program or folder is a failure and no crash', async () => {
  expect(await act(['./missing'])).toEqual({ ended: 'exited', code: 127 });
  expect(await act(['true'], { home: join(home, 'gone') })).toEqual({ ended: 'not_started' });
});

test.each([
  ['#!/bin/sh\n', 0o755, undefined],
  ['#!/usr/bin/env sh\n', 0o755, undefined],
  ['#!/bin/sh\n', 0o644, 'not executable'],
  ['#!/bin/sh\r\n', 0o755, 'Windows line ends'],
  ['#!/usr/bin/env no-such-shell\n', 0o755, 'interpreter'],
])('whether the script %j can be run is known beforehand', (text, mode, problem) => {
  rmSync(join(home, 'script'), { force: true });
  writeFileSync(join(home, 'script'), text, { mode });
  expect(actionProblem({ name: 'act', run: ['./script'], env: [] }, home)).toEqual(
    problem && expect.stringContaining(problem),
  );
});

test.each([
  [['sh', 'absent.sh'], true],
  [['/bin/sh', '-eu', 'scripts/absent'], true],
  [[process.execPath, 'absent.mjs'], true],
  [['sh', '-e', 'present.sh', 'absent.sh'], false],
  [['sh', '-ec', 'absent.sh'], false],
  [[process.execPath, '-e', 'absent.js'], false],
  [[process.execPath, 'completed-by-node'], false],
  [['touch', 'absent.sh'], false],
])('whether %j lacks its script is known beforehand', (run, isLacking) => {
  writeFileSync(join(home, 'present.sh'), '');
  expect(actionProblem({ name: 'act', run, env: [] }, home)).toEqual(
    isLacking ? expect.stringContaining('The script of the action act does not exist') : undefined,
  );
});
