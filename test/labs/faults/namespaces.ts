// This module makes two hosts out of namespaces, joined by a cable: Smith's, and a target. Each has its own network and
// its own /run, so nothing that a test does there reaches the machine.
import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { onTestFinished } from 'vitest';
import { until } from '../../support/wait.js';
import { sh } from './trial.js';

export const SMITH_ADDRESS = '192.0.2.1';
export const TARGET_ADDRESS = '192.0.2.2';

async function startHost() {
  const holder = spawn('unshare', ['--net', '--mount', 'sleep', '3600'], { stdio: 'ignore' });
  await until('the namespaces', () => readFileSync(`/proc/${holder.pid}/comm`, 'utf8') === 'sleep\n');
  const prefix = ['nsenter', '--target', `${holder.pid}`, '--net', '--mount', '--wd=.'];
  const children = [holder];
  const host = {
    pid: holder.pid!,
    prefix,
    run: (script: string) => sh([...prefix, 'sh', '-ec', script]),
    serve(...command: string[]) {
      children.push(spawn(prefix[0], [...prefix.slice(1), ...command], { stdio: 'ignore' }));
      return children.at(-1)!;
    },
    stop: () => children.forEach((child) => child.kill('SIGKILL')),
  };
  host.run('mount -n -t tmpfs -o mode=755 none /run; ip link set lo up');
  return host;
}

export type Host = Awaited<ReturnType<typeof startHost>>;

export async function startHosts() {
  const [smith, target] = [await startHost(), await startHost()];
  smith.run(`ip link add cable type veth peer name cable netns ${target.pid}`);
  smith.run(`ip address add ${SMITH_ADDRESS}/24 dev cable; ip link set cable up`);
  target.run(`ip address add ${TARGET_ADDRESS}/24 dev cable; ip link set cable up`);
  return { smith, target, stop: () => [smith, target].forEach((host) => host.stop()) };
}

/**
 * A pid namespace of its own, as a container has, in which nothing of the machine's can be seen or signalled. All that
 * runs in it ends with the test.
 */
export async function startContainer() {
  const holder = spawn('unshare', ['--pid', '--fork', '--kill-child', '--mount-proc', 'sh', '-c', 'sleep 3600 & wait']);
  onTestFinished(() => void holder.kill('SIGKILL'));
  const init = await until('the namespace', () => childOf(childOf(holder.pid!)) && childOf(holder.pid!));
  const prefix = ['nsenter', '--target', `${init}`, '--pid', '--mount', '--wd=.'];
  return { prefix, run: (script: string) => sh([...prefix, 'sh', '-ec', script]) };
}

const childOf = (pid: number) => parseInt(sh(['ps', '-o', 'pid=', '--ppid', `${pid}`]));

/** Ends each process of this container that has "smith" in its command line. */
export function endSmithIn(container: { run(script: string): string }) {
  const lines = container.run('ps -e -ww -o pid=,args=').split('\n');
  for (const line of lines.filter((one) => /smith/i.test(one))) container.run(`kill -KILL ${parseInt(line)} || true`);
}

/** Answers each TCP connection, and each UDP packet, on this port. */
export const serveEcho = (host: Host, port: number) =>
  host.serve(
    process.execPath,
    '-e',
    `net.createServer((socket) => socket.on('error', () => {}).end('hello')).listen(${port});
     const udp = dgram.createSocket('udp4').on('message', (data, from) => udp.send(data, from.port, from.address));
     udp.bind(${port});`,
  );

export function reaches(from: Host, address: string, port: number) {
  try {
    return from.run(`socat -u tcp:${address}:${port},connect-timeout=0.7 stdout`) === 'hello';
  } catch {
    return false;
  }
}
