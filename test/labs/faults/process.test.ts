import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { faultProblem } from '../../../src/faults/actions.js';
import { has, hasNamespaces } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { keepsTheContract, signalState } from './contract.js';
import { endSmithIn, startContainer } from './namespaces.js';
import { end, scratchHome, stateOf, trial } from './trial.js';

const home = scratchHome();
// Each of these would do harm if a shell read it as code.
const pid_file = `-it's a "$(touch hit)" \`touch hit\`; *.pid`;
const file = join(home, pid_file);
const freeze = { type: 'process', pid_file };
const stutter = { ...freeze, mode: 'stutter', pause_ms: 50 };
let pid: number;

function sleeper(argv0 = 'sleep') {
  const child = spawn('sleep', ['600'], { argv0, stdio: 'ignore' });
  onTestFinished(() => void child.kill('SIGKILL'));
  writeFileSync(file, `${child.pid}\n`);
  return child;
}
function threadOfAnother() {
  const child = spawn(process.execPath, ['-e', 'setTimeout(() => {}, 6e5)'], { stdio: 'ignore' });
  onTestFinished(() => void child.kill('SIGKILL'));
  return until('a thread', () => readdirSync(`/proc/${child.pid}/task`).find((id) => id !== `${child.pid}`));
}
const isFrozen = (id = pid) => stateOf(id) === 'T';

describe.skipIf(!has('setsid'))('the process fault', () => {
  beforeEach(() => void (pid = sleeper().pid!));

  describe.each([freeze, stutter])('in mode $mode', (fault) =>
    keepsTheContract({
      fault: () => fault,
      place: () => ({ home }),
      isBroken: () => isFrozen(),
      picture: () => signalState(pid),
      unseeable: () => ({ fault: { pid_file: 'none.pid' } }),
    }),
  );

  test('a stutter lets the process run between its pauses', async () => {
    const one = trial(stutter, { home });
    expect(await one.inject()).toBe('done');
    const wakes = () =>
      Number(/^voluntary_ctxt_switches:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]);
    const before = wakes();
    await until('several pauses', () => wakes() > before + 6 && isFrozen());
    expect([await one.restore(), existsSync(join(home, 'hit'))]).toEqual(['done', false]);
  });

  test('restore thaws a process whose stutter and timer were killed in a pause', async () => {
    const one = trial({ ...stutter, pause_ms: 60_000 }, { home });
    expect(await one.inject()).toBe('done');
    await until('a pause', () => isFrozen());
    for (const name of ['fault.stutter', 'fault.timer']) end(-parseInt(readFileSync(join(one.folder, name), 'utf8')));
    expect([await one.check(), await one.restore(), isFrozen()]).toEqual(['present', 'done', false]);
  });

  test('a timer that is told to end, as at a shutdown, restores first', async () => {
    const one = trial(freeze, { home });
    expect(await one.inject()).toBe('done');
    process.kill(parseInt(readFileSync(join(one.folder, 'fault.timer'), 'utf8')), 'SIGTERM');
    await one.untilNothingRuns();
    expect(isFrozen()).toBe(false);
  });

  test.each(['rewritten', 'removed'])('thaws the process that it froze, though the pid file is %s', async (fate) => {
    const one = trial(freeze, { home });
    expect(await one.inject()).toBe('done');
    if (fate === 'removed') rmSync(file);
    else sleeper();
    expect([await one.check(), await one.restore(), isFrozen(), await one.check()]).toEqual([
      'present',
      'done',
      false,
      'absent',
    ]);
  });

  test('a frozen process that has since ended counts as restored', async () => {
    const child = sleeper();
    const one = trial(freeze, { home });
    expect(await one.inject()).toBe('done');
    child.kill('SIGKILL');
    await once(child, 'exit');
    expect([await one.restore(), await one.check()]).toEqual(['done', 'absent']);
  });

  test('a stranger that was given the same id is left alone', async () => {
    const one = trial(freeze, { home });
    expect(await one.inject()).toBe('done');
    const note = join(one.folder, 'fault.note');
    writeFileSync(note, readFileSync(note, 'utf8').replace(/ \d+@/, ' 1@'));
    expect([await one.restore(), isFrozen()]).toEqual(['done', true]);
  });

  test('no run injects while the timer of an earlier one could still undo its fault', async () => {
    const [earlier, later] = [trial(freeze, { home }), trial(freeze, { home })];
    expect(await earlier.inject()).toBe('done');
    process.kill(pid, 'SIGCONT');
    expect([await later.inject(), isFrozen()]).toEqual([expect.stringContaining('smith recover'), false]);
    expect([await earlier.restore(), await later.inject(), await later.restore()]).toEqual(['done', 'done', 'done']);
  });

  test('nor while a timer of 0.2.0 could, which has another title', async () => {
    const earlier = trial(freeze, { home });
    expect(await earlier.inject()).toBe('done');
    const timer = parseInt(readFileSync(join(earlier.folder, 'fault.timer'), 'utf8'));
    const [, thing] = /fault-timer-(\w+)/.exec(readFileSync(`/proc/${timer}/cmdline`, 'utf8'))!;
    expect(await earlier.restore()).toBe('done');
    sleeper(`smith-timer-${thing}.`);
    writeFileSync(file, `${pid}`);
    expect(await faultProblem(freeze, home)).toContain('smith recover');
  });

  test('nothing is changed where the prior state cannot be written down', async () => {
    const one = trial(freeze, { home });
    rmSync(one.folder, { recursive: true });
    writeFileSync(one.folder, '');
    expect([await one.inject(), isFrozen()]).toEqual([expect.stringContaining('written down'), false]);
  });

  // Only examined, so that a broken guard could freeze nothing.
  test.each<[string, () => unknown, string | undefined]>([
    ['has a Windows line end', () => writeFileSync(file, ` ${pid}\r\n`), undefined],
    ['is missing', () => rmSync(file), 'cannot be read'],
    ['is empty', () => writeFileSync(file, ''), 'one process'],
    ['names a group', () => writeFileSync(file, `-${pid}`), 'one process'],
    ['names two', () => writeFileSync(file, `${pid}\n${pid}`), 'one process'],
    ['names no process', () => writeFileSync(file, '99999999'), 'no running process'],
    ['is older than the process', () => utimesSync(file, 1e9, 1e9), 'may name a stranger'],
    ["names Smith's own process", () => writeFileSync(file, `${process.pid}`), 'names Smith'],
    ['names a thread', async () => writeFileSync(file, await threadOfAnother()), 'that of a thread'],
    ['names the failsafe', () => sleeper('/opt/smith/dist/failsafe.js'), 'names Smith'],
  ])('says what is wrong, if anything, with a pid file that %s', async (_, arrange, problem) => {
    await arrange();
    expect(await faultProblem(freeze, home)).toEqual(problem && expect.stringContaining(problem));
  });
});

describe.skipIf(!hasNamespaces() || !has('sudo', 'su', 'runuser', 'ps', 'nsenter', 'setpriv'))(
  'the process fault, among other processes',
  () => {
    const fault = { type: 'process', pid_file: 'server.pid' };
    const server = join(home, 'server');
    const serverId = () => readFileSync(join(home, 'server.pid'), 'utf8').trim();
    let box: Awaited<ReturnType<typeof startContainer>>;
    const place = () => ({ home, prefix: box.prefix });
    const stoppedNames = () => box.run("ps -e -o state=,comm= | sed -n 's/^T //p'").split('\n').filter(Boolean);

    beforeEach(async () => {
      box = await startContainer();
      chmodSync(home, 0o755);
      writeFileSync(server, `#!/bin/sh\necho $$ >${home}/server.pid; exec sleep 600`, { mode: 0o755 });
      writeFileSync(join(home, 'server.pid'), '');
      chmodSync(join(home, 'server.pid'), 0o666);
      // Only the container's own mount namespace sees this.
      writeFileSync(join(home, 'sudoers'), 'Defaults !syslog, !fqdn, !pam_session, use_pty\nroot ALL=(ALL) ALL\n');
      box.run(`mount -n --bind ${home}/sudoers /etc/sudoers`);
    });

    async function start(command: string) {
      box.run(`setsid sh -c '${command}' </dev/null >/dev/null 2>&1 &`);
      await until('the server', serverId);
      await until('its program', () => !box.run('ps -e -o comm=').includes('server'));
    }

    describe.each([fault, { ...fault, mode: 'stutter', pause_ms: 50 }])('under runuser, in mode $mode', (keys) => {
      beforeEach(() => start(`runuser -u root ${server}`));
      keepsTheContract({
        fault: () => keys,
        place,
        isBroken: () => stoppedNames().length > 0,
        picture: () => box.run('exec ps -N -C ps -o pid=,ppid=,state=,comm=').replace(/ [RD] /g, ' S '),
        unseeable: () => ({ fault: { pid_file: 'none.pid' } }),
      });
    });

    test.each([
      ['sudo', `sudo ${server}`],
      ['su', `su root -c "exec ${server}"`],
      ['runuser', `sudo runuser -u root ${server}`],
      ['cat', `script -qc "sudo ${server} | cat; true" /dev/null`],
    ])(
      '%s, which stops with the server, goes on with it, and what was stopped before stays so',
      async (name, command) => {
        await start(`tail -f /dev/null & kill -STOP $!; ${command}`);
        const before = stoppedNames();
        const one = trial(fault, place());
        expect(await one.inject()).toBe('done');
        await until('the wrapper to stop', () => stoppedNames().includes(name));
        expect([await one.restore(), before.length, stoppedNames()]).toEqual(['done', 1, before]);
      },
    );

    test('a wrapper is woken though its frozen child has been killed, so that its supervisor can start another', async () => {
      await start(`for _ in 1 2; do runuser -u root ${server}; done`);
      const [one, first] = [trial(fault, place()), serverId()];
      expect(await one.inject()).toBe('done');
      await until('the wrapper to stop', () => stoppedNames().includes('runuser'));
      box.run(`kill -KILL ${first}`);
      expect([await one.check(), await one.restore()]).toEqual(['absent', 'done']);
      await until('another server', () => serverId() && serverId() !== first);
    });

    test('a wrapper that could not be woken is refused, and so is the wrapper itself', async () => {
      await start(`runuser -u nobody ${server}`);
      const asOwner = { home, prefix: [...box.prefix, 'setpriv', '--reuid=65534'] };
      expect(await trial(fault, asOwner).examine()).toContain('may not wake');
      expect(await trial(fault, place()).examine()).toBe('done');
      box.run(`ps -o ppid= -p ${serverId()} >${home}/server.pid`);
      expect(await trial(fault, place()).examine()).toContain('names a wrapper');
    });

    test("a container's pid file is refused, though its number is that of an older process of the host", async () => {
      await start(server);
      const bystander = Number(serverId());
      expect(await trial(fault, place()).examine()).toBe('done');
      writeFileSync(join(home, 'server.pid'), '');
      await start(`unshare --pid --fork sh -c "echo ${bystander - 1} >/proc/sys/kernel/ns_last_pid; ${server} & wait"`);
      expect([serverId(), await trial(fault, place()).inject(), stoppedNames()]).toEqual([
        `${bystander}`,
        expect.stringContaining('in a container'),
        [],
      ]);
    });

    test('a restore from outside the container does not take the process for gone, and can be tried again', async () => {
      await start(server);
      const prefix = [...box.prefix];
      const one = trial(fault, { home, prefix });
      expect(await one.inject()).toBe('done');
      prefix.splice(0, Infinity, ...(await startContainer()).prefix);
      expect([await one.restore(), await one.check()]).toEqual([
        expect.stringContaining('another container'),
        'unknown',
      ]);
      prefix.splice(0, Infinity, ...box.prefix);
      expect([await one.restore(), stoppedNames()]).toEqual(['done', []]);
    });

    test('the fault expires though everything with "smith" in its command line is killed', async () => {
      await start(`exec ${server}`);
      expect(await trial(fault, place()).inject(3)).toBe('done');
      endSmithIn(box);
      await until('the expiry', () => stoppedNames().length === 0);
      expect(box.run(`ps -o comm= -p ${serverId()}`)).toBe('sleep\n');
    });
  },
);
