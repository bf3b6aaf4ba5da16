import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { has } from '../../support/programs.js';
import { type AlertingLab, ruleFor, startAlerting } from '../rules/alerting.js';
import { startEstate } from './estate.js';

describe.skipIf(!has('prometheus', 'prometheus-alertmanager'))('a Prometheus whose address only its zones have', () => {
  let lab: AlertingLab;
  let estate: Awaited<ReturnType<typeof startEstate<'dmz' | 'edge'>>>;
  const cli = (...args: string[]) => estate.control.smith.cli(...args, '--json');

  async function covered() {
    const { rules } = (await cli('coverage')).json;
    const said = ({ server, name, standing, delivery }: Record<string, string>) =>
      `${server}, ${name}: ${standing}, ${delivery}`;
    return rules.map(said).sort();
  }

  beforeAll(async () => {
    const rules = [ruleFor('ADown', 'a'), ruleFor('BDown', 'b')];
    lab = await startAlerting({ nodes: ['a', 'b'], groups: [{ name: 'nodes', rules }] });
    estate = await startEstate({ dmz: 0, edge: 0 });
    for (const { smith } of [estate.dmz, estate.edge]) smith.env.PROMETHEUS = lab.prometheus;
    const probe = { type: 'prometheus', url_env: 'PROMETHEUS', query: 'healthy{node="a"}' };
    const ofFault = ['inject', 'restore', 'probe', 'detect_sla_seconds', 'expects_failover'];
    const common = Object.entries(lab.targetFor('a', 'ADown')).filter(([key]) => !ofFault.includes(key));
    estate.enroll(...['dmz', 'edge'].map((zone) => lab.targetFor('a', 'ADown', { id: `${zone}-a`, zone, probe })), {
      ...Object.fromEntries(common),
      id: 'dmz-pager',
      zone: 'dmz',
      drill: { type: 'alert', url: lab.alertmanager, labels: { team: 'edge' } },
      alert_source: { type: 'snapshot', shows_delivery: true },
    });
    await Promise.all([lab.ready(), estate.up()]);
  });
  afterAll(() => Promise.all([estate?.close(), lab?.stop()]));

  it('is scanned from control, in each zone', async () => {
    const { code, json } = await cli('scan');
    expect([code, json.unreadable]).toEqual([0, []]);
    expect(json.rules.map(({ name, receivers }: Record<string, string>) => `${name} ${receivers}`).sort()).toEqual(
      ['ADown', 'ADown', 'BDown', 'BDown'].map((name) => `${name} pager`),
    );
    expect((await cli('scan', '--routes', 'alertmanager.yml')).json.error).toMatch(/No file or address is sent/);
  });

  it("is covered by a zone's run and drill, which prove nothing of another zone", async () => {
    for (const id of ['dmz-a', 'dmz-pager']) {
      const { code, stdout } = await cli('run', id, '--yes');
      expect(code, stdout).toBe(0);
    }
    expect(await covered()).toEqual([
      'the Prometheus of dmz-a, ADown: proven, received',
      'the Prometheus of dmz-a, BDown: never, received',
      'the Prometheus of edge-a, ADown: never, routed',
      'the Prometheus of edge-a, BDown: never, routed',
    ]);
  });

  it('counts as unreadable where the registry differs', async () => {
    estate.edge.smith.enroll();
    for (const command of ['scan', 'coverage'])
      expect(await cli(command)).toMatchObject({ code: 1, stdout: expect.stringContaining('edge differs in edge-a') });
  });
});
