import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startLab } from '../../../examples/wireguard/lab.js';
import { reservePort } from '../../support/ports.js';
import { findProgram, has, hasNamespaces } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { endSmithIn, startContainer } from '../faults/namespaces.js';
import { MESH_PROGRAMS } from '../support/operator.js';

const home = mkdtempSync(join(tmpdir(), 'smith-recipes-'));
afterAll(() => rmSync(home, { recursive: true }));

const recipe = (name: string) => resolve('examples/recipes', name);

function act([program, ...args]: string[], ttlSeconds = 600) {
  const env = { PATH: process.env.PATH, HOME: home, SMITH_FAULT_TTL_SECONDS: `${ttlSeconds}` };
  return spawnSync(program, args, { env, stdio: 'ignore' }).status;
}

const answers = (url: string) =>
  fetch(url, { signal: AbortSignal.timeout(1500) }).then(
    (response) => response.ok,
    () => false,
  );

/** The promises that every recipe keeps, judged by what a user of the service at `url` sees. */
function keepsTheRules(command: (verb: string) => string[], url: () => string, { hasCheck = true } = {}) {
  test('restore is safe before inject and twice after it, and disarms the expiry', async () => {
    expect(act(command('restore'))).toBe(0);
    await until('the service', () => answers(url()));
    expect(act(command('inject'))).toBe(0);
    expect(await answers(url())).toBe(false);
    if (hasCheck) expect(act(command('check'))).toBe(0);
    expect([act(command('restore')), act(command('restore'))]).toEqual([0, 0]);
    await until('the service to be back', () => answers(url()));
    if (hasCheck) expect(act(command('check'))).toBe(1);
    expect(readdirSync(home).filter((name) => name.startsWith('.smith-'))).toEqual([]);
  });

  test('the fault expires with no restore', async () => {
    expect(act(command('inject'), 1.5)).toBe(0);
    await until('the fault to expire', () => answers(url()));
  });
}

test.skipIf(!has('setsid'))("the manual's own script restores, and expires", async () => {
  const [script, file] = [join(home, 'hide.sh'), join(home, 'blocklist')];
  writeFileSync(script, /```sh\n(.*?)```/s.exec(readFileSync('docs/recipes.md', 'utf8'))![1], { mode: 0o755 });
  writeFileSync(file, 'kept');
  // The timer's sleep ends when the test says so.
  const wait = `for _ in $(seq 600); do [ -e ${home}/due ] || /bin/sleep 0.1; done`;
  writeFileSync(join(home, 'sleep'), `#!/bin/sh\n${wait}`, { mode: 0o755 });
  const variables = [`PATH=${home}:${process.env.PATH}`, 'SMITH_RUN_STATE_DIR=/state/run-1'];
  const run = (verb: string) => act(['env', ...variables, script, verb, file]);
  expect(['restore', 'check', 'inject', 'check', 'restore', 'restore', 'check'].map(run)).toEqual([
    0, 1, 0, 0, 0, 0, 1,
  ]);
  expect(run('inject')).toBe(0);
  writeFileSync(join(home, 'due'), '');
  await until('the expiry', () => readFileSync(file, 'utf8') === 'kept');
});

describe.skipIf(!has('haproxy', 'socat', 'setsid', 'ps'))('on a real HAProxy', () => {
  const socket = join(home, 'admin.sock');
  const pidFile = join(home, 'haproxy.pid');
  let url: string;

  beforeAll(async () => {
    const [front, back] = [await reservePort(), await reservePort()];
    url = `http://127.0.0.1:${front}/`;
    const config = `global
      stats socket ${socket} level admin
      maxconn 100
    defaults
      mode http
    listen web
      bind 127.0.0.1:${front}
      server b 127.0.0.1:${back}
    frontend node
      bind 127.0.0.1:${back}
      http-request return status 200\n`;
    writeFileSync(join(home, 'haproxy.cfg'), config);
    const haproxy = spawn(findProgram('haproxy')!, ['-db', '-f', 'haproxy.cfg'], { cwd: home, stdio: 'ignore' });
    writeFileSync(pidFile, `${haproxy.pid}`);
    await until('HAProxy', async () => existsSync(socket) && (await answers(url)));
    return () => void haproxy.kill('SIGKILL');
  });

  describe('the HAProxy recipe', () => {
    keepsTheRules(
      (verb) => [recipe('haproxy.sh'), verb, socket, 'web/b'],
      () => url,
      { hasCheck: false },
    );

    test('a server that HAProxy does not know is a failure', () => {
      expect(act([recipe('haproxy.sh'), 'restore', socket, 'web/nobody'])).toBe(1);
    });
  });

  describe('the process recipe', () => {
    keepsTheRules(
      (verb) => [recipe('process.sh'), verb, pidFile],
      () => url,
    );

    function sleeper() {
      const child = spawn('sleep', ['600'], { detached: true, stdio: 'ignore' });
      onTestFinished(() => void child.kill('SIGKILL'));
      return child;
    }
    const isFrozen = ({ pid }) => execFileSync('ps', ['-o', 'stat=', '-p', `${pid}`], { encoding: 'utf8' })[0] === 'T';
    const file = join(home, 'sleeper.pid');
    const run = (verb: string) => act([recipe('process.sh'), verb, file]);

    test.each(['rewritten', 'removed'])('thaws the process that it froze, though the pid file is %s', async (fate) => {
      const child = sleeper();
      writeFileSync(file, `${child.pid}\n`);
      expect(run('inject')).toBe(0);
      await until('the freeze', () => isFrozen(child));
      if (fate === 'removed') rmSync(file);
      else writeFileSync(file, `${sleeper().pid}\n`);
      expect([run('check'), run('restore'), isFrozen(child)]).toEqual([0, 0, false]);
    });

    test('a frozen process that has since ended counts as restored', async () => {
      const child = sleeper();
      writeFileSync(file, `${child.pid}`);
      expect(run('inject')).toBe(0);
      child.kill('SIGKILL');
      await once(child, 'exit');
      expect([run('restore'), run('check')]).toEqual([0, 1]);
    });

    test('refuses a pid file that does not name one process', () => {
      const child = sleeper();
      for (const text of ['', 'none', `-${child.pid}`, `${child.pid}\n${child.pid}`]) {
        writeFileSync(file, text);
        expect([run('inject'), run('check'), isFrozen(child)], text).toEqual([2, 2, false]);
      }
    });
  });
});

describe.skipIf(!hasNamespaces() || !has('runuser', 'nsenter', 'ps'))('the process recipe, among others', () => {
  const file = join(home, 'wrapped.pid');
  async function startServer(box, wrapper: string) {
    rmSync(file, { force: true });
    writeFileSync(join(home, 'server'), `echo $$ >${file}; exec sleep 600`);
    box.run(`cd ${home}; setsid ${wrapper} </dev/null >/dev/null 2>&1 &`);
    return until('the server', () => parseInt(readFileSync(file, 'utf8')));
  }
  const countStopped = (box) => box.run('ps -e -o state=').split('T').length - 1;

  test('expires though everything with "smith" in its command line is killed, and wakes the wrapper too', async () => {
    const box = await startContainer();
    await startServer(box, 'runuser -u root sh server');
    box.run(`cd ${home}; exec env HOME=${home} SMITH_FAULT_TTL_SECONDS=3 ${recipe('process.sh')} inject ${file}`);
    await until('both to stop', () => countStopped(box) === 2);
    endSmithIn(box);
    await until('the expiry', () => countStopped(box) === 0);
  });

  test("refuses a container's pid file", async () => {
    const box = await startContainer();
    // Both namespaces have a process 2.
    expect(await startServer(box, `unshare --pid --fork sh -c 'sh ${home}/server & wait'`)).toBe(2);
    expect([act([...box.prefix, recipe('process.sh'), 'inject', file]), countStopped(box)]).toEqual([2, 0]);
  });
});

describe.skipIf(!hasNamespaces() || !has(...MESH_PROGRAMS, 'nft'))(
  'the nftables recipe, inside a node of the mesh',
  () => {
    let inWest: string[];
    let ledgerUrl: string;

    beforeAll(async () => {
      const lab = await startLab();
      const ip = findProgram('ip')!;
      inWest = [ip, 'netns', 'exec', `${basename(lab.root)}-west`];
      ledgerUrl = lab.url(8081);
      return async () => {
        await lab.stop();
        expect(execFileSync(ip, ['netns', 'list']).toString()).not.toContain(basename(lab.root));
      };
    });

    describe.each([
      ["a service's port", 'tcp', '80'],
      ["WireGuard's port", 'udp', '51820'],
    ])('on %s', (_, protocol, port) => {
      keepsTheRules(
        (verb) => [...inWest, recipe('nftables.sh'), verb, protocol, port],
        () => ledgerUrl,
      );
    });
  },
);
