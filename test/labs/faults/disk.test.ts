import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { has, hasNamespaces } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { keepsTheContract } from './contract.js';
import { hasCgroups, makeCgroup, type Mounts, startMounts } from './limits.js';
import { commandOf, end, scratchHome, standIn, trial } from './trial.js';

const home = scratchHome();
const disk = join(home, 'disk');
const space = { type: 'disk', path: 'disk', used_percent: 80 };
const inodes = { type: 'disk', path: 'disk', inodes_percent: 80 };

describe.skipIf(!hasNamespaces() || !has('nsenter', 'fallocate'))('the disk fault, on a tmpfs', () => {
  let mounts: Mounts;
  const place = () => ({ home, prefix: mounts.prefixIn(home) });
  const df = (column: string) => parseInt(mounts.run(`df --output=${column} ${disk} | tail -n 1`));
  const picture = () => mounts.run(`stat -f -c '%f %d' ${disk}; ls -A ${disk}; cat ${disk}/theirs`);
  function occupy(script: string) {
    mounts.run(`mkdir ${disk}/more; cd ${disk}/more; ${script}`);
    onTestFinished(() => void mounts.run(`rm -rf ${disk}/more`));
  }

  beforeAll(async () => {
    mounts = await startMounts();
    mounts.addDisk(disk);
    mounts.run(`echo data >${disk}/theirs`);
    return mounts.stop;
  });

  describe.each([
    ['space', space, 'pcent', 'fallocate -l 2M big', 'fallocate -l 13M big'],
    ['inodes', inodes, 'ipcent', 'touch $(seq 120)', 'touch $(seq 810)'],
  ])('%s', (_, fault, column, eatTheReserve, fill) => {
    keepsTheContract({
      fault: () => fault,
      place,
      isBroken: () => df(column) >= 80,
      picture,
      unseeable: () => ({ fault: { path: 'missing' } }),
    });

    test('it keeps the level when others free some, and gives all back when they eat into the reserve', async () => {
      occupy('fallocate -l 4M old; touch $(seq 300)');
      const one = trial(fault, place());
      expect([await one.inject(), df(column) - 80]).toEqual(['done', expect.toBeOneOf([0, 1])]);
      mounts.run(`rm ${disk}/more/*`);
      await until('the level again', () => df(column) >= 80);
      mounts.run(`cd ${disk}/more; ${eatTheReserve}`);
      await until('the fault to give way', async () => (await one.check()) === 'absent');
      expect([df(column) < 20, await one.restore()]).toEqual([true, 'done']);
    });

    test('a level that is reached already is refused', async () => {
      occupy(fill);
      expect(await trial(fault, place()).inject()).toContain('that full already');
    });

    test('it ends in time though its timer is killed', async () => {
      const [before, one] = [picture(), trial(fault, place())];
      expect(await one.inject(3)).toBe('done');
      for (const pid of one.processes()) if (commandOf(pid).includes('fault-timer')) end(pid);
      await one.untilNothingRuns();
      expect(picture()).toBe(before);
    });
  });

  test.each([
    [space, 'absent'],
    [inodes, 'unknown'],
  ])('with every process of %j killed, the check says %s and the restore clears up', async (fault, answer) => {
    const [before, one] = [picture(), trial(fault, place())];
    expect(await one.inject()).toBe('done');
    one.processes().forEach((pid) => commandOf(pid).includes('fault-') && end(-pid));
    await one.untilNothingRuns();
    expect([await one.check(), df('pcent') < 5]).toEqual([answer, true]);
    expect([await one.restore(), picture()]).toEqual(['done', before]);
  });

  test('blocks that are kept for root count for neither side, so both df and avail / size reach the level', async () => {
    // A tmpfs keeps none, so a quarter of its 4096 blocks is reported as kept.
    const keep = `/usr/bin/stat "$@" | awk 'NF == 6 { $4 -= 1024 } { print }'`;
    standIn(home, 'stat', `if [ "$1" = -f ]; then ${keep}; else exec /usr/bin/stat "$@"; fi`);
    onTestFinished(() => void mounts.run(`rm ${home}/bin/stat`));
    const one = trial(space, place());
    expect(await one.inject()).toBe('done');
    expect([df('used') / 4, await one.restore()]).toEqual([Math.ceil(3072 * 0.8), 'done']);
  });

  test.each([
    ['the root', () => ({ home, prefix: mounts.prefixIn(disk) })],
    ["the journal's second copy", () => ({ ...place(), env: { XDG_STATE_HOME: join(disk, 'not/yet') } })],
    ['the note', () => ({ ...place(), env: { SMITH_RUN_STATE_DIR: join(disk, 'run') } })],
  ])('it leaves room where %s is', async (_, where) => {
    for (const fault of [space, inodes])
      expect(await trial({ ...fault, path: disk }, where()).examine()).toContain('Smith keeps its journal');
  });

  test.skipIf(!hasCgroups())('it refuses a tmpfs that would not fit in memory', async () => {
    const cgroup = makeCgroup('memory', { limit_in_bytes: 12 << 20 });
    onTestFinished(async () => void (await cgroup.remove()));
    const small = { home, prefix: [...place().prefix, ...cgroup.prefix] };
    expect(await trial(space, small).examine()).toContain('too little');
    expect(await trial({ ...space, used_percent: 10 }, small).examine()).toBe('done');
  });

  test('the hard deny follows links and mounts', async () => {
    mounts.run(`cd ${home}; mkdir disk/OpenBao disk/zookeeper bound; mount -n --bind disk/OpenBao bound`);
    onTestFinished(() => void mounts.run(`cd ${home}; umount -n bound; rmdir disk/OpenBao disk/zookeeper`));
    symlinkSync('disk/OpenBao', join(home, 'linked'));
    for (const path of ['linked', 'bound'])
      expect(await trial({ ...space, path }, place()).examine()).toContain('secrets manager');
    expect(await trial({ ...space, path: 'disk/zookeeper' }, place()).examine()).toBe('done');
  });
});
