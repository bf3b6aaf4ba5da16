import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { has, hasNamespaces } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { keepsTheContract } from './contract.js';
import { claimCores, hasCgroups, makeCgroup, startMounts } from './limits.js';
import { commandOf, end, scratchHome, sh, standIn, stateOf, trial } from './trial.js';

const home = scratchHome();
// A real sudo may move its command to another cgroup, and so out of these tests' bounds.
standIn(home, 'sudo', 'shift 3; exec env -i PATH=/usr/bin:/bin HOME=/nonexistent "$@"');
const MB = 1 << 20;
const canRun = hasNamespaces() && hasCgroups() && has('nsenter', 'setpriv', 'chrt', 'taskset');

/** Runs an action after this script, in a mount namespace of its own. */
const after = (script: string) => ['unshare', '--mount', 'sh', '-ec', `${script}; exec "$@"`, 'sh'];
const without = (file: string) => ({ place: { home, prefix: after(`mount -n --bind /dev/null ${file}`) } });

describe.skipIf(!canRun)('the cpu fault', () => {
  const fault = { type: 'cpu', percent: 5 };
  let cgroup: ReturnType<typeof makeCgroup>;
  const place = () => ({ home, prefix: cgroup.prefix });
  const loops = () => cgroup.pids().filter((pid) => commandOf(pid).startsWith('sh -c while :'));

  beforeAll(claimCores);
  beforeAll(() => {
    cgroup = makeCgroup('cpu', {});
    return cgroup.remove;
  });

  keepsTheContract({
    fault: () => fault,
    place,
    isBroken: () => loops().length > 0,
    picture: () => cgroup.pids(),
    unseeable: () => without('/proc/stat'),
  });

  test('each core has a loop of the lowest priority, which runs and rests', async () => {
    const one = trial(fault, place());
    expect(await one.inject()).toBe('done');
    await until('the loops', () => loops().length === cpus().length);
    const cores = loops().map(
      (pid) => /Cpus_allowed_list:\s*(\d+)\n/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1],
    );
    expect(new Set(cores).size).toBe(cpus().length);
    for (const pid of loops()) expect(sh(['chrt', '-p', `${pid}`])).toContain('SCHED_IDLE');
    await until('a rest', () => stateOf(loops()[0]) === 'T');
    const ranFor = () => parseInt(readFileSync(`/proc/${loops()[0]}/schedstat`, 'utf8'));
    const before = ranFor();
    await until('more work', () => ranFor() > before);
    expect(await one.restore()).toBe('done');
  });

  test.each([
    ['a loop', 'sh -c while :'],
    ['the holder', 'fault-hold-'],
  ])('with %s killed, all of it ends and the check says so', async (_, command) => {
    const one = trial(fault, place());
    expect(await one.inject()).toBe('done');
    await until('the loops', () => loops().length === cpus().length);
    const holder = Number(readFileSync(`${one.folder}/fault.hold`, 'utf8').split(' ')[0]);
    end([holder, ...loops()].find((pid) => commandOf(pid).includes(command))!);
    await until('the end', async () => loops().length === 0 && (await one.check()) === 'absent');
    expect(await one.restore()).toBe('done');
  });

  test('it works through sudo', async () => {
    const one = trial({ ...fault, via: { sudo: true } }, place());
    expect([await one.inject(), await one.check()]).toEqual(['done', 'present']);
    await until('the loops', () => loops().length === cpus().length);
    expect([await one.restore(), loops(), await one.check()]).toEqual(['done', [], 'absent']);
  });

  test('it is refused under a quota, which it would use up for all', async () => {
    const limited = makeCgroup('cpu', { cfs_quota_us: 50_000 });
    onTestFinished(async () => void (await limited.remove()));
    expect(await trial(fault, { home, prefix: limited.prefix }).examine()).toContain('CPU quota');
  });
});

describe.skipIf(!canRun)('the memory fault, in a cgroup of 256 MB', () => {
  const fault = { type: 'memory', used_percent: 70 };
  let cgroup: ReturnType<typeof makeCgroup>;
  const place = () => ({ home, prefix: cgroup.prefix });
  const percent = () => Number(/^rss (\d+)/m.exec(cgroup.read('memory.stat'))![1]) / (2.56 * MB);
  const pieces = () => cgroup.pids().filter((pid) => commandOf(pid).startsWith('dd if=/dev/zero'));
  /** A service that takes this much and keeps it. */
  function neighbour(megabytes: number) {
    const take = `dd if=/dev/urandom bs=${megabytes}M count=1 iflag=fullblock | sleep 600`;
    const child = spawn(cgroup.prefix[0], [...cgroup.prefix.slice(1), 'sh', '-c', take], { detached: true });
    onTestFinished(async () => {
      end(-child.pid!);
      await until('the memory to be free', () => percent() < 5);
    });
  }

  beforeAll(() => {
    cgroup = makeCgroup('memory', { limit_in_bytes: 256 * MB });
    return cgroup.remove;
  });

  keepsTheContract({
    fault: () => fault,
    place,
    isBroken: () => percent() > 50,
    picture: () => cgroup.pids(),
    unseeable: () => without('/proc/meminfo'),
  });

  test("it holds the cgroup's level and says so, is the first to be killed, and then ends whole", async () => {
    const one = trial(fault, place());
    expect([await one.inject(), percent() > 60 && percent() < 73]).toEqual(['done', true]);
    expect(readFileSync(`${one.folder}/fault-remarks`, 'utf8')).toContain('level_of_cgroup');
    expect(new Set(pieces().map((pid) => readFileSync(`/proc/${pid}/oom_score_adj`, 'utf8')))).toEqual(
      new Set(['1000\n']),
    );
    end(pieces()[0]);
    await until('the end', async () => percent() < 5 && (await one.check()) === 'absent');
    expect(await one.restore()).toBe('done');
  });

  test.each([50, 150])('it gives way to a service that takes %i MB, and the service lives', async (megabytes) => {
    const one = trial(fault, place());
    expect(await one.inject()).toBe('done');
    neighbour(megabytes);
    await until('the end', async () => pieces().length === 0 && (await one.check()) === 'absent');
    await until('the service to have its memory', () => percent() * 2.56 >= megabytes);
    expect(await one.restore()).toBe('done');
  });

  test('it works through sudo', async () => {
    const one = trial({ ...fault, via: { sudo: true } }, place());
    expect([await one.inject(), await one.check(), percent() > 60]).toEqual(['done', 'present', true]);
    expect([await one.restore(), pieces(), await one.check()]).toEqual(['done', [], 'absent']);
  });

  test('it gives way once swap is used', async () => {
    const mounts = await startMounts();
    onTestFinished(mounts.stop);
    const meminfo = (swap: number) =>
      `printf 'MemTotal: 8000000 kB\\nMemAvailable: 7000000 kB\\nSwapFree: ${swap} kB\\n' 1<>${home}/meminfo`;
    mounts.run(`${meminfo(900_000)}; mount -n --bind ${home}/meminfo /proc/meminfo`);
    const one = trial(fault, { home, prefix: [...mounts.prefix, ...cgroup.prefix] });
    expect([await one.inject(), await one.check()]).toEqual(['done', 'present']);
    mounts.run(meminfo(800_000));
    await until('the end', async () => percent() < 5 && (await one.check()) === 'absent');
    expect(await one.restore()).toBe('done');
  });

  test('a level that is reached, or that leaves too little, is refused', async () => {
    expect(await trial({ ...fault, used_percent: 90 }, place()).inject()).toContain('less than 64 MB');
    neighbour(100);
    await until('the service', () => percent() > 38);
    expect(await trial({ ...fault, used_percent: 30 }, place()).inject()).toContain('in use already');
  });

  test.each([
    ['max', 1000, 'echo 1 >memory.oom.group', 'whole cgroup'],
    ['high', 100, ':', 'less than 64 MB'],
    ['max', 1000, `echo ${800 * MB} >memory.current`, 'in use already'],
    ['max', 1000, `echo ${800 * MB} >memory.current; echo inactive_file ${700 * MB} >memory.stat`, 'done'],
  ])("the files of version 2 are read: memory.%s of %i MB, and '%s'", async (limit, megabytes, more, answer) => {
    const files = `echo max >memory.max; echo ${megabytes * MB} >memory.${limit}; echo 0 >memory.current; : >memory.stat`;
    const prefix = after(`mount -n -t tmpfs none /sys/fs/cgroup; (cd /sys/fs/cgroup; ${files}; ${more})`);
    expect(await trial(fault, { home, prefix }).examine()).toContain(answer);
  });
});
