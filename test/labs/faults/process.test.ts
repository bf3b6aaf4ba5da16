import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { faultProblem } from '../../../src/adapters/faults/examine.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { keepsTheContract } from './contract.js';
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
const isFrozen = (id = pid) => stateOf(id) === 'T';

describe.skipIf(!has('setsid'))('the process fault', () => {
  beforeEach(() => void (pid = sleeper().pid!));

  describe.each([freeze, stutter])('in mode $mode', (fault) =>
    keepsTheContract({
      fault: () => fault,
      place: () => ({ home }),
      isBroken: () => isFrozen(),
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
    ['names the failsafe', () => sleeper('/opt/smith/dist/failsafe.js'), 'names Smith'],
  ])('says what is wrong, if anything, with a pid file that %s', async (_, arrange, problem) => {
    arrange();
    expect(await faultProblem(freeze, home)).toEqual(problem && expect.stringContaining(problem));
  });
});
