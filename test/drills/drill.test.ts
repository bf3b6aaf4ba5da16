import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { planAlert } from '../../src/drills/alert-plan.js';
import { codeFrom, isCodeOf } from '../../src/drills/code.js';
import { packagePath } from '../../src/platform/own-folders.js';
import { describeProblems } from '../../src/registry/registry.js';
import { configurationFrom } from '../../src/sources/alertmanager/configuration.js';
import { openSources } from '../../src/sources/open-sources.js';
import { read, registryOf, targetWith, type Typed } from '../registry/files.js';
import { home, targetWith as withSources } from '../sources/support.js';
import { serve } from '../support/loopback.js';

const OF_FAULTS =
  'inject restore snapshot_source probe service_probe expects_failover detect_sla_seconds max_duration_seconds';
const DRILL: Typed = {
  ...Object.fromEntries(OF_FAULTS.split(' ').map((key) => [key, undefined])),
  id: 'pager',
  drill: "{ type: alert, url: 'http://127.0.0.1:9093', labels: { team: edge } }",
  alert_source: '{ type: person }',
};
const LISTING = "{ type: alertmanager, url: 'http://127.0.0.1:9093', shows_delivery: true }";

describe('in the registry', () => {
  test.each<[string, Typed[], string]>([
    ['a fault beside it', [{ ...DRILL, fault: '{ type: process, pid_file: a.pid }' }], 'cannot stand beside drill'],
    ['a probe beside it', [{ ...DRILL, probe: 'node-b' }], 'cannot stand beside drill'],
    ['Alertmanager as its only source', [{ ...DRILL, alert_source: LISTING }], 'lists whatever is posted'],
    ["Smith's own label", [{ ...DRILL, drill: DRILL.drill!.replace('team', 'smith_drill') }], 'which Smith sets'],
    ['a person for a fault', [{ alert_source: '{ type: person }' }], 'prove the route with a drill'],
    ["a drill as a fault's twin", [DRILL, { env: 'prod', staging_twin: 'pager' }], 'no rehearsal of a fault'],
  ])('%s is refused', (_, entries, why) => {
    expect(describeProblems(read(registryOf(...entries)))).toEqual([expect.stringContaining(why)]);
  });

  test('a prod drill needs no twin, and outlasts its SLA and grace', () => {
    const target = targetWith({ ...DRILL, env: 'prod', alert_source: `[${LISTING}, { type: person }]` });
    expect(target.max_duration_seconds).toBeGreaterThan(target.alert_sla_seconds + target.late_grace_seconds);
    expect(openSources(target, home).alerts.map(({ showsDelivery }) => showsDelivery)).toEqual([false, true]);
  });

  test("the defaults of faults pass it by, and the manual's example is valid", () => {
    const example = /```yaml\n(.*?)```/s.exec(readFileSync(packagePath('docs/drills.md'), 'utf8'))![1];
    const defaults =
      '{ probe: a, service_probe: b, detect_sla_seconds: 5, max_duration_seconds: 9, staging_twin: gone }';
    const registry = read(`defaults: ${defaults}\ntargets:\n${example}`);
    expect(describeProblems(registry)).toEqual([]);
    expect(registry.targets[0]).not.toHaveProperty('service_probe');
  });
});

describe('the plan', () => {
  const fresh = { code: 'CODE', mark: 'mark', target: { alert_sla_seconds: 60 } };
  const receivers = [{ name: 'pager', webhook_configs: [{}] }];
  const plan = (labels: Record<string, string>, route: object, inhibit_rules: object[] = []) => {
    const planned = planAlert(
      labels,
      configurationFrom({ route: { receiver: 'pager', ...route }, receivers, inhibit_rules }),
      fresh,
    );
    return planned.refusal ?? planned.labels;
  };
  const asIs = { alertname: 'SmithDrill', severity: 'critical', smith_drill: 'CODE' };
  const rule = { source_matchers: ['severity="critical"'], target_matchers: ['severity="warning"'] };

  test.each<[string, object, object[], object]>([
    ['adds nothing where each alert is a group', { group_by: ['...'] }, [], {}],
    [
      'fills a label of the group before it touches the name',
      { group_by: ['alertname', 'job'] },
      [],
      { job: 'smith-drill-mark' },
    ],
    [
      'marks the name where nothing else groups',
      { group_by: ['alertname', 'severity'] },
      [],
      { alertname: 'SmithDrill_mark' },
    ],
    [
      'keeps the name where it can wait behind another drill',
      { group_by: ['alertname'], group_interval: '30s' },
      [],
      {},
    ],
    [
      'passes over a label that would change the route',
      { group_by: ['job', 'node'], routes: [{ matchers: ['job=~".+"'] }] },
      [],
      { node: 'smith-drill-mark' },
    ],
    [
      'fills a label that must be equal',
      { group_by: ['...'] },
      [{ ...rule, equal: ['node'] }],
      { node: 'smith-drill-mark' },
    ],
    ['knows that no real alert has its name', { group_by: ['...'] }, [{ ...rule, equal: ['node', 'alertname'] }], {}],
  ])('%s', (_, route, rules, added) => {
    expect(plan({ severity: 'critical' }, route, rules)).toEqual({ ...asIs, ...added });
  });

  test('each refusal gives a fix that works', () => {
    const labels = { severity: 'critical' };
    expect(plan(labels, {})).toContain("Add smith_drill to that route's group_by");
    expect(plan(labels, { group_by: ['smith_drill'] }, [rule])).toContain('Add smith_drill="" to that rule');
    const mended = { ...rule, source_matchers: [...rule.source_matchers, 'smith_drill=""'] };
    expect(plan(labels, { group_by: ['smith_drill'] }, [mended])).toEqual(asIs);
  });

  test('refuses what it cannot read, and a route that only drills take', () => {
    const routed = (matcher: string) => plan({}, { group_by: ['...'], routes: [{ matchers: [matcher] }] });
    expect(planAlert({}, undefined).refusal).toContain('does not show its configuration');
    expect(routed('team=~"(?=x)"')).toContain('beyond Smith');
    expect(routed('smith_drill!=""')).toContain('would not go where a real alert does');
    expect(plan({}, { group_by: ['...'] }, [{ source_matchers: ['team=~"(?=x)"'] }])).toContain('inhibit rule 1');
  });
});

test('a code is taken as people type it', () => {
  const code = codeFrom('one');
  expect(code).toMatch(/^[A-Z][A-Z\d]{7}$/);
  expect(isCodeOf('one', `"${code.slice(0, 4).toLowerCase()}-${code.slice(4)}" `)).toBe(true);
  for (const wrong of ['', code.slice(1), `${code}B`, codeFrom('two')]) expect(isCodeOf('one', wrong)).toBe(false);
});

const at = new Date().toISOString();
const title = (code: string) => `[FIRING:1] SmithDrill (proxy-1 ${code})`;
const labelled = (code: string) => ({ labels: { target: 'proxy-1', smith_drill: code }, startsAt: at });
const hits = (code: string) => ({
  total: { value: 1 },
  hits: [{ _source: { ...labelled(code), status: 'firing', '@timestamp': at } }],
});

test.each<[object, (code: string) => unknown]>([
  [{ type: 'alertmanager' }, (code) => [{ ...labelled(code), status: { state: 'active' } }]],
  [
    { type: 'slack', channel: 'C1' },
    (code) => ({ ok: true, messages: [{ ts: '1800000000.1', bot_id: 'B1', text: title(code) }] }),
  ],
  [
    { type: 'pagerduty' },
    (code) => ({
      more: false,
      alerts: [],
      log_entries: [],
      incidents: [{ id: 'P1', title: title(code), status: 'triggered', created_at: at }],
    }),
  ],
  [
    { type: 'opensearch', index: 'a' },
    (code) => ({ timed_out: false, _shards: { total: 1, failed: 0 }, hits: hits(code) }),
  ],
  [
    { type: 'datadog', monitor_id: 1 },
    (code) => ({
      name: 'proxy-1',
      overall_state: 'Alert',
      state: { groups: { [`user:${code.toLowerCase()}`]: { status: 'Alert' } } },
    }),
  ],
  [
    { type: 'splunk', search: 'index=a' },
    (code) => ({ results: [{ ...labelled(code), status: 'firing', _time: at }] }),
  ],
])("%j counts this run's code, and not another's that names the target", async (spec, reply) => {
  const server = await serve(() => reply('K7QM4XRD'));
  process.env.DRILL_TEST_TOKEN = 'token';
  const target = withSources({ alert_source: { ...spec, url: server.url, token_env: 'DRILL_TEST_TOKEN' } });
  const found = (code: string) => openSources(target, home, { code }).alerts[0]!.read(0);
  const [own, other] = await Promise.all([found('K7QM4XRD'), found('K7QM4XRB')]).finally(() => server.stop());
  expect(own).toMatchObject({ alerts: [{ state: 'firing' }] });
  expect(JSON.stringify(own)).not.toContain('K7QM4XRD');
  expect(other).toMatchObject({ alerts: [] });
});
