import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Installation } from '../../support/installation.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { type AlertingLab, ruleFor, startAlerting } from './alerting.js';

const groupsWith = (nodeDown: object) => [
  {
    name: 'edge',
    rules: [
      ruleFor('NodeDown', 'b', nodeDown),
      ruleFor('NodeDown', 'a', { labels: { severity: 'critical' } }),
      { alert: 'Lingering', expr: 'min_over_time(healthy{node="c"}[10m]) == 0' },
      { alert: 'Unclaimed', expr: 'min_over_time(healthy{node="d"}[10m]) == 0' },
    ],
  },
];

describe.skipIf(!has('prometheus') || !has('prometheus-alertmanager'))('real runs, on a real Prometheus', () => {
  let lab: AlertingLab;
  let smith: Installation;

  const enroll = (nodeB: object) =>
    smith.enroll(
      lab.targetFor('b', 'NodeDown', nodeB),
      lab.targetFor('c', 'Lingering', { resolve_sla_seconds: 2 }),
      lab.targetFor('d', 'Unclaimed'),
    );
  const standingOf = async (name: string, severity: string | null = null) =>
    (await smith.cli('coverage', '--json')).json.rules.find((rule) => rule.name === name && rule.severity === severity)
      .standing;

  beforeAll(async () => {
    lab = await startAlerting({ nodes: ['a', 'b', 'c', 'd'], groups: groupsWith({ for: '1s' }) });
    smith = await Installation.create();
    enroll({ resolve_sla_seconds: 30 });
    await Promise.all([lab.ready(), smith.up()]);
  });
  afterAll(() => Promise.all([smith?.close(), lab?.stop()]));

  test('a rule goes from never to proven, and its namesake does not', async () => {
    expect(await standingOf('NodeDown')).toBe('never');
    const { code, stdout } = await smith.cli('run', 'node-b', '--yes');
    expect(code, stdout).toBe(0);
    expect(stdout).toMatch(/Resolved +in time.*Path of NodeDown.*Firing .*for: 1s.*Delivered/s);
    expect([await standingOf('NodeDown'), await standingOf('NodeDown', 'critical')]).toEqual(['proven', 'never']);

    const [{ alert, alert_path, timeline }] = smith.records();
    const { fault, at_alertmanager, delivered } = alert_path!.stages;
    expect((Math.max(at_alertmanager!, delivered!) - fault) / 1000).toBeCloseTo(alert.elapsed_s!);
    expect(timeline.alerts.map(({ name }) => name)).toEqual(['NodeDown', 'NodeDown']);
    expect(JSON.stringify(smith.records())).not.toMatch(/10\.9\.8\.7|127\.0\.0\.1/);
  });

  test('it is stale once edited, and failed once it misses, with the cause in the finding', async () => {
    await lab.setRules(groupsWith({ for: '1m' }));
    await lab.ready();
    await until('the rule to be stale', async () => (await standingOf('NodeDown')) === 'stale');
    enroll({ alert_sla_seconds: 8 });
    const { code, stdout } = await smith.cli('run', 'node-b', '--yes');
    expect(code, stdout).toBe(3);
    expect(smith.findings()).toEqual([expect.stringMatching(/\(for: 1m\).*To meet the SLA of 8 s, set for: /s)]);
    expect(await standingOf('NodeDown')).toBe('failed');
  });

  test('an alert that outlasts resolve_sla_seconds is a FAIL with a medium finding', async () => {
    const { code, json } = await smith.cli('run', 'node-c', '--yes', '--json');
    expect({ code, ...json }).toMatchObject({
      code: 3,
      restore_confirmed: true,
      resolve: { cleared: false, within_sla: false },
    });
    expect(smith.findings().find((text) => text.includes('node-c'))).toMatch(/severity: medium.*still open/s);
    expect(await standingOf('Lingering')).toBe('failed');
  });

  test('without the claim it is only noted, and every verdict follows from its record', async () => {
    const { code, json } = await smith.cli('run', 'node-d', '--yes', '--json');
    expect({ code, ...json }).toMatchObject({ code: 0, finding_id: null });
    expect(json.reasons.join(' ')).toContain('still open in the alertmanager source after recovery');
    expect((await smith.cli('verify')).code).toBe(0);
  });
});
