import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { has, hasNamespaces } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { keepsTheContract } from './contract.js';
import { type Host, reaches, serveEcho, SMITH_ADDRESS, startHosts, TARGET_ADDRESS } from './namespaces.js';
import { end, scratchHome, trial } from './trial.js';

const home = scratchHome();
const drop = { type: 'network', protocol: 'tcp', port: 8000 };

describe.skipIf(!hasNamespaces() || !has('nft', 'socat', 'nsenter', 'setpriv'))(
  'the network fault, on nftables',
  () => {
    let [smith, target]: Host[] = [];
    const place = () => ({ home, prefix: target.prefix });
    const inward = () => reaches(smith, TARGET_ADDRESS, 8000);
    const outward = () => reaches(target, SMITH_ADDRESS, 8000);

    beforeAll(async () => {
      const hosts = await startHosts();
      ({ smith, target } = hosts);
      for (const host of [smith, target]) serveEcho(host, 8000);
      target.run(
        "nft 'add table inet own; add chain inet own input { type filter hook input priority -50; }; add rule inet own input accept'",
      );
      await until('both servers', () => inward() && outward());
      // The kernel adds it up to a second after the link is up, which would change the picture.
      await until('the link-local route', () => target.run('ip -6 route').includes('fe80::/64'));
      return hosts.stop;
    });

    keepsTheContract({
      fault: () => drop,
      place,
      isBroken: () => !inward(),
      picture: () => target.run('nft list ruleset; ip rule; ip route show table all type unicast'),
      unseeable: () => ({ place: { home, prefix: [...target.prefix, 'setpriv', '--bounding-set=-net_admin'] } }),
    });

    test.each([
      [{ direction: 'out' }, true, false],
      [{ direction: 'both' }, false, false],
      [{ direction: 'both', peer: '192.0.2.0/24' }, false, false],
      [{ peer: '192.0.2.9' }, true, true],
      [{ peer: '2001:db8::/32' }, true, true],
      [{ protocol: 'udp' }, true, true],
      [{ port: 8001 }, true, true],
    ])('%j drops only what it names, and leaves the rule set as it was', async (keys, goesIn, goesOut) => {
      const before = target.run('nft list ruleset');
      const one = trial({ ...drop, ...keys }, place());
      expect([await one.inject(), inward(), outward(), await one.restore()]).toEqual(['done', goesIn, goesOut, 'done']);
      expect(target.run('nft list ruleset')).toBe(before);
    });

    test.each(['in', 'out'])('a partial loss drops some packets and passes others, going %s', async (direction) => {
      const one = trial({ ...drop, protocol: 'udp', direction, loss_percent: 50 }, place());
      const [from, address] = direction === 'in' ? [smith, TARGET_ADDRESS] : [target, SMITH_ADDRESS];
      expect(await one.inject()).toBe('done');
      const echoes = from.run(`printf %0100d 0 | socat -b 1 -t 2 stdio udp:${address}:8000`).length;
      expect([echoes > 10, echoes < 90, await one.restore()]).toEqual([true, true, 'done']);
    });

    /** What a sender of UDP meets that asks for every error, as the resolver of glibc does. */
    const askOnce = (address: string, port = 8000) =>
      target.run(`printf echo | socat -t 1 stdio udp:${address}:${port},ip-recverr 2>&1 || true`);

    test('to a sender of UDP the peer is silent, and gets nothing', async () => {
      smith.run("nft 'add table inet seen; add chain inet seen in { type filter hook input priority 0; }'");
      onTestFinished(() => void smith.run('nft delete table inet seen'));
      smith.run('nft add rule inet seen in meta l4proto udp counter');
      const one = trial({ ...drop, protocol: 'udp', direction: 'out', peer: SMITH_ADDRESS }, place());
      expect([await one.inject(), askOnce(SMITH_ADDRESS), askOnce('127.0.0.1')]).toEqual(['done', '', 'echo']);
      expect(smith.run('nft list table inet seen')).toContain('packets 0 ');
      expect([await one.restore(), askOnce(SMITH_ADDRESS)]).toEqual(['done', 'echo']);
    });

    test('it is silent over IPv6 too', async () => {
      const one = trial({ ...drop, protocol: 'udp', port: 8006, direction: 'out', peer: '::1' }, place());
      const refusal = expect.stringContaining('refused');
      expect([askOnce('[::1]', 8006), await one.inject(), askOnce('[::1]', 8006)]).toEqual([refusal, 'done', '']);
      expect(await one.restore()).toBe('done');
    });

    describe('behind NAT', () => {
      const SERVICE = '198.51.100.7';
      beforeAll(() => {
        target.run(`ip route add ${SERVICE} dev cable; nft 'add table ip nat
          add chain ip nat out { type nat hook output priority -100; }
          add rule ip nat out ip daddr ${SERVICE} meta l4proto { tcp, udp } dnat to ${SMITH_ADDRESS}:8000
          add chain ip nat in { type nat hook prerouting priority -100; }
          add rule ip nat in tcp dport 80 dnat to ${TARGET_ADDRESS}:8000'`);
        return () => void target.run('nft delete table ip nat');
      });
      const service = () => reaches(target, SERVICE, 80);
      const published = () => reaches(smith, TARGET_ADDRESS, 80);

      test.each([
        [{ direction: 'out', peer: SERVICE, port: 80 }, service, false],
        [{ direction: 'out', peer: SMITH_ADDRESS }, service, false],
        [{ direction: 'out', peer: SERVICE, port: 80 }, outward, true],
        [{ direction: 'out', peer: SERVICE, port: 53, protocol: 'udp' }, () => askOnce(SERVICE, 53) !== '', false],
        [{ port: 80 }, published, false],
        [{ port: 8000 }, published, false],
        [{ port: 8000 }, inward, false],
        [{ port: 80 }, inward, true],
      ])('%j goes by the address before it or after it (%#)', async (keys, goes, goesUnderFault) => {
        const one = trial({ ...drop, ...keys }, place());
        expect([await one.inject(), goes(), await one.restore(), goes()]).toEqual([
          'done',
          goesUnderFault,
          'done',
          true,
        ]);
      });
    });

    test.each(['flush ruleset inet', 'flush table inet TABLE', 'add table inet TABLE { flags dormant; }'])(
      'the fault is absent after "%s"',
      async (command) => {
        const [before, one] = [target.run('nft list ruleset'), trial(drop, place())];
        onTestFinished(() => void target.run(`nft 'flush ruleset; ${before}'`));
        expect(await one.inject()).toBe('done');
        target.run(`nft '${command.replace('TABLE', /smith_\w+/.exec(target.run('nft list tables'))![0])}'`);
        expect([inward(), await one.check(), await one.restore()]).toEqual([true, 'absent', 'done']);
      },
    );

    test('a restore in another network namespace does not take the rules for gone', async () => {
      const prefix = [...target.prefix];
      const one = trial(drop, { home, prefix });
      expect(await one.inject()).toBe('done');
      prefix.splice(0, Infinity, ...smith.prefix);
      expect(await one.restore()).toContain('another container');
      prefix.splice(0, Infinity, ...target.prefix);
      expect([await one.restore(), inward()]).toEqual(['done', true]);
    });

    test('the kernel ends the fault when even the timer is dead, and a later run keeps its own', async () => {
      const [earlier, later] = [trial(drop, place()), trial(drop, place())];
      expect(await earlier.inject(2)).toBe('done');
      earlier.processes().forEach(end);
      await until('the expiry', inward);
      expect([await earlier.check(), await later.inject(), await earlier.restore()]).toEqual([
        'absent',
        'done',
        'done',
      ]);
      expect([inward(), await later.restore(), inward()]).toEqual([false, 'done', true]);
    });
  },
);
