import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { faultProblem } from '../../../src/adapters/faults/examine.js';
import { reservePort } from '../../support/ports.js';
import { findProgram, has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { keepsTheContract } from './contract.js';
import { scratchHome, sh, trial } from './trial.js';

const home = scratchHome();
const maint = { type: 'haproxy', socket: 'admin.sock', server: 'web/b' };
const ask = (command: string) =>
  sh(['sh', '-c', `echo '${command}' | socat -t 5 stdio unix-connect:${home}/admin.sock`]);
const statusOf = (name: string) => new RegExp(`^web,${name},.*`, 'm').exec(ask('show stat'))![0].split(',')[17];

describe.skipIf(!has('haproxy', 'socat'))('the haproxy fault, on a real HAProxy', () => {
  let [front, tcp] = [0, 0];

  beforeAll(async () => {
    [front, tcp] = [await reservePort(), await reservePort()];
    const config = `global
      stats socket unix@admin.sock level admin
      stats socket unix@operator.sock level operator
      stats socket ipv4@127.0.0.1:${tcp} level admin
      maxconn 100
    defaults
      mode http
    listen web
      bind 127.0.0.1:${front}
      server b unix@node.sock
      server b2 unix@node.sock disabled
    frontend node
      bind unix@node.sock
      http-request return status 200\n`;
    writeFileSync(join(home, 'haproxy.cfg'), config);
    const haproxy = spawn(findProgram('haproxy')!, ['-db', '-f', 'haproxy.cfg'], { cwd: home, stdio: 'ignore' });
    await until('HAProxy', () => statusOf('b'));
    return () => void haproxy.kill('SIGKILL');
  });

  beforeEach(() => void ask('set server web/b state ready'));

  describe.each([
    ['maint, through a socket file', () => maint],
    ['drain, through a port', () => ({ ...maint, mode: 'drain', socket: `127.0.0.1:${tcp}` })],
  ])('%s', (_, fault) =>
    keepsTheContract({
      fault,
      place: () => ({ home }),
      isBroken: async () => !(await fetch(`http://127.0.0.1:${front}/`)).ok,
      unseeable: () => ({ fault: { socket: './none.sock' } }),
    }),
  );

  test.each([
    ['before', 'maint', 'drain'],
    ['before', 'drain', 'maint'],
    ['during', 'maint', 'drain'],
    ['during', 'drain', 'maint'],
  ])("an operator's state, set %s a fault in mode %s, stays: %s", async (when, mode, state) => {
    const one = trial({ ...maint, mode }, { home });
    if (when === 'during') expect(await one.inject()).toBe('done');
    ask(`set server web/b state ${state}`);
    if (when === 'before') expect(await one.inject()).toContain('already');
    expect([await one.restore(), statusOf('b')]).toEqual(['done', state.toUpperCase()]);
  });

  test('restore finds a relative socket from another working folder', async () => {
    const place = { home, prefix: ['env'] };
    const one = trial(maint, place);
    expect(await one.inject()).toBe('done');
    place.prefix.push('--chdir=/');
    expect([await one.restore(), statusOf('b')]).toEqual(['done', 'no check']);
  });

  test('a server that the configuration disables is refused until it is enabled', async () => {
    const fault = { ...maint, server: 'web/b2' };
    expect(await faultProblem(fault, home)).toContain('already');
    ask('set server web/b2 state ready');
    expect(await faultProblem(fault, home)).toBeUndefined();
    ask('set server web/b2 state maint');
  });

  test.each([
    [{ server: 'web/c' }, 'no such server'],
    [{ server: 'shop/b' }, 'no such server'],
    [{ socket: 'operator.sock' }, 'level admin'],
    [{ socket: 'node.sock' }, 'did not answer as'],
  ])('says what is wrong with %j', async (keys, problem) => {
    expect(await faultProblem({ ...maint, ...keys }, home)).toContain(problem);
  });
});
