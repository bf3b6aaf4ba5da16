// This module bounds what a test of a host's resources can take: small disks in a mount namespace of its own, and cgroups
// below the one that it runs in.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { lacking } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { sh } from './trial.js';

export async function startMounts() {
  const holder = spawn('unshare', ['--mount', 'sleep', '3600'], { stdio: 'ignore' });
  await until('the namespace', () => readFileSync(`/proc/${holder.pid}/comm`, 'utf8') === 'sleep\n');
  const prefix = ['nsenter', '--target', `${holder.pid}`, '--mount', '--wd=.'];
  return {
    prefix,
    /** As `prefix`, but starting in this folder as the namespace sees it. */
    prefixIn: (folder: string) => [...prefix, 'env', '-C', folder],
    run: (script: string) => sh([...prefix, 'sh', '-ec', script]),
    addDisk(folder: string) {
      mkdirSync(folder, { recursive: true });
      sh([...prefix, 'mount', '-n', '-t', 'tmpfs', '-o', 'size=16m,nr_inodes=1000', 'none', folder]);
    },
    stop: () => void holder.kill('SIGKILL'),
  };
}

export type Mounts = Awaited<ReturnType<typeof startMounts>>;

/** The second version of cgroups gives no controller to the children of a cgroup that has processes. */
function ownCgroup(controller: string) {
  const line = new RegExp(`^\\d+:(?:\\w+,)*${controller}(?:,\\w+)*:(.*)$`, 'm');
  const [, path] = line.exec(readFileSync('/proc/self/cgroup', 'utf8')) ?? [];
  return path && [join('/sys/fs/cgroup', controller, path)].find(existsSync);
}

export const hasCgroups = () =>
  Boolean(ownCgroup('memory') && ownCgroup('cpu')) || lacking('the memory and cpu controllers of cgroups version 1');

export function makeCgroup(controller: 'cpu' | 'memory', settings: Record<string, number>) {
  const folder = mkdtempSync(join(ownCgroup(controller)!, 'smith-test-'));
  for (const [name, value] of Object.entries(settings))
    writeFileSync(join(folder, `${controller}.${name}`), `${value}`);
  const pids = () => readFileSync(join(folder, 'cgroup.procs'), 'utf8').match(/\d+/g)?.map(Number) ?? [];
  return {
    pids,
    prefix: ['sh', '-c', 'echo $$ >"$0/cgroup.procs" && exec "$@"', folder],
    admit: (pid: number) => writeFileSync(join(folder, 'cgroup.procs'), `${pid}`),
    read: (name: string) => readFileSync(join(folder, name), 'utf8'),
    /** Whatever still runs in it goes back to the cgroup above. */
    remove: () =>
      until('the cgroup to empty', () => {
        for (const pid of pids()) writeFileSync(join(folder, '../cgroup.procs'), `${pid}`);
        rmdirSync(folder);
        return true;
      }),
  };
}

/** A host has one cpu fault at a time, so test files take turns. It gives the function that ends the turn. */
export async function claimCores() {
  const lock = spawn('flock', [join(tmpdir(), 'smith-test-cores.lock'), 'sh', '-c', 'echo; exec cat']);
  await once(lock.stdout, 'data');
  return () => void lock.stdin.end();
}

/** A load of the lowest priority gets no time on a busy machine, unless its cgroup does. This lasts for one test. */
export async function makeRoomForLoad(workerPid: number) {
  onTestFinished(await claimCores());
  const cgroup = makeCgroup('cpu', { shares: 16_384 });
  onTestFinished(async () => void (await cgroup.remove()));
  cgroup.admit(workerPid);
}
