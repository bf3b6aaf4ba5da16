import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { openEngine } from '../../../src/rules/engines/engine-kinds.js';
import { type Scan, scan, type ScanScope } from '../../../src/rules/scan/scan.js';
import { home, startProgram } from '../../sources/support.js';
import { serve } from '../../support/loopback.js';
import { reservePort } from '../../support/ports.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { startStore } from '../sources/stores.js';
import { hasExporters, startExporters } from './exporters.js';

const [ORDINARY, PLANTED] = ['ordinary', 'planted'].map((name) => resolve(`test/fixtures/rules/${name}.yml`)) as [
  string,
  string,
];
type Written = { alert: string; annotations?: { expect?: string } };
const alertsIn = (path: string): Written[] =>
  parse(readFileSync(path, 'utf8')).groups.flatMap(({ rules }: { rules: Written[] }) =>
    rules.filter(({ alert }) => alert),
  );

const ruleIn = ({ result }: Scan, name: string) => result.rules.find((rule) => rule.name === name)!;
const problemsOf = (found: Scan, name: string) =>
  ruleIn(found, name).problems.filter(({ stage }) => stage === 'firing');
const basisOf = (found: Scan, name: string) => found.basis.get(ruleIn(found, name))!;
/** As the fixture's `expect` has it. */
const verdictOf = (found: Scan, name: string) =>
  [
    ruleIn(found, name).firing,
    ...new Set(problemsOf(found, name).flatMap(({ weight, code }) => (weight === 'note' ? [] : code))),
  ].join(' ');
const verdictsOf = (found: Scan, names: string[]) =>
  Object.fromEntries(names.map((name) => [name, verdictOf(found, name)]));

function saved(text: string) {
  const path = join(mkdtempSync(join(home, 'rules')), 'rules.yml');
  writeFileSync(path, text);
  return path;
}

describe.skipIf(!hasExporters())('a scan of Prometheus with the node, blackbox and HAProxy exporters', () => {
  const stops: (() => Promise<unknown>)[] = [];
  let url: string;
  let live: Scan;
  const scanOf = (more: Partial<ScanScope> = {}, at = url) =>
    scan({ servers: [{ name: 'lab', source: { type: 'prometheus', url: at } }], home, ...more });

  beforeAll(async () => {
    url = await startExporters({ rule_files: [ORDINARY, PLANTED] }, stops);
    const engine = () => openEngine({ type: 'prometheus', url }, home);
    await until(
      'the failures',
      async () =>
        (await engine().rules()).filter((rule) => rule.error !== null || rule.failedTemplates.length).length === 4,
    );
    live = await scanOf();
  });
  afterAll(() => Promise.all(stops.map((stop) => stop())));

  const sound = alertsIn(ORDINARY).map(({ alert }) => alert);
  const allPossible = Object.fromEntries(sound.map((name) => [name, 'possible']));
  const planted = Object.fromEntries(alertsIn(PLANTED).map(({ alert, annotations }) => [alert, annotations!.expect]));

  test('finds nothing against any of the sound rules', () => {
    expect(sound.length).toBeGreaterThanOrEqual(60);
    expect(verdictsOf(live, sound)).toEqual(allPossible);
    expect(live.result.unreadable).toEqual([]);
  });

  test('finds each planted defect, and only that', () => {
    expect(verdictsOf(live, Object.keys(planted))).toEqual(planted);
  });

  test('names the cause and the fix, and no address', () => {
    const said = (name: string) => problemsOf(live, name)[0]!.message;
    expect(said('Renamed')).toContain('Did you mean node_memory_MemAvailable_bytes?');
    expect(said('NoRecordingRule')).toContain('Did you mean job:app_requests:rate1m?');
    expect(said('BehindRecordingRules')).toMatch(
      /^In the recording rule job:app_renamed:rate1m: .*app_requests_total\?/,
    );
    expect(said('SidesDiffer')).toContain('Add ignoring (reason)');
    expect(said('WindowTooShort')).toContain('Widen the window to 12 s.');
    expect(said('ManyToMany')).toContain('a join finds several series for one');
    expect(said('BatchLate')).toContain('is down just now');
    expect(JSON.stringify(live.result)).not.toMatch(/127\.0\.0\.1|10\.1\.2\.3/);
  });

  test.each([
    ['node_filesystem_free < 1', 'Did you mean node_filesystem_free_bytes?'],
    ['up{job="haproxy-exporter"} == 0', 'Did you mean "haproxy"?'],
    ['up{job="redis-exporter"} == 0', 'has no series. Correct the matcher'],
  ])('says what the copied rule %s was meant to name, if anything', async (expr, advice) => {
    const rules = saved(JSON.stringify({ groups: [{ name: 'g', rules: [{ alert: 'A', expr }] }] }));
    expect(problemsOf(await scanOf({ ruleFiles: [rules] }), 'A')[0]!.message).toContain(advice);
  });

  test('shows no value of a label that could name a machine or a customer', async () => {
    const rules = saved(`groups: [{ name: g, rules: [{ alert: A, expr: 'app_leader{shard="A"} > 5' }] }]`);
    const [problem] = problemsOf(await scanOf({ ruleFiles: [rules] }), 'A');
    expect(problem!.message).toContain('has fitted the matcher on shard in 7 days. Unless');
    expect(problemsOf(live, 'NoSuchState')[0]!.message).toContain('state="down" in 7 days. Did you mean "DOWN"?');
  });

  test('does not call a metric missing that a target which never answered may give', async () => {
    const proxy = await serve(async ({ url: asked }, response) => {
      const reply = await (await fetch(url + asked.pathname + asked.search)).json();
      reply.data?.activeTargets?.push({
        labels: { job: 'late' },
        health: 'unknown',
        scrapeInterval: '3s',
        scrapeTimeout: '1s',
      });
      return void response.end(JSON.stringify(reply));
    });
    stops.push(proxy.stop);
    const rules = ['app_replication_lag_of_standby', 'llm:waiting{job="late"}', 'llm:waiting', 'app_queue_dept'].map(
      (metric, at) => ({ alert: `A${at}`, expr: `${metric} > 1` }),
    );
    const found = await scanOf({ ruleFiles: [saved(JSON.stringify({ groups: [{ name: 'g', rules }] }))] }, proxy.url);
    expect(found.result.rules.map(({ firing }) => firing)).toEqual(['unknown', 'unknown', 'impossible', 'impossible']);
  });

  test('blames no job of a server that listed no target yet, though its series come during the scan', async () => {
    const proxy = await serve(async ({ url: asked }, response) => {
      if (asked.pathname.endsWith('/targets')) return { data: { activeTargets: [] } };
      if (asked.search.includes('haproxy') || asked.pathname.endsWith('/job/values'))
        return { status: 'success', data: asked.pathname.endsWith('/query') ? { result: [] } : [] };
      return void response.end(await (await fetch(url + asked.pathname + asked.search)).text());
    });
    stops.push(proxy.stop);
    const rules = ['haproxy', 'gateway'].map((job) => ({ alert: job, expr: `up{job="${job}"} == 0` }));
    const found = await scanOf({ ruleFiles: [saved(JSON.stringify({ groups: [{ name: 'g', rules }] }))] }, proxy.url);
    expect(found.result.rules.map(({ firing }) => firing)).toEqual(['unknown', 'impossible']);
  });

  test('gives what a result rests on', () => {
    const { recordingRules, scrapeSeconds, rule } = basisOf(live, 'AppErrorShareRecorded');
    expect(recordingRules.map(({ name }) => name)).toEqual([
      'job:app_errors:ratio',
      'job:app_errors:rate1m',
      'job:app_requests:rate1m',
    ]);
    expect([scrapeSeconds, rule.evaluationSeconds, basisOf(live, 'NodeLoadRising').scrapeSeconds]).toEqual([2, 2, 3]);
  });

  test("takes an alert's labels from the series that it would fire for", async () => {
    const routesFile = saved(
      'route: { receiver: a, routes: [{ matchers: [job=x, code=x, shard=x, team=x] }] }\nreceivers: [{ name: a }]',
    );
    const rules = saved(`groups:
  - name: g
    labels: { team: "of-{{ $labels.job }}" }
    rules:
      - { alert: Each, expr: app_leader > 5 }
      - { alert: Unborn, expr: 'rate(app_requests_total{code=~"5.."}[1m]) > 1' }
      - { alert: Named, expr: 'rate(app_requests_total{code="503"}[1m]) > 1' }
      - { alert: Either, expr: 'sum(app_leader) > 5', labels: { team: 'x-{{ if gt $value 9.0 }}a{{ else if gt $value 7.0 }}b{{ end }}' } }
      - { alert: Summed, expr: 'sum(app_leader) > 5' }
      - { alert: Absent, expr: 'absent(up{job="retired"})' }`);
    const found = await scanOf({ routesFile, ruleFiles: [rules] });
    const setsOf = (name: string) =>
      basisOf(found, name)
        .alerts.sets.map(({ labels, unknown }) => ({ ...labels, alertname: undefined, unknown }))
        .sort((a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b)));
    const ofApp = { job: 'app', team: 'of-app', unknown: [] };
    expect(setsOf('Each')).toEqual([
      { ...ofApp, shard: 'a' },
      { ...ofApp, shard: 'b' },
    ]);
    expect(setsOf('Unborn')).toEqual([{ ...ofApp, unknown: ['code'] }]);
    expect(setsOf('Named')).toEqual([{ ...ofApp, code: '503' }]);
    expect(setsOf('Either').map(({ team }: Record<string, unknown>) => team)).toEqual(['x-', 'x-a', 'x-b']);
    expect(setsOf('Summed')).toEqual([{ team: 'of-', unknown: [] }]);
    expect(setsOf('Absent')).toEqual([{ job: 'retired', team: 'of-retired', unknown: [] }]);
  });

  test('says the same of the rules in files, with file and line', async () => {
    const found = await scanOf({ ruleFiles: [ORDINARY, PLANTED] });
    // Only the server can fill in a template.
    const expected = { ...allPossible, ...planted, BadAnnotation: 'possible' };
    expect(verdictsOf(found, Object.keys(expected))).toEqual(expected);
    const lines = readFileSync(PLANTED, 'utf8').split('\n');
    const placeOf = (name: string) => problemsOf(found, name).map(({ file, line }) => [file, lines[line! - 1]!.trim()]);
    expect(placeOf('NoSuchJob')).toEqual([[PLANTED, '- alert: NoSuchJob']]);
    expect(placeOf('BehindRecordingRules')).toEqual([[PLANTED, '- record: job:app_renamed:rate1m']]);
  });

  test('follows recording rules that only the files have, and misses those that they remove', async () => {
    const object = (group: string) =>
      `apiVersion: monitoring.coreos.com/v1\nkind: PrometheusRule\nspec:\n  groups:\n${group}`;
    const file = saved(
      [
        object(`    - name: recorded
      rules:
        - { record: 'job:app_jobs:rate1m', expr: 'sum by (job) (rate(app_jobs_total[1m]))' }
        - { record: 'job:app_requests:rate1m', expr: 'sum(rate(app_requests_total[1m]))' }`),
        'kind: ConfigMap\n',
        object(`    - name: changed
      rules:
        - { alert: New, expr: 'job:app_jobs:rate1m > 1' }
        - { alert: Removed, expr: 'instance:node_cpu:busy > 0.9' }
        - { alert: Edited, expr: 'job:app_jobs:rate1m / job:app_requests:rate1m > 1' }
        - { alert: Unclosed, expr: 'sum(up > 1' }
        - { alert: Mistyped, expr: 'rate(up) > 1' }
        - { alert: BadVariable, expr: up == 0, annotations: { summary: '{{ $label.job }}' } }`),
      ].join('\n---\n'),
    );
    const found = await scanOf({ ruleFiles: [file] });
    expect(
      verdictsOf(
        found,
        found.result.rules.map(({ name }) => name),
      ),
    ).toEqual({
      New: 'possible',
      Removed: 'impossible recording_rule_removed',
      Edited: 'impossible sides_never_join',
      Unclosed: 'impossible not_promql evaluation_fails',
      Mistyped: 'impossible evaluation_fails',
      BadVariable: 'impossible template_invalid',
    });
    expect(problemsOf(found, 'Removed')[0]!.line).toBe(20);
  });

  test('ignores a rule, or one code of it', async () => {
    const ignore = [
      { rule: 'Renamed', reason: 'old' },
      { rule: 'NoSuchJob', code: 'no_such_target', reason: 'soon' },
      { rule: 'Misspelt', code: 'no_such_target', reason: 'another code' },
    ];
    const found = await scanOf({ ignore, only: ({ name }) => ignore.some(({ rule }) => rule === name) });
    expect(found.result.rules.map(({ name, firing }) => `${name} ${firing}`)).toEqual([
      'Misspelt impossible',
      'NoSuchJob possible',
    ]);
    expect(found.result.ignored).toEqual([
      { name: 'Renamed', group: 'planted', reason: 'old' },
      { name: 'NoSuchJob', group: 'planted', code: 'no_such_target', reason: 'soon' },
    ]);
  });

  test('only reads, asks each question once and few at a time, and measures a scrape that is not shown', async () => {
    let [open, most] = [0, 0];
    const proxy = await serve(async ({ url: asked }, response) => {
      if (!/query|label|rules/.test(asked.pathname)) return void response.writeHead(404).end();
      most = Math.max(most, ++open);
      const reply = await fetch(url + asked.pathname + asked.search);
      const body = await reply.text();
      open--;
      return void response.writeHead(reply.status).end(body);
    });
    stops.push(proxy.stop);
    const progress: number[][] = [];
    const found = await scanOf({ onProgress: (...counts) => progress.push(counts) }, proxy.url);
    expect(verdictOf(found, 'WindowTooShort')).toBe('impossible window_too_short');
    const asked = proxy.requests.map(({ url }) => url.href.replace(/(start|end)=\d+/g, ''));
    expect(new Set(asked).size).toBe(asked.length);
    expect(new Set(proxy.requests.map(({ method }) => method))).toEqual(new Set(['GET']));
    expect(most).toBeLessThanOrEqual(4);
    expect(progress.at(-1)).toEqual([found.result.rules.length, found.result.rules.length]);
  });

  test('remembers when an alert last fired', async () => {
    const fired = await openEngine({ type: 'prometheus', url }, home).lastFired(86_400);
    const atMs = (name: string) => fired!.find(({ labels }) => labels.alertname === name)?.atMs;
    const { activeAt } = basisOf(live, 'Watchdog').rule.alerts[0]!;
    expect(atMs('Watchdog')).toBeGreaterThan(activeAt!);
    expect(atMs('JobMissing')).toBeUndefined();
  });
});

describe.skipIf(!has('victoria-metrics', 'vmalert'))('a scan of vmalert', () => {
  test('runs its rules on its datasource, and says what it cannot without one', async () => {
    const store = await startStore('victoria-metrics', () => ['queue_depth{queue="mail"} 3', 'jobs_total 5']);
    const rules = saved(`groups:
  - name: queues
    interval: 1s
    rules:
      - { alert: Sound, expr: queue_depth > 100, for: 1m, labels: { severity: page } }
      - { alert: Misspelt, expr: queue_dept > 100 }
      - { alert: ShortWindow, expr: 'rate(jobs_total[1s]) > 100' }
      - { alert: OwnDialect, expr: 'range_median(queue_depth) > 100' }
      - { alert: Firing, expr: vector(1) }`);
    const [address, notifier] = [`127.0.0.1:${await reservePort()}`, await serve()];
    const flags = [
      `-rule=${rules}`,
      `-datasource.url=${store.url}`,
      `-notifier.url=${notifier.url}`,
      '-external.label=site=east',
    ];
    const stop = startProgram('vmalert', [...flags, `-httpListenAddr=${address}`]);
    try {
      const source = { type: 'vmalert', url: `http://${address}` };
      const whole = { ...source, datasource: { url: store.url } };
      await until('data and an alert', async () => {
        const engine = openEngine(whole, home);
        const data = (await engine.data())!;
        const isListed = (await data.labelValues('__name__', 86_400)).includes('queue_depth');
        return isListed && (await data.query('queue_depth')).length && notifier.requests.length;
      });
      const names = ['Sound', 'Misspelt', 'ShortWindow', 'OwnDialect', 'Firing'];
      const found = await scan({ servers: [{ name: 'lab', source: whole }], home });
      expect(names.map((name) => verdictOf(found, name))).toEqual([
        'possible',
        'impossible no_such_metric',
        'possible',
        'unknown not_promql',
        'possible',
      ]);
      expect(basisOf(found, 'Sound').rule).toMatchObject({ forSeconds: 60, evaluationSeconds: 1 });
      const [sent] = JSON.parse(notifier.requests[0]!.body);
      expect(basisOf(found, 'Firing').alerts.sets.map(({ labels }) => labels)).toEqual([sent.labels]);

      const alone = await scan({ servers: [{ name: 'lab', source }], home });
      expect(names.map((name) => ruleIn(alone, name).firing)).toEqual([
        'unknown',
        'unknown',
        'unknown',
        'unknown',
        'possible',
      ]);
      expect(alone.result.unreadable.map(({ server }) => server)).not.toContain('lab');
    } finally {
      await Promise.all([stop(), store.stop(), notifier.stop()]);
    }
  });
});
