// One real PASS, and then each change of the monitoring that must, or must not, end its proof.

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import coverage from '../../../src/cli/commands/coverage.js';
import { addRun, callAsync, scratchRoot } from '../../evidence/scratch.js';
import { callJson, home, startProgram } from '../../sources/support.js';
import { Installation } from '../../support/installation.js';
import { reservePort } from '../../support/ports.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { type AlertingLab, ruleFor, startAlerting } from './alerting.js';

const edge = { labels: { team: 'edge' } };
const rules = [
  { record: 'node:healthy', expr: 'healthy + 0' },
  { alert: 'NodeDown', expr: 'node:healthy{node!="c"} == 0', ...edge },
  ruleFor('Second', 'b', edge),
  ruleFor('Third', 'b'),
  ruleFor('Untried', 'a'),
  ruleFor('Rejected', 'c', { expr: 'healthy{node="c"} < 1', labels: { team: 'rejects' } }),
];
const routes = [
  { matchers: ['team="rejects"'], receiver: 'refuses' },
  { matchers: ['team="db"'], receiver: 'db' },
  { matchers: ['team="edge"'], receiver: 'pager' },
];

describe.skipIf(!has('prometheus') || !has('prometheus-alertmanager'))('a proof, on real servers', () => {
  let lab: AlertingLab;
  let smith: Installation;
  let ran: { from: number; to: number };
  /** What the exporter says besides, by the path that is scraped. */
  const exported = new Map<string, string>();

  const target = (id: string, node: string, more: object) =>
    lab.targetFor(node, '', {
      id,
      probe: { type: 'prometheus', url_env: 'PROMETHEUS', query: `healthy{node="${node}"}` },
      ...more,
    });
  const listed = (alertname: string) => ({ type: 'alertmanager', url_env: 'ALERTMANAGER', match: { alertname } });
  const paged = (alertname: string) => ({
    type: 'snapshot',
    name: 'pager',
    shows_delivery: true,
    match: { alertname },
  });
  const nodeB = () =>
    target('node-b', 'b', { alert_source: [listed('NodeDown'), paged('NodeDown'), paged('Second'), listed('Third')] });

  const read = async (options = {}, root = smith.root) => callAsync(coverage, root, { json: true, ...options });
  const ruleNamed = async (name = 'NodeDown', options = {}, root = smith.root) =>
    (await read(options, root)).json.rules.find((rule) => rule.name === name);
  const becomes = (standing: string, cause = /(?:)/) =>
    until(`NodeDown to be ${standing}: ${cause}`, async () => {
      const rule = await ruleNamed();
      return rule?.standing === standing && cause.test(rule.cause ?? '') && rule;
    });
  const query = async (text: string) =>
    (await (await fetch(`${lab.prometheus}/api/v1/query?query=${encodeURIComponent(text)}`)).json()).data.result;

  /** Each change is undone as its test ends, and the proof must then stand again. */
  const undoings: (() => unknown)[] = [];
  afterEach(async () => {
    if (undoings.length === 0) return;
    for (const undo of undoings.splice(0).reverse()) await undo();
    await becomes('proven');
  });

  async function change(file: 'prometheus' | 'prometheus-alertmanager' | 'rules', edit: (config) => unknown) {
    const path = join(home, `${file}.yml`);
    const before = readFileSync(path, 'utf8');
    const load = (text: string) => {
      writeFileSync(path, text);
      return callJson('POST', `${file === 'prometheus-alertmanager' ? lab.alertmanager : lab.prometheus}/-/reload`);
    };
    const config = JSON.parse(before);
    edit(config);
    undoings.push(() => load(before));
    await load(JSON.stringify(config));
  }

  function setVariable(name: string, value: string) {
    const before = process.env[name];
    process.env[name] = value;
    undoings.push(() => (process.env[name] = before));
  }

  async function silence(name: string, value: string) {
    const [startsAt, endsAt] = [0, 3_600_000].map((ms) => new Date(Date.now() + ms));
    const body = { matchers: [{ name, value, isRegex: false }], startsAt, endsAt, createdBy: 'ops', comment: 'work' };
    const call = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
    const { silenceID } = await (await fetch(`${lab.alertmanager}/api/v2/silences`, call)).json();
    undoings.push(() => fetch(`${lab.alertmanager}/api/v2/silence/${silenceID}`, { method: 'DELETE' }));
  }

  beforeAll(async () => {
    lab = await startAlerting({ nodes: ['a', 'b', 'c'], groups: [{ name: 'edge', rules }] });
    const serveWorld = lab.world.handler;
    lab.world.handler = (request, response) => {
      const text = exported.get(request.url.pathname);
      if (text === undefined) return serveWorld(request, response);
      return void response.setHeader('content-type', 'text/plain').end(text);
    };
    const env = { PROMETHEUS: lab.prometheus, ALERTMANAGER: lab.alertmanager };
    Object.assign(process.env, env);
    smith = await Installation.create({ env });
    smith.enroll(nodeB());
    await Promise.all([lab.ready(), smith.up()]);

    const file = join(home, 'prometheus-alertmanager.yml');
    const config = JSON.parse(readFileSync(file, 'utf8'));
    config.route.routes = routes;
    config.receivers.push({ name: 'db', webhook_configs: [{ url: `${lab.world.url}/db` }] });
    writeFileSync(file, JSON.stringify(config));
    await callJson('POST', `${lab.alertmanager}/-/reload`);

    const from = Date.now();
    const { code, stdout } = await smith.cli('run', 'node-b', '--yes');
    expect(code, stdout).toBe(0);
    ran = { from, to: Date.now() };
  });
  afterAll(() => Promise.all([smith?.close(), lab?.stop()]));

  test('one run proves each rule that a source matched, and only a source that shows delivery makes it received', async () => {
    const { json } = await read();
    expect(json.rules.map((it) => `${it.name} ${it.standing} ${it.firing} ${it.delivery}`)).toEqual([
      'Untried never possible routed',
      'Rejected never possible routed',
      'NodeDown proven seen received',
      'Second proven seen received',
      'Third proven seen routed',
    ]);
    expect(json).toMatchObject({ proven: 3, total: 5, percent: 60, seen: 3, received: 2, seen_and_received: 2 });
    expect(json.rules[0]).toMatchObject({ last_fired_at: null, cause: null, receivers: ['pager'], problems: [] });
    expect(Date.parse(json.rules[2].last_fired_at)).toBeGreaterThan(ran.from - 3000);
    expect(JSON.stringify([json, smith.records()])).not.toMatch(/10\.9\.8\.7|127\.0\.0\.1/);

    const exitOf = async (...flags: string[]) => (await smith.cli('coverage', ...flags)).code;
    expect([await exitOf('--min', '60', '--min-received', '40'), await exitOf('--min-received', '41')]).toEqual([0, 3]);
    const { stdout } = await smith.cli('report', '--format', 'md');
    expect(stdout).toContain('1 of 1 target is proven.');
    expect(stdout.slice(0, 400)).toContain('3 fired in a test, and 2 reached a receiver.');
    expect(stdout).toMatch(/Third \| proven \| seen \| routed/);
  });

  test('with --prometheus it needs no root, and no run counts', async () => {
    const flags = ['coverage', '--prometheus', lab.prometheus, '--json'];
    const { code, json } = await smith.spawnWith({ SMITH_ROOT: undefined }, flags).done;
    expect({ code, ...json }).toMatchObject({ code: 0, proven: 0, total: 5, seen: 0 });
    expect(json.rules.find(({ name }) => name === 'NodeDown')).toMatchObject({
      firing: 'possible',
      delivery: 'routed',
      last_fired_at: expect.any(String),
    });
  });

  test('a route to nobody makes it stale and its target due, though it was still seen to fire', async () => {
    expect((await smith.cli('due', '--live')).code).toBe(0);
    await change('prometheus-alertmanager', ({ route }) => (route.routes[2].receiver = 'blackhole'));
    expect(await becomes('stale', /"blackhole", which has no integration/)).toMatchObject({
      firing: 'seen',
      delivery: 'blocked',
    });
    expect((await ruleNamed('Third')).standing).toBe('proven');
    const [plain, live, day] = await Promise.all([
      smith.cli('due'),
      smith.cli('due', '--live', '--json'),
      smith.cli('dry-run', '--due', '--live', '--json'),
    ]);
    expect([plain.code, live.code]).toEqual([0, 3]);
    expect(live.json.due).toMatchObject([{ id: 'node-b', reason: expect.stringContaining('no integration') }]);
    expect(day.json.runs).toHaveLength(1);
    expect((await smith.cli('report', '--format', 'md')).stdout).toMatch(
      /0 of 1 target is proven.*node-b \| Stale \|[^|]*no integration/s,
    );
  });

  test.each([
    ['another receiver', /went to "pager", and now goes to "db"/, ({ route }) => (route.routes[2].receiver = 'db')],
    ['a longer wait', /route to "pager" has changed/, ({ route }) => (route.routes[2].group_wait = '1h')],
    [
      'a route that takes some of its alerts',
      /now goes to "db" and "pager"/,
      ({ route }) => route.routes.unshift({ matchers: ['node="b"'], receiver: 'db' }),
    ],
  ])('it is stale after %s', async (_, cause, edit) => {
    await change('prometheus-alertmanager', edit);
    expect(await becomes('stale', cause)).toMatchObject({ firing: 'seen', delivery: 'routed' });
  });

  test.each([
    ['loses its Alertmanager', /knows no Alertmanager/, (config) => delete config.alerting],
    ['scrapes every 10 minutes', /from 0.5 s to (600 s|10 min)/, ({ global }) => (global.scrape_interval = '10m')],
  ])('it is stale once Prometheus %s', async (_, cause, edit) => {
    await change('prometheus', edit);
    await becomes('stale', cause);
  });

  test('it is stale once its recording rule is edited, and a rule that does not read that is not', async () => {
    await change('rules', ({ groups }) => (groups[0].rules[0].expr = 'healthy + 1'));
    expect(await becomes('stale', /recording rule/)).toMatchObject({ firing: expect.not.stringMatching('seen') });
    expect((await ruleNamed('Second')).standing).toBe('proven');
  });

  test.each([
    ['its metric is renamed', /healthy/, 'is_healthy{node="b"} 1\n'],
    ['its evaluation fails', /evaluat/, 'healthy{node="b",team="x"} 0\nhealthy{node="b",team="y"} 0\n'],
  ])('it is stale once %s', async (_, cause, text) => {
    exported.set('/metrics', text);
    undoings.push(() => exported.delete('/metrics'));
    await becomes('stale', cause);
  });

  test('it is stale under a silence of its own, and not under one of another rule or of one node', async () => {
    await Promise.all([silence('alertname', 'Untried'), silence('node', 'a')]);
    expect(await ruleNamed()).toMatchObject({ standing: 'proven', problems: [{ code: 'silenced' }] });
    await silence('team', 'edge');
    await becomes('stale', /A silence on/);
  });

  test('it outlasts edits of other routes', async () => {
    await change('prometheus-alertmanager', ({ route }) => {
      route.routes[1].group_wait = '1h';
      route.routes.unshift({ matchers: ['team="new"'], receiver: 'blackhole' });
    });
    expect(await ruleNamed()).toMatchObject({ standing: 'proven', delivery: 'received' });
  });

  // Before the next two, which leave a series of node b frozen, so that no sample could confirm a restore.
  test('run --due --live runs a target only once its route has changed, and that proves it anew', async () => {
    const runDue = () => smith.cli('run', '--due', '--live', '--yes');
    const before = smith.records().length;
    expect([(await runDue()).code, smith.records().length]).toEqual([0, before]);

    await change('prometheus-alertmanager', ({ route }) => (route.routes[2].group_wait = '1s'));
    // The change stays, since the new proof is of the new route.
    undoings.length = 0;
    await becomes('stale', /route to "pager" has changed/);
    await lab.ready();
    const { code, stdout, stderr } = await runDue();
    expect(code, stdout + stderr).toBe(0);
    expect(smith.records()).toHaveLength(before + 1);
    expect(await ruleNamed()).toMatchObject({ standing: 'proven', delivery: 'received' });
  });

  test('it outlasts a new target in its job, also one whose alerts take another route', async () => {
    exported.set('/new', 'healthy{node="b"} 1\n');
    await change('prometheus', ({ scrape_configs: [{ static_configs }] }) =>
      static_configs.push({ ...static_configs[0], labels: { __metrics_path__: '/new', team: 'db' } }),
    );
    await until('the new target', async () => (await ruleNamed('Third')).receivers.includes('db'));
    expect((await read()).json.proven).toBe(3);
  });

  test('it outlasts a restart of Prometheus', async () => {
    await lab.restartPrometheus();
    expect((await read()).json.proven).toBe(3);
    await lab.ready();
    expect((await read()).json.proven).toBe(3);
  });

  test('routes that cannot be read now are not taken as unchanged', async () => {
    const nowhere = `http://127.0.0.1:${await reservePort()}`;
    expect(await read({ alertmanager: nowhere })).toMatchObject({ code: 1, json: { proven: 0, percent: null } });
    setVariable('ALERTMANAGER', nowhere);
    expect(await ruleNamed()).toMatchObject({
      standing: 'stale',
      delivery: 'unknown',
      cause: expect.stringContaining('cannot be read now'),
    });
  });

  test('it proves nothing of another server that the variable comes to name', async () => {
    const address = `127.0.0.1:${await reservePort()}`;
    const flags = ['--config.file=prometheus.yml', '--storage.tsdb.path=prod', `--web.listen-address=${address}`];
    undoings.push(startProgram('prometheus', flags));
    setVariable('PROMETHEUS', `http://${address}`);
    expect((await becomes('stale', /another address/)).delivery).not.toBe('received');
    expect((await read()).json).toMatchObject({ proven: 0, seen: 0 });
  });

  test('a proof with no fingerprint, as 0.2.0 wrote them, holds until something is broken', async () => {
    const root = scratchRoot();
    writeFileSync(root.registry, readFileSync(smith.root.registry));
    const { rule, ...path } = smith.records()[0]!.alert_path!;
    const { fingerprint, ...old } = rule!;
    expect(fingerprint).toBeDefined();
    await addRun(root, 'node-b', 1, {}, (record) => ({ ...record, alert_path: { ...path, rule: old } }));
    await change('prometheus-alertmanager', ({ route }) => (route.routes[2].receiver = 'db'));
    expect((await ruleNamed('NodeDown', {}, root)).standing).toBe('proven');
    await silence('team', 'edge');
    expect((await ruleNamed('NodeDown', {}, root)).standing).toBe('stale');
  });

  test('20,000 pending alerts do not keep the rules from being read', async () => {
    const padding = 'x'.repeat(500);
    exported.set('/many', Array.from({ length: 20_000 }, (_, at) => `many{at="${at}",pad="${padding}"} 1\n`).join(''));
    await change('prometheus', ({ scrape_configs: jobs }) =>
      jobs.push({ ...jobs[0], job_name: 'many', metrics_path: '/many', scrape_interval: '5s' }),
    );
    await change('rules', ({ groups }) =>
      groups.push({ name: 'many', interval: '5s', rules: [{ alert: 'Many', expr: 'many > 0', for: '1h' }] }),
    );
    await until('the alerts', async () => (await query('count(ALERTS{alertname="Many"}) == 20000')).length);
    expect((await (await fetch(`${lab.prometheus}/api/v1/rules`)).text()).length).toBeGreaterThan(11e6);
    expect(await read()).toMatchObject({ code: 0, json: { proven: 3, total: 6 } });
  });

  test.skipIf(!has('vmalert'))(
    "a rule that vmalert evaluates is counted, and proves nothing of Prometheus's",
    async () => {
      const groups = [{ name: 'vm', interval: '1s', rules: [ruleFor('Elsewhere', 'a', { labels: { team: 'edge' } })] }];
      writeFileSync(join(home, 'vm.yml'), JSON.stringify({ groups }));
      const url = `http://127.0.0.1:${await reservePort()}`;
      const flags = [
        `-datasource.url=${lab.prometheus}`,
        `-notifier.url=${lab.alertmanager}`,
        '-datasource.queryTimeAlignment=false',
      ];
      undoings.push(startProgram('vmalert', [...flags, '-rule=vm.yml', `-httpListenAddr=${new URL(url).host}`]));
      await until('vmalert', async () => (await fetch(`${url}/health`)).ok);
      const sources = {
        rule_source: { type: 'vmalert', url },
        alert_source: [listed('Elsewhere'), paged('Elsewhere')],
      };
      smith.enroll(nodeB(), target('vm', 'a', sources));
      undoings.push(() => smith.enroll(nodeB()));
      expect((await ruleNamed('Elsewhere')).standing).toBe('never');
      const { code, stdout } = await smith.cli('run', 'vm', '--yes');
      expect(code, stdout).toBe(0);
      expect(await ruleNamed('Elsewhere', { vmalert: url })).toMatchObject({ standing: 'proven', firing: 'seen' });
      expect((await ruleNamed('Untried')).standing).toBe('never');
    },
  );

  test('a rule whose every notice was rejected is failed', async () => {
    smith.enroll(nodeB(), target('node-c', 'c', { alert_source: [listed('Rejected')] }));
    await until('a quiet Alertmanager', async () => (await query('ALERTS')).length === 0);
    const { code, stdout } = await smith.cli('run', 'node-c', '--yes');
    expect(code, stdout).toBe(3);
    expect(await ruleNamed('Rejected')).toMatchObject({
      standing: 'failed',
      delivery: expect.not.stringMatching('received'),
    });
  });
});
