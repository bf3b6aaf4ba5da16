import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { checkFault } from '../../../src/doctor/target-checks.js';
import { faultProblem } from '../../../src/faults/actions.js';
import { readRemarks } from '../../../src/faults/remarks.js';
import { targetWith } from '../../registry/files.js';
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
  let haproxy: ChildProcess | undefined;

  /** Starts it, or starts it anew, with this state saved for its servers. */
  async function start(state = '1\n') {
    if (haproxy?.kill('SIGKILL')) await once(haproxy, 'exit');
    writeFileSync(join(home, 'state'), state);
    haproxy = spawn(findProgram('haproxy')!, ['-db', '-f', 'haproxy.cfg'], { cwd: home, stdio: 'ignore' });
    await until('HAProxy', () => statusOf('b'));
  }

  beforeAll(async () => {
    [front, tcp] = [await reservePort(), await reservePort()];
    const config = `global
      stats socket unix@admin.sock level admin
      stats socket unix@operator.sock level operator
      stats socket ipv4@127.0.0.1:${tcp} level admin
      server-state-file ./state
      maxconn 100
    defaults
      load-server-state-from-file global
      mode http
    listen web
      bind 127.0.0.1:${front}
      server b unix@node.sock
      server b2 unix@node.sock disabled
    listen pool
      bind unix@pool.sock
      server a unix@node.sock
      server b unix@node.sock
      server spare unix@node.sock backup
      server light unix@node.sock weight 0
    listen first
      bind unix@first.sock
      balance first
      server a unix@node.sock maxconn 10
      server b unix@node.sock
    frontend node
      bind unix@node.sock
      http-request return status 200\n`;
    writeFileSync(join(home, 'haproxy.cfg'), config);
    await start();
    return () => void haproxy?.kill('SIGKILL');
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
      picture: () => ask('show servers state').match(/^(\S+ ){9}/gm),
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

  describe('with requests coming in', () => {
    beforeAll(() => {
      const request = (name: string) =>
        `printf 'GET / HTTP/1.0\\r\\n\\r\\n' | socat stdio unix-connect:${home}/${name}.sock,shut-none`;
      sh(['sh', '-c', `for _ in $(seq 8); do ${request('pool')}; ${request('first')}; done`]);
    });

    test.each([
      ['pool/b', '', false],
      ['first/a', '', false],
      ['pool/spare', '', true],
      ['pool/light', '', true],
      ['first/b', '', true],
      ['pool/b', 'set server pool/b health down', true],
      ['pool/b', 'set server pool/b weight 0', true],
    ])('doctor and the run are told whether %s takes traffic, after "%s"', async (server, command, isIdle) => {
      ask(command);
      onTestFinished(() => void ask('set server pool/b health up; set server pool/b weight 1'));
      const fault = { ...maint, server };
      const target = targetWith({ inject: undefined, restore: undefined, fault: JSON.stringify(fault) });
      const warnings = (await checkFault(target, home)).filter(({ result }) => result !== 'ok');
      const one = trial(fault, { home });
      expect([await one.inject(), await one.restore(), readRemarks(one.folder), warnings]).toEqual([
        'done',
        'done',
        isIdle ? ['took_no_traffic'] : [],
        isIdle ? [{ result: 'warning', message: expect.stringContaining('took no traffic') }] : [],
      ]);
    });
  });

  test.each([
    ['saves the state keeps the fault, and the run is told', true, 'present'],
    ['does not ends the fault', false, 'absent'],
  ])('a reload that %s', async (_, isSaved, check) => {
    const one = trial(maint, { home });
    expect(await one.inject()).toBe('done');
    await start(isSaved ? ask('show servers state') : undefined);
    expect([await one.check(), await one.restore(), statusOf('b')]).toEqual([check, 'done', 'no check']);
    expect(readRemarks(one.folder).includes('state_was_saved')).toBe(isSaved);
  });

  test('a server that is not found is not restored, and a later restore works', async () => {
    const add = () => ask('add server pool/added 127.0.0.1:1');
    add();
    ask('set server pool/added state ready');
    const one = trial({ ...maint, server: 'pool/added' }, { home });
    expect(await one.inject()).toBe('done');
    ask('del server pool/added');
    expect(await one.restore()).toContain('no longer has this server');
    add();
    expect([await one.restore(), await one.check()]).toEqual(['done', 'absent']);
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
