// This module runs a real systemd as a user's manager, in namespaces and a cgroup of its own, so that it knows only the
// units that a test writes and cannot reach the machine's.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../../support/wait.js';
import { sh, standIn } from './trial.js';

// The shell stays as process 1, where systemd would take itself for the machine's manager.
const BOOT = `
mount -n -t tmpfs none /run
mount -n -t cgroup2 none /sys/fs/cgroup
mkdir -p /run/systemd/system /run/user
/lib/systemd/systemd --user &
wait`;

/** Puts a `systemctl` and a `systemd-run` for this manager in the `bin` of `home`. Its units are in `home/units`. */
export async function startManager(home: string) {
  const units = join(home, 'units');
  mkdirSync(units);
  writeFileSync(join(units, 'default.target'), '[Unit]\nDefaultDependencies=no\n');
  const [mount] = sh(['findmnt', '-n', '-t', 'cgroup2', '-o', 'TARGET']).split('\n');
  const own = /^0::(.*)$/m.exec(readFileSync('/proc/self/cgroup', 'utf8'))![1];
  const cgroup = mkdtempSync(join(mount, own, 'smith-test-'));
  const enter = 'echo $$ >"$0/cgroup.procs" && exec unshare -Cmnpf --mount-proc --kill-child sh -ec "$1"';
  const holder = spawn('sh', ['-c', enter, cgroup, BOOT], {
    stdio: 'ignore',
    env: {
      PATH: process.env.PATH,
      HOME: home,
      XDG_RUNTIME_DIR: '/run/user',
      SYSTEMD_UNIT_PATH: `${units}:/run/user/systemd/transient`,
    },
  });
  const exited = once(holder, 'exit');
  const first = await until('the namespaces', () => sh(['pgrep', '-P', `${holder.pid}`]).trim());
  for (const program of ['systemctl', 'systemd-run']) {
    standIn(
      home,
      program,
      `XDG_RUNTIME_DIR=\${RUNTIME-/run/user} exec nsenter -t ${first} -m -p /usr/bin/${program} --user "$@"`,
    );
  }
  await until('systemd', () => sh([join(home, 'bin/systemctl'), 'is-active', 'default.target']));
  return async () => {
    holder.kill('SIGKILL');
    await exited;
    await until('its cgroup to empty', () => sh(['find', cgroup, '-depth', '-type', 'd', '-delete']) === '');
  };
}
