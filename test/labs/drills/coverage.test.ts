// From a scan of ordinary rules, through `enroll --drills` and one game day, to what coverage then says.

import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { startPager } from '../../../examples/lab/pager.js';
import { readCoverage } from '../../../src/rules/coverage/read-coverage.js';
import { DAY_MS } from '../../../src/shared/text.js';
import { edit } from '../../evidence/scratch.js';
import { callJson, home } from '../../sources/support.js';
import { Installation } from '../../support/installation.js';
import { reservePort } from '../../support/ports.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { hasExporters, startExporters } from '../rules/exporters.js';
import { startAlertmanager } from '../support/servers.js';

const ORDINARY = resolve('test/fixtures/rules/ordinary.yml');
const TOTAL = readFileSync(ORDINARY, 'utf8').match(/- alert:/g)!.length;
/** All but the Watchdog. */
const ROUTED = TOTAL - 1;

describe.skipIf(!hasExporters() || !has('prometheus-alertmanager'))('drills over ordinary rules', () => {
  const stops: (() => Promise<unknown>)[] = [];
  const log = join(home, 'pages.jsonl');
  let smith: Installation;
  let prometheus: string;
  let alertmanager: Awaited<ReturnType<typeof startAlertmanager>>;
  let config: object;

  const enroll = (...flags: string[]) => smith.cli('enroll', '--drills', '--prometheus', prometheus, ...flags);
  const byWebhook = ['--key', `alert_source={type: webhook, path: ${log}}`];
  async function approved(...selection: string[]) {
    const running = smith.spawn('run', ...selection, '--yes');
    await until('the approval to be taken', async () => (await smith.cli('approve', '--by', 'lead')).code === 0);
    return running;
  }
  const registry = () => readFileSync(smith.root.registry, 'utf8');
  const coverage = async (asOfMs?: number) => (await readCoverage(smith.root, { asOfMs }))!;
  const deliveryOf = async (...names: string[]) => {
    const { rules } = await coverage();
    return names.map((name) => rules.find((rule) => rule.name === name)!.delivery);
  };
  async function reload(change: (copy) => unknown = () => {}) {
    const copy = structuredClone(config);
    change(copy);
    writeFileSync(join(home, 'prometheus-alertmanager.yml'), JSON.stringify(copy));
    await callJson('POST', `${alertmanager.url}/-/reload`);
  }

  beforeAll(async () => {
    const port = await reservePort();
    const pager = await startPager(port, log);
    const receiver = (name: string) => ({ name, webhook_configs: [{ url: `http://127.0.0.1:${port}/${name}` }] });
    config = {
      route: {
        receiver: 'tickets',
        group_by: ['alertname', 'cluster'],
        group_wait: '0s',
        group_interval: '5m',
        routes: [
          { matchers: ['alertname="Watchdog"'], receiver: 'nobody' },
          { matchers: ['severity="critical"'], receiver: 'on-call', continue: true },
          {
            matchers: ['job="node"'],
            receiver: 'platform',
            routes: [{ matchers: ['alertname=~"NodeDisk.*"'], receiver: 'storage' }],
          },
          { matchers: ['job=~"haproxy|blackbox"', 'cluster="east"'], receiver: 'edge', group_by: ['job', 'instance'] },
          { matchers: ['job="app"'], receiver: 'app' },
        ],
      },
      inhibit_rules: [
        {
          source_matchers: ['severity="critical"'],
          target_matchers: ['severity="warning"'],
          equal: ['alertname', 'instance'],
        },
        { source_matchers: ['alertname="NodeDown"'], target_matchers: ['job="node"'], equal: ['instance'] },
      ],
      receivers: [{ name: 'nobody' }, ...['tickets', 'on-call', 'platform', 'storage', 'edge', 'app'].map(receiver)],
    };
    alertmanager = await startAlertmanager(config);
    smith = await Installation.create();
    stops.push(pager.stop, alertmanager.stop, () => smith.close());
    smith.write('config.yaml', 'replication: { global_ceiling: 0 }\n');
    const alerting = {
      alertmanagers: [{ static_configs: [{ targets: [new URL(alertmanager.url).host] }] }],
      alert_relabel_configs: [
        { target_label: 'cluster', replacement: 'east' },
        {
          source_labels: ['alertname'],
          regex: '(Node|Proxy|ProxyServer)Down|ProbeFails',
          target_label: 'severity',
          replacement: 'critical',
        },
      ],
    };
    const started = startExporters({ rule_files: [ORDINARY], alerting }, stops);
    [prometheus] = await Promise.all([started, alertmanager.ready(), smith.up({ ui: false })]);
    await until('Prometheus to know Alertmanager', async () =>
      (await (await fetch(`${prometheus}/api/v1/alertmanagers`)).json()).data.activeAlertmanagers.at(0),
    );
  });
  afterAll(() => Promise.all(stops.map((stop) => stop())));

  test('a route that no safe drill can take is named, with its rules and the fix', async () => {
    await reload(({ route }) => (route.routes[4].group_by = ['job']));
    const { code, json } = await enroll('--print', '--json').finally(reload);
    expect(code).toBe(0);
    expect(json.unreachable).toContainEqual({
      receivers: ['app'],
      rules: expect.arrayContaining(['AppPanics']),
      reason: expect.stringContaining("Add smith_drill to that route's group_by"),
    });
    expect(json.drills.flatMap(({ receivers }) => receivers)).not.toContain('app');
    expect(json.entry).toContain('type: person');
  });

  test("a dead man's switch is not told to change its route for a drill", async () => {
    await reload(({ route }) => Object.assign(route.routes[0], { receiver: 'edge', group_by: ['alertname'] }));
    const { json } = await enroll('--print', '--json').finally(reload);
    expect(json).toMatchObject({ heartbeats: ['Watchdog'], unreachable: [] });
  });

  test.each([
    [['edge'], 2, 'Leave out the id'],
    [['--rule', 'NodeDown'], 2, 'Leave out --rule'],
    [['--key', 'enabled=true'], 2, 'never sets enabled'],
    [['--key', 'alert_source.type=persno'], 2, 'Make it one of'],
  ])('enroll --drills %j is refused with the cause', async (flags, code, cause) => {
    const refused = await enroll(...flags);
    expect([refused.code, refused.stderr]).toEqual([code, expect.stringContaining(cause)]);
  });

  test('enroll writes one drill for each set of routes, to be approved, and nothing when it is run again', async () => {
    const { code, stdout, stderr } = await enroll(...byWebhook);
    expect(code, stderr).toBe(0);
    expect(stdout).toContain(`cover ${ROUTED} of ${TOTAL} rules`);
    expect(stdout).not.toContain('127.0.0.1');
    const written = registry();
    expect(parse(written).targets).toHaveLength(6);
    for (const entry of parse(written).targets)
      expect(entry).toMatchObject({ enabled: false, owner_signoff: false, blast_radius: 'low' });
    expect(written).toMatch(/# It stands for the route of 2 rules:\s+# NodeDiskLow, NodeDiskFilling\n/);

    expect((await enroll('--json')).json).toMatchObject({
      drills: [],
      covered: ROUTED,
      not_routed: [],
      untold: ['Watchdog'],
    });
    expect(registry()).toBe(written);
  });

  test('one game day takes every routed rule to received, and makes none seen or proven', async () => {
    edit(smith.root.registry, (text) => text.replace(/(enabled|owner_signoff): false/g, '$1: true'));
    expect((await coverage()).received).toBe(0);
    const day = await (await approved('--tag', 'drills')).done;
    expect(day.code, day.stdout + day.stderr).toBe(0);

    const { json } = await smith.cli('coverage', '--json');
    expect(json).toMatchObject({ total: TOTAL, received: ROUTED, seen: 0, proven: 0, seen_and_received: 0 });
    expect(json.rules.filter(({ delivery }) => delivery !== 'received')).toMatchObject([{ name: 'Watchdog' }]);
    const [screen, report] = await Promise.all([
      smith.cli('coverage', '--min-received', '1'),
      smith.cli('report', '--out', '-'),
    ]);
    expect(screen.code).toBe(3);
    for (const { stdout } of [screen, report]) {
      expect(stdout).toContain(
        `0 fired in a test, and ${ROUTED} reached a receiver (${ROUTED} by a drill of the route`,
      );
      expect(stdout).toContain('received (drill)');
    }
  }, 360_000);

  test('a receipt lasts until its own route changes or retest_days pass, and lifts no block', async () => {
    expect((await coverage(Date.now() + 91 * DAY_MS)).received).toBe(0);
    await reload(({ route }) => (route.routes[2].routes[0].group_wait = '1h'));
    expect(await deliveryOf('NodeDiskLow', 'NodeDown')).toEqual(['routed', 'received']);
    expect((await smith.cli('due', '--live', '--json')).json.due).toMatchObject([{ id: 'drill-storage' }]);
    await reload();

    const matchers = [{ name: 'alertname', value: 'NodeDiskFilling', isRegex: false }];
    const times = { startsAt: new Date(), endsAt: new Date(Date.now() + DAY_MS) };
    await callJson('POST', `${alertmanager.url}/api/v2/silences`, {
      matchers,
      ...times,
      createdBy: 'ops',
      comment: 'x',
    });
    expect(await deliveryOf('NodeDiskFilling', 'NodeDiskLow')).toEqual(['blocked', 'received']);
  });

  test("a person's answer makes a rule acknowledged, and a later miss takes that back", async () => {
    const entries = parse(registry()).targets;
    const askPerson = (more = {}) =>
      smith.enroll(
        ...entries.map((entry) =>
          entry.id === 'drill-storage'
            ? { ...entry, alert_source: { type: 'person' }, blast_radius: 'trivial', ...more }
            : entry,
        ),
      );
    askPerson();
    const seenBefore = readFileSync(log, 'utf8').length;
    const running = smith.cli('run', 'drill-storage', '--yes');
    const code = await until(
      'the page',
      () => /smith ack (\w+)/.exec(readFileSync(log, 'utf8').slice(seenBefore))?.[1],
    );
    await until('the answer to be taken', async () => (await smith.cli('ack', code)).code === 0);
    expect((await running).code).toBe(0);
    expect(await deliveryOf('NodeDiskLow', 'NodeDown')).toEqual(['acknowledged', 'received']);

    askPerson({ alert_sla_seconds: 2, late_grace_seconds: 1 });
    expect((await smith.cli('run', 'drill-storage', '--yes')).code).toBe(3);
    expect(await deliveryOf('NodeDiskLow', 'NodeDown')).toEqual(['routed', 'received']);
  });
});
