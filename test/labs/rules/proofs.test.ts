// These tests are about what a real run proves of a rule, and what it must not.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { callJson, home, startProgram } from '../../sources/support.js';
import { Installation } from '../../support/installation.js';
import { reservePort } from '../../support/ports.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { type AlertingLab, ruleFor, startAlerting } from './alerting.js';

const NAMES = ['Heard', 'Unauthorised', 'Refused', 'Beside', 'Twice', 'Unread'];
const GROUPS = [
  {
    name: 'edge',
    rules: [
      ...NAMES.map((name) => ruleFor(name, name.toLowerCase())),
      ...['First', 'Second', 'Third'].map((name) => ruleFor(name, 'first')),
      { alert: 'Scrape-job', expr: 'absent(up{job="frozen"})' },
    ],
  },
];
const OF_VMALERT = ['Elsewhere', 'Hushed', 'Twice'];
const routeTo = (receiver: string, names: string) => ({ matchers: [`alertname=~"${names}"`], receiver });

describe.skipIf(!has('prometheus') || !has('prometheus-alertmanager'))('a real run', () => {
  let lab: AlertingLab;
  let smith: Installation;

  beforeAll(async () => {
    lab = await startAlerting({
      nodes: [...new Set([...NAMES, ...OF_VMALERT, 'First'])].map((name) => name.toLowerCase()),
      metrics: () => Array.from({ length: 100 }, (_, index) => `noise{index="${index}"} 1`),
      groups: GROUPS,
      global: { external_labels: { site: 'eu' } },
      route: {
        routes: [
          routeTo('unauthorised', 'Unauthorised|Neighbour'),
          routeTo('refuses', 'Refused'),
          // Its neighbour fails once a second, and must do so while this notice is awaited.
          { ...routeTo('pager', 'Beside'), group_wait: '5s' },
        ],
      },
    });
    smith = await Installation.create();
    await Promise.all([lab.ready(), smith.up()]);
  });
  afterAll(() => Promise.all([smith?.close(), lab?.stop()]));

  const atAlertmanager = (match: object) => ({ type: 'alertmanager', url: lab.alertmanager, match });

  /** The target reads Alertmanager alone, unless `more` says otherwise. */
  async function run(alertname: string, more: object = {}) {
    const node = alertname.toLowerCase();
    const alone = { alert_source: atAlertmanager({ alertname }), snapshot_source: undefined };
    smith.enroll(lab.targetFor(node, alertname, { ...alone, ...more }));
    await lab.ready();
    const { code, json, stderr } = await smith.cli('run', `node-${node}`, '--yes', '--json');
    expect(json?.verdict, stderr).toBeDefined();
    return { code, ...json, finding: smith.findings().find((text) => text.includes(`node-${node}`)) };
  }
  const standingOf = async (name: string) =>
    (await smith.cli('coverage', '--json')).json.rules.find((rule) => rule.name === name).standing;

  test('whose notice is accepted passes, and proves its rule', async () => {
    expect(await run('Heard')).toMatchObject({ code: 0, finding_id: null });
    expect(await standingOf('Heard')).toBe('proven');
  });

  test('follows every rule that a source matched, though the list of rules is over 10 MB', async () => {
    const noisy = { alert: 'Noisy', expr: 'noise', for: '1h', annotations: { text: 'x'.repeat(110_000) } };
    await lab.setRules([...GROUPS, { name: 'noise', interval: '3s', rules: [noisy] }]);
    onTestFinished(() => lab.setRules(GROUPS));
    await until(
      'a long list',
      async () => (await (await fetch(`${lab.prometheus}/api/v1/rules`)).text()).length > 11e6,
    );
    const alert_source = [
      atAlertmanager({ alertname: 'First' }),
      { ...atAlertmanager({ node: 'first' }), name: 'any' },
    ];
    const { code, alert_path, other_alert_paths } = await run('First', { alert_source, min_hold_seconds: 3 });
    const followed = [alert_path, ...other_alert_paths].map(({ rule }) => [rule.name, rule.doubt]);
    expect([code, followed.sort()]).toEqual([0, ['First', 'Second', 'Third'].map((name) => [name, null])]);
    expect([alert_path.rule.name, await standingOf('Third')]).toEqual(['First', 'proven']);
  });

  test('says so if the server of its rules does not answer', async () => {
    const rule_source = { type: 'prometheus', url: `http://127.0.0.1:${await reservePort()}` };
    expect(await run('Unread', { rule_source })).toMatchObject({
      code: 0,
      alert_path_unknown: expect.stringMatching(/proves no rule.*could not be reached/),
    });
  });

  describe.skipIf(!has('vmalert'))('beside vmalert', () => {
    const rule_source = { type: 'vmalert', url: '' };
    const silence = (labels: object) =>
      callJson('POST', `${lab.alertmanager}/api/v2/silences`, {
        matchers: Object.entries(labels).map(([name, value]) => ({ name, value, isRegex: false })),
        startsAt: new Date(),
        endsAt: new Date(Date.now() + 3_600_000),
        createdBy: 'test',
        comment: 'maintenance',
      });

    beforeAll(async () => {
      const groups = [
        {
          name: 'far',
          interval: '1s',
          rules: OF_VMALERT.map((name) => ruleFor(name, name.toLowerCase(), { for: '1s' })),
        },
      ];
      writeFileSync(join(home, 'vmalert.yml'), JSON.stringify({ groups }));
      const address = `127.0.0.1:${await reservePort()}`;
      rule_source.url = `http://${address}`;
      const stop = startProgram('vmalert', [
        '-rule=vmalert.yml',
        `-datasource.url=${lab.prometheus}`,
        `-notifier.url=${lab.alertmanager}`,
        '-external.label=site=us',
        `-httpListenAddr=${address}`,
      ]);
      await until('vmalert', async () =>
        (await (await fetch(`${rule_source.url}/api/v1/rules`)).text()).includes('Twice'),
      );
      await Promise.all([silence({ alertname: 'Hushed' }), silence({ alertname: 'Twice', site: 'eu' })]);
      return stop;
    });

    test('follows and proves a rule of its rule_source', async () => {
      const { code, alert_path } = await run('Elsewhere', { rule_source });
      expect([code, alert_path]).toMatchObject([0, { engine: 'vmalert', rule: { name: 'Elsewhere', doubt: null } }]);
      expect(alert_path.stages.firing - alert_path.stages.pending).toBe(1000);
      expect(await standingOf('Elsewhere')).toBe('proven');
    });

    test('names the silence on that rule, and not a missing rule', async () => {
      const { code, finding } = await run('Hushed', { rule_source, alert_sla_seconds: 10 });
      expect([code, finding]).toEqual([3, expect.stringContaining('Hushed fired, but it was silenced')]);
    });

    test("does not take another server's alert as proof of a rule of the same name", async () => {
      const { code, alert_path } = await run('Twice');
      expect([code, alert_path.stages.firing]).toEqual([0, expect.any(Number)]);
      expect(alert_path.rule.doubt).toMatch(/did not come from Twice in this Prometheus/);
    });
  });

  test('that removes a scrape job names the lookback', async () => {
    const probe = { type: 'prometheus', url: lab.prometheus, down_when: 'absent(up{job="frozen"})' };
    const times = { max_sample_age_seconds: 5, detect_sla_seconds: 15, alert_sla_seconds: 15 };
    const record = await run('Scrape-job', { probe, ...times });
    expect(record).toMatchObject({ abort_reason: 'oracle_lost', alert_path: { rule: { in_lookback: true } } });
    expect(record.finding).toContain('the lookback');
    expect(record.finding).not.toMatch(/data that is absent|Widen its/);
  });

  test('whose notice gets a 401 fails with the cause, also with no Prometheus', async () => {
    const snapshot_source = { type: 'http', url: `${lab.world.url}/snapshot/unauthorised` };
    const { code, reasons, finding } = await run('Unauthorised', { probe: 'node', snapshot_source });
    expect([code, reasons[0]]).toEqual([3, expect.stringMatching(/every notice sent by webhook was rejected/)]);
    expect(finding).toMatch(/severity: high.*webhook.{1,2}configs/s);
  });

  test('beside a receiver that fails passes with a finding, and proves nothing', async () => {
    const neighbour = (endsAt: Date) =>
      callJson('POST', `${lab.alertmanager}/api/v2/alerts`, [{ labels: { alertname: 'Neighbour' }, endsAt }]);
    await neighbour(new Date(Date.now() + 600_000));
    const { code, finding } = await run('Beside');
    await neighbour(new Date());
    expect([code, finding]).toEqual([0, expect.stringMatching(/severity: medium.*by webhook failed/s)]);
    expect(await standingOf('Beside')).not.toBe('proven');
  });

  test('whose notice gets a 500, and is still being retried, fails too', async () => {
    // The end of an earlier alert would be a notice that was accepted.
    await until('every page to be resolved', async () =>
      (await (await fetch(`${lab.world.url}/pages`)).json()).alerts.every(({ state }) => state === 'resolved'),
    );
    const { code, reasons } = await run('Refused');
    expect([code, reasons[0]]).toEqual([3, expect.stringMatching(/every notice sent by webhook was rejected/)]);
    expect(await standingOf('Refused')).toBe('failed');
    expect((await smith.cli('verify')).code).toBe(0);
  });
});
