import { beforeAll, describe, expect, test } from 'vitest';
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
      return hosts.stop;
    });

    keepsTheContract({
      fault: () => drop,
      place,
      isBroken: () => !inward(),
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

    test('a partial loss drops some packets and passes others', async () => {
      const one = trial({ ...drop, protocol: 'udp', loss_percent: 50 }, place());
      expect(await one.inject()).toBe('done');
      const echoes = smith.run(`printf %0100d 0 | socat -b 1 -t 2 stdio udp:${TARGET_ADDRESS}:8000`).length;
      expect([echoes > 10, echoes < 90, await one.restore()]).toEqual([true, true, 'done']);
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
