import { chmodSync, chownSync, cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from 'esbuild';
import { beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { packagePath } from '../../../src/platform/own-folders.js';
import { findProgram, has, hasNamespaces } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { keepsTheContract, signalState } from './contract.js';
import { type Host, reaches, serveEcho, SMITH_ADDRESS, startHosts, TARGET_ADDRESS } from './namespaces.js';
import { scratchHome, sh, standIn, stateOf, trial } from './trial.js';

const home = scratchHome();
const NOBODY = 65534;
const SSH_PORT = 2222;
const pid_file = join(home, `it's "$(touch hit)" \`touch hit\`; b.pid`);
const via = { ssh: 'node-b', ssh_config: 'ssh_config' };
const freeze = { type: 'process', pid_file, via };
const PROGRAMS = ['ssh', 'sshd', 'sudo', 'nft', 'socat', 'nsenter', 'setpriv', 'wireguard-go', 'wg'];

describe.skipIf(!hasNamespaces() || !has(...PROGRAMS))('a fault on another host, or as root', () => {
  let [smith, target]: Host[] = [];
  let pid: number;
  const place = () => ({ home, prefix: smith.prefix });
  const isFrozen = () => stateOf(pid) === 'T';
  const write = (name: string, lines: string[]) => writeFileSync(join(home, name), `${lines.join('\n')}\n`);
  const sshConfig = [
    'Host node-b',
    `HostName ${TARGET_ADDRESS}`,
    'Host *',
    `Port ${SSH_PORT}`,
    'User root',
    `IdentityFile ${home}/key`,
    `UserKnownHostsFile ${home}/known_hosts`,
    'KexAlgorithms curve25519-sha256',
  ];

  beforeAll(async () => {
    const hosts = await startHosts();
    ({ smith, target } = hosts);
    chmodSync(home, 0o755);
    mkdirSync(join(home, 'remote'));
    // A login that greets on standard output must not disturb the answer.
    write('remote/.bashrc', ['echo Welcome']);
    for (const name of ['key', 'host_key']) sh(['ssh-keygen', '-q', '-t', 'ed25519', '-N', '', '-f', join(home, name)]);
    write('known_hosts', [`* ${readFileSync(join(home, 'host_key.pub'))}`]);
    write('sshd_config', [
      `Port ${SSH_PORT}`,
      `HostKey ${home}/host_key`,
      `AuthorizedKeysFile ${home}/key.pub`,
      `SetEnv HOME=${home}/remote PATH=${home}/bin:/usr/bin:/bin`,
      'StrictModes no',
      'PidFile none',
    ]);
    target.run('mkdir /run/sshd');
    target.serve(findProgram('sshd')!, '-D', '-e', '-f', join(home, 'sshd_config'));
    serveEcho(target, 8000);
    write('ssh_config', sshConfig);
    await until('sshd', () => smith.run(`ssh -F ${home}/ssh_config node-b echo ready`));
    await until('the server', () => reaches(smith, TARGET_ADDRESS, 8000));
    return hosts.stop;
  });

  beforeEach(() => {
    const child = target.serve('sleep', '600');
    pid = child.pid!;
    writeFileSync(pid_file, `${pid}`);
    write('ssh_config', sshConfig);
    return () => void child.kill('SIGKILL');
  });

  describe('through ssh', () => {
    keepsTheContract({
      fault: () => freeze,
      place,
      isBroken: isFrozen,
      picture: () => signalState(pid),
      unseeable: () => ({ fault: { via: { ...via, ssh: `${TARGET_ADDRESS}:1` } } }),
    });

    test("a file is swapped there for one that is on Smith's host", async () => {
      target.run('echo good >/run/app.conf');
      write('other.conf', ['bad']);
      const one = trial({ type: 'file', path: '/run/app.conf', with: 'other.conf', via }, place());
      const seen = async () => [await one.check(), target.run('cat /run/app.conf')];
      expect([await one.inject(), ...(await seen())]).toEqual(['done', 'present', 'bad\n']);
      expect([await one.restore(), ...(await seen())]).toEqual(['done', 'absent', 'good\n']);
    });

    test("a drill's line is appended there as it is written", () => {
      const line = `it's "$(touch /run/hit)" \`touch /run/hit\`; \\n%s`;
      const spec = { type: 'log', path: '/run/app.log', line, count: 2, interval_seconds: 0, via };
      write('order', [JSON.stringify({ spec, seed: '', plan: {}, problemFile: join(home, 'problem') })]);
      target.run('echo first >/run/app.log');
      smith.run(`cd ${home}; SMITH_DRILL=$(cat order) ${process.execPath} ${packagePath('dist', 'drill.js')}`);
      expect(target.run('cat /run/app.log; test ! -e /run/hit')).toBe(`first\n${line}\n${line}\n`);
    });

    test('a disk is filled there, and stays so once ssh has gone', async () => {
      target.run('mkdir /run/small; mount -n -t tmpfs -o size=4m none /run/small');
      const one = trial({ type: 'disk', path: '/run/small', used_percent: 50, via }, place());
      const seen = async () => [await one.check(), parseInt(target.run('df --output=pcent /run/small | tail -n 1'))];
      expect([await one.inject(), ...(await seen())]).toEqual(['done', 'present', 50]);
      expect([await one.restore(), ...(await seen())]).toEqual(['done', 'absent', 0]);
    });

    test('with the link lost, restore fails, the check cannot tell, and the fault expires on its host', async () => {
      const one = trial(freeze, place());
      expect(await one.inject(4)).toBe('done');
      smith.run('ip link set cable down');
      onTestFinished(() => void smith.run('ip link set cable up'));
      expect([await one.restore(), await one.check()]).toEqual([expect.stringContaining('ssh could not'), 'unknown']);
      await one.untilNothingRuns();
      expect(isFrozen()).toBe(false);
      smith.run('ip link set cable up');
      await until('a restore', async () => (await one.restore()) === 'done');
      expect([await one.check(), existsSync(join(home, 'remote/hit'))]).toEqual(['absent', false]);
    });

    test("restore reaches the host though ssh's configuration has left the checkout", async () => {
      const one = trial({ ...freeze, via: { ...via, ssh: `root@${TARGET_ADDRESS}:${SSH_PORT}` } }, place());
      expect(await one.inject()).toBe('done');
      rmSync(join(home, 'ssh_config'));
      expect([await one.restore(), isFrozen()]).toEqual(['done', false]);
    });

    test('an inject that outlives its ssh, and lands after the restore, undoes itself', async () => {
      const [waiting, go] = [join(home, 'waiting'), join(home, 'go')];
      const wait = `touch ${waiting}; for _ in $(seq 600); do [ -e ${go} ] || sleep 0.1; done`;
      standIn(home, 'nft', `[ "$1" != -f ] || { ${wait}; }\nexec ${findProgram('nft')} "$@"`);
      onTestFinished(() => rmSync(join(home, 'bin/nft')));
      const one = trial({ type: 'network', protocol: 'tcp', port: 8000, via }, place());
      const inject = one.startInject();
      await until('the change to begin', () => existsSync(waiting));
      inject.stop();
      expect([await one.check(), await one.restore()]).toEqual(['unknown', 'done']);
      writeFileSync(go, '');
      await one.untilNothingRuns();
      expect(target.run('nft list tables')).toBe('');
    });

    test.each([
      [{}, true],
      [{ peer: '192.0.2.0/30' }, true],
      [{ peer: SMITH_ADDRESS, direction: 'both' }, true],
      [{ peer: '192.0.2.4/30' }, false],
      [{ direction: 'out' }, false],
      [{ protocol: 'udp' }, false],
    ])("a network fault on ssh's own port with %j: refused is %s", async (keys, isRefused) => {
      const one = trial({ type: 'network', protocol: 'tcp', port: SSH_PORT, via, ...keys }, place());
      expect(await one.inject()).toMatch(isRefused ? 'cut the ssh' : /^done$/);
      expect(await one.restore()).toBe('done');
    });

    test('a network fault on the WireGuard tunnel that carries its ssh is refused', async () => {
      const join = (host: Host, own: number, other: number) =>
        host.run(`cd ${home}; wg set mesh listen-port 51820 private-key ${own}.key peer "$(wg pubkey <${other}.key)" \
          endpoint 192.0.2.${other}:51820 allowed-ips 10.77.0.${other}
          ip address add 10.77.0.${own}/24 dev mesh; ip link set mesh up`);
      smith.run(`cd ${home}; umask 077; wg genkey >1.key; wg genkey >2.key`);
      for (const host of [smith, target]) host.serve('wireguard-go', '-f', 'mesh');
      await until('the tunnel', () => smith.run('wg show mesh') && target.run('wg show mesh'));
      join(smith, 1, 2);
      join(target, 2, 1);
      const examine = (ssh: string, port: number) =>
        trial({ type: 'network', protocol: 'udp', port, via: { ...via, ssh } }, place()).examine();
      expect(await examine('10.77.0.2', 51820)).toContain('cut the ssh');
      expect([await examine('10.77.0.2', 53), await examine('node-b', 51820)]).toEqual(['done', 'done']);
    });

    test('sudo on that host still sees the connection and the expiry, though it drops the environment', async () => {
      standIn(home, 'sudo', `shift 3; exec env -i PATH=/usr/bin:/bin HOME=${home}/remote "$@"`);
      onTestFinished(() => rmSync(join(home, 'bin/sudo')));
      const asRoot = { ...via, sudo: true };
      const cut = trial({ type: 'network', protocol: 'tcp', port: SSH_PORT, via: asRoot }, place());
      const one = trial({ ...freeze, via: asRoot }, place());
      expect([await cut.examine(), await one.inject(1)]).toEqual([expect.stringContaining('cut the ssh'), 'done']);
      await one.untilNothingRuns();
      expect(isFrozen()).toBe(false);
    });
  });

  describe('through sudo', () => {
    const asUser = (uid: number) => ({
      home,
      prefix: [...target.prefix, 'setpriv', `--reuid=${uid}`, `--regid=${uid}`, '--clear-groups'],
    });
    const allow = (rule: string) => write('sudoers', ['Defaults !syslog, !fqdn, !pam_session, !pam_acct_mgmt', rule]);

    beforeAll(() => {
      allow('');
      // Only the target's own mount namespace sees this.
      target.run(`mount -n --bind ${home}/sudoers /etc/sudoers`);
    });

    test('a user with no rights is told to add sudo, and with it injects and restores', async () => {
      allow('nobody ALL=(root) NOPASSWD: ALL');
      expect(await trial({ ...freeze, via: undefined }, asUser(NOBODY)).examine()).toContain('via: {sudo: true}');
      const one = trial({ ...freeze, via: { sudo: true } }, asUser(NOBODY));
      expect([await one.check(), await one.inject(), await one.check()]).toEqual(['absent', 'done', 'present']);
      expect([await one.restore(), isFrozen()]).toEqual(['done', false]);
      await one.untilNothingRuns();
    });

    test('a sudo that wants a password exits with 1, and that does not read as absent', async () => {
      allow('nobody ALL=(root) ALL');
      const one = trial({ ...freeze, via: { sudo: true } }, asUser(NOBODY));
      expect([await one.check(), await one.inject()]).toEqual(['unknown', expect.stringContaining('no password')]);
    });
  });

  test('a user with no passwd entry and HOME=/, as in a container, can use ssh and a script that writes to its home', async () => {
    const [uid, own] = [54_321, join(home, 'nameless')];
    mkdirSync(own);
    await build({
      entryPoints: ['src/platform/environment.ts'],
      bundle: true,
      platform: 'node',
      outfile: `${own}/environment.cjs`,
    });
    for (const file of ['examples/recipes/expire.sh', `${home}/key`]) cpSync(file, join(own, basename(file)));
    sh(['chown', '-R', `${uid}:${uid}`, own]);
    const asNameless = [...smith.prefix, 'setpriv', `--reuid=${uid}`, `--regid=${uid}`, '--clear-groups'];
    const print = `JSON.stringify(require('${own}/environment.cjs').minimalEnvironment([]))`;
    const env = JSON.parse(sh([...asNameless, 'env', 'HOME=/', `TMPDIR=${own}`, process.execPath, '-p', print]));

    write('ssh_config', [`IdentityFile ${own}/key`, ...sshConfig]);
    const one = trial(freeze, { home, prefix: asNameless, env });
    chownSync(one.folder, uid, uid);
    expect([await one.inject(), await one.check(), await one.restore()]).toEqual(['done', 'present', 'done']);

    const variables = [`HOME=${env.HOME}`, 'SMITH_FAULT_TTL_SECONDS=0'];
    sh([...asNameless, 'env', ...variables, `${own}/expire.sh`, 'arm', 'trial', 'touch', `${own}/expired`]);
    await until("the script's expiry", () => existsSync(`${own}/expired`));
  });
});
