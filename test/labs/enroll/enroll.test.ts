import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { text as askText } from '@clack/prompts';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { startLab } from '../../../examples/haproxy/lab.js';
import enroll from '../../../src/cli/commands/enroll.js';
import { validateRoot } from '../../../src/doctor/validation.js';
import { loadRegistry } from '../../../src/registry/registry.js';
import { openSources } from '../../../src/sources/open-sources.js';
import { rootWith } from '../../registry/files.js';
import { home } from '../../sources/support.js';
import { Installation } from '../../support/installation.js';
import { serve } from '../../support/loopback.js';
import { reservePort } from '../../support/ports.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { PROXY_PROGRAMS } from '../support/operator.js';
import { startAlertmanager, startPrometheus } from '../support/servers.js';

// Without --json, a person is at the terminal.
vi.mock('../../../src/cli/prompts.js', async (real) => ({ ...(await real<object>()), canPrompt: () => true }));
vi.mock('@clack/prompts', async (real) => ({ ...(await real<object>()), text: vi.fn() }));

const DOWN = 'node_up == 0';
const RULES = [
  { alert: 'Plain', expr: DOWN, labels: { severity: 'page' } },
  { alert: 'Ratio', expr: '(1 - node_up) / node_size * 100 > 5 and node_size > 0' },
  { alert: 'Joined', expr: `(${DOWN}) * on (node) group_left (rack) node_info` },
  { alert: 'Outlier', expr: 'node_up < scalar(max(node_up))' },
  { alert: 'Unless', expr: `${DOWN} unless on (node) node_info{rack="none"}` },
  { alert: 'Counted', expr: `count by (node) (${DOWN}) > 0` },
  { alert: 'Copied', expr: DOWN, labels: { host: '{{ $labels.node }}', node: 'edge' } },
  { alert: 'Worked', expr: DOWN, labels: { host: '{{ $labels.node | toUpper }}' } },
  { alert: 'Tiered', expr: DOWN, labels: { severity: 'warning' } },
  { alert: 'Tiered', expr: 'node_up < 0.5', labels: { severity: 'critical' } },
  { alert: 'Alone', expr: 'node_up{node=~"b|later"} == 0' },
  { alert: 'Gone', expr: 'absent(node_up{node="b"} == 1)' },
  { alert: 'Any', expr: `count(${DOWN}) > 0` },
  { alert: 'Slow', expr: 'avg_over_time(node_up[2m]) < 1', for: '1m', labels: { team: 'slow' } },
  { alert: 'Weekly', expr: DOWN, for: '1w' },
  { alert: 'Wide', expr: 'avg_over_time(node_up[2d]) < 1' },
  { alert: 'Daily', expr: 'avg_over_time(node_up[13h]) < 1', for: '7h' },
  { alert: 'Unheard', expr: DOWN, labels: { team: 'nobody' } },
  { alert: 'Empty', expr: 'no_such_metric > 0' },
  { alert: 'Full', expr: 'node_filesystem_avail_bytes < 1 or node_up == 0' },
  { alert: 'Twin', expr: DOWN },
  { alert: 'Twin', expr: 'node_up < 1' },
];

describe.skipIf(!has('prometheus', 'prometheus-alertmanager'))('enrolling from the rules of a real Prometheus', () => {
  const flags = { prometheus: '', alertmanager: '', service: '', owner: 'edge', fault: 'process', set: [''] };
  const pidFile = join(home, 'node.pid');
  let down = '';

  beforeAll(async () => {
    const metrics = (node: string) =>
      `node_up{node="${node}"} ${Number(node !== down)}\nnode_size{node="${node}"} 2\nnode_info{node="${node}",rack="r${node}"} 1\n`;
    const exporter = await serve(
      (_, response) => void response.setHeader('content-type', 'text/plain').end(metrics('a') + metrics('b')),
    );
    const { port } = exporter;
    const hook = { webhook_configs: [{ url: `http://127.0.0.1:${port}/` }] };
    const alertmanager = await startAlertmanager({
      route: {
        receiver: 'on-call',
        group_wait: '2s',
        routes: [
          { match: { team: 'slow', site: 'lab' }, group_wait: '45s' },
          { match: { team: 'nobody' }, receiver: 'void' },
        ],
      },
      receivers: [{ name: 'on-call', ...hook }, { name: 'void' }],
    });
    writeFileSync(join(home, 'rules.yml'), JSON.stringify({ groups: [{ name: 'nodes', rules: RULES }] }));
    const prometheus = await startPrometheus({
      global: { scrape_interval: '1s', evaluation_interval: '1s', external_labels: { site: 'lab', replica: '1' } },
      rule_files: ['rules.yml'],
      scrape_configs: [{ job_name: 'nodes', static_configs: [{ targets: [`127.0.0.1:${port}`] }] }],
      alerting: {
        alert_relabel_configs: [{ action: 'labeldrop', regex: 'replica' }],
        alertmanagers: [{ static_configs: [{ targets: [new URL(alertmanager.url).host] }] }],
      },
    });
    const node = spawn('sleep', ['600']);
    writeFileSync(pidFile, `${node.pid}\n`);
    Object.assign(flags, {
      prometheus: prometheus.url,
      alertmanager: alertmanager.url,
      service: `http://127.0.0.1:${port}/`,
      set: [`pid_file=${pidFile}`],
    });
    await alertmanager.ready();
    await until('a scrape', async () =>
      (await (await fetch(`${prometheus.url}/api/v1/query?query=node_up`)).text()).includes('nodes'),
    );
    return () => Promise.all([prometheus.stop(), alertmanager.stop(), exporter.stop(), node.kill()]);
  });

  async function enrol(options: object, root = rootWith(), id = 'new-one') {
    let stdout = '';
    const quiet = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
    const write = vi.spyOn(process.stdout, 'write').mockImplementation((text) => Boolean((stdout += String(text))));
    const code = await enroll({ root: root.dir, json: true, ...flags, ...options }, id).finally(() => {
      write.mockRestore();
      quiet.mockRestore();
    });
    const target = loadRegistry(root).targets.find((each) => each.id === id)!;
    return { code, root, stdout, result: stdout.startsWith('{') && JSON.parse(stdout), target };
  }

  test("every entry's probe and alert answer to its own node, and not to its neighbour", async () => {
    const root = rootWith();
    const wanted = [
      ...['Plain', 'Ratio', 'Outlier', 'Unless', 'Counted'].map((rule) => ({ rule, label: ['node=b'] })),
      { rule: 'Joined', label: ['rack=rb'] },
      { rule: 'Copied', label: ['host="b"'] },
      { rule: 'Worked', label: ['node=b'] },
      { rule: 'Tiered', label: ['node=b', 'severity=critical'] },
      { rule: 'Alone' },
      { rule: 'Gone' },
    ];
    for (const options of wanted) await enrol(options, root, options.rule.toLowerCase());
    expect(validateRoot(root)).toMatchObject({ targets: wanted.length, problems: [], warnings: [] });
    const { targets } = loadRegistry(root);
    const seen = () =>
      Promise.all(
        targets.map(async (target) => {
          const { probe, alerts } = openSources(target, root.home);
          const reading = await alerts[0]!.read(0);
          return [target.id, (await probe.read()).status, reading.status === 'read' && reading.alerts.length];
        }),
      );
    const all = (status: string, alerts: number) => targets.map(({ id }) => [id, status, alerts]);
    const hasArrived = (name: string) => async () =>
      (await (await fetch(`${flags.alertmanager}/api/v2/alerts`)).text()).includes(name);

    onTestFinished(() => void (down = ''));
    down = 'a';
    await until("the neighbour's alerts", hasArrived('Twin'));
    expect(await seen()).toEqual(all('up', 0));
    down = 'b';
    await expect.poll(seen, { timeout: 60_000, interval: 500 }).toEqual(all('down', 1));
    down = '';
    await expect.poll(seen, { timeout: 60_000, interval: 500 }).toEqual(all('up', 0));
  });

  test('the SLAs cover the range, the wait of the rule and the group_wait of its own route', async () => {
    const { target, result, stdout } = await enrol({ rule: 'Slow', label: ['node=b'] });
    // 15 for health checks + 1 + 1 for the scrape + 120 for the range; then 1 + 60 + 45.
    expect(target).toMatchObject({
      detect_sla_seconds: 140,
      alert_sla_seconds: 245,
      enabled: false,
      owner_signoff: false,
    });
    expect(target.alert_source[0]!.match).toEqual({ alertname: 'Slow', node: 'b', team: 'slow', site: 'lab' });
    expect(result.assumed).toMatchObject({ system: 'nodes', env: 'staging', business_hours_only: false });
    expect(stdout).not.toContain('127.0.0.1');
  });

  test('the id stands in for the label of a node, beside a label that says less', async () => {
    const { target } = await enrol({ rule: 'Joined', label: ['alertname=Joined'] }, rootWith(), 'rb');
    expect(target.alert_source[0]!.match).toMatchObject({ rack: 'rb' });
  });

  test('it says what it cannot read, and what will spoil a run', async () => {
    const notes = async (options: object) => (await enrol(options)).result.notes.join(' ');
    const closed = `http://127.0.0.1:${await reservePort()}`;
    const plain = { rule: 'Plain', label: ['node=b'] };
    expect(await notes(plain)).toBe('');
    expect(await notes({ ...plain, alertmanager: closed })).toContain('assumes a group_wait of 30s');
    expect(await notes({ ...plain, service: closed })).toContain('service probe is down');
    expect(await notes({ rule: 'Unheard', label: ['node=b'] })).toContain('tells nobody');
    expect(await notes({ rule: 'Any' })).toContain('sums up several series');
  });

  test("the registry's defaults and --key come before its own assumptions", async () => {
    const root = rootWith({
      'registry.yaml': 'defaults: {owner: core, blast_radius: low, business_hours: {days: tue}}\n',
    });
    const key = ['alert_sla_seconds=10m', 'service_probe.timeout_seconds=5', 'approvers=[ana, bo]'];
    const { target } = await enrol({ rule: 'Plain', label: ['node=b'], owner: undefined, key }, root);
    expect(target).toMatchObject({
      owner: 'core',
      blast_radius: 'low',
      business_hours_only: true,
      max_duration_seconds: 910,
      service_probe: { type: 'http', timeout_seconds: 5 },
      approvers: ['ana', 'bo'],
    });
  });

  test('a schedule keeps it to business hours, and approvers get asked', async () => {
    const root = rootWith({ 'registry.yaml': 'defaults: {approvers: [ana], schedule: {cron: "0 10 * * tue"}}\n' });
    const { target } = await enrol({ rule: 'Plain', label: ['node=b'] }, root);
    expect(target).toMatchObject({ blast_radius: 'low', business_hours_only: true });
  });

  test('a prod target keeps its business hours, and needs an approval', async () => {
    const { root } = await enrol({ rule: 'Plain', label: ['node=b'] });
    const key = ['env=Production', 'staging_twin=new-one'];
    const { target } = await enrol({ rule: 'Plain', label: ['node=a'], key }, root, 'live');
    expect(target).toMatchObject({ env: 'prod', business_hours_only: true, blast_radius: 'high' });
  });

  test('with no place for the entry, or with --print, it prints the entry and changes nothing', async () => {
    for (const [content, print, exit] of [['targets: ~\n', false, 2] as const, ['targets:\n', true, 0] as const]) {
      const root = rootWith({ 'registry.yaml': content });
      const { code, result } = await enrol({ rule: 'Plain', label: ['node=b'], print }, root);
      expect([code, readFileSync(root.registry, 'utf8')]).toEqual([exit, content]);
      writeFileSync(root.registry, `targets:\n${result.entry}`);
      expect(loadRegistry(root).targets).toMatchObject([{ id: 'new-one' }]);
    }
  });

  test('the times that it derives stay within their limits, and cover a hold', async () => {
    const limits = { max_duration_seconds: 86_400, restore_timeout_seconds: 86_400 };
    expect((await enrol({ rule: 'Daily', label: ['node=b'] })).target).toMatchObject(limits);
    const { target } = await enrol({ rule: 'Plain', label: ['node=b'], key: ['min_hold_seconds=10m'] });
    expect(target.max_duration_seconds).toBe(910);
  });

  test("it takes scripts of one's own in place of a built-in fault", async () => {
    const root = rootWith();
    writeFileSync(join(root.home, 'node.sh'), '#!/bin/sh\n', { mode: 0o755 });
    writeFileSync(join(root.home, 'lib.sh'), '');
    const key = [
      'inject=[./node.sh, stop]',
      'restore={name: start-b, run: [./node.sh, start]}',
      'fault_check=./node.sh',
    ];
    const { target } = await enrol({ rule: 'Plain', label: ['node=b'], fault: undefined, set: [], key }, root);
    expect(target).toMatchObject({
      inject: { name: 'inject-new-one', run: ['./node.sh', 'stop'] },
      restore: { name: 'start-b', run: ['./node.sh', 'start'] },
      fault_check: { run: ['./node.sh'] },
      files: ['lib.sh'],
    });
    expect(validateRoot(root).problems).toEqual([]);
  });

  test.skipIf(!has('openssl'))('it names an untrusted certificate, and asks a person for its CA', async () => {
    const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=own -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', `${request} -keyout own.key -out own.pem`.split(' '), { cwd: home, stdio: 'ignore' });
    const ca_file = join(home, 'own.pem');
    const tls = { cert: readFileSync(ca_file), key: readFileSync(join(home, 'own.key')) };
    const secured = {};
    for (const name of ['prometheus', 'alertmanager', 'service']) {
      const port = await reservePort();
      const front = createServer(tls, (socket) =>
        pipeline(socket, connect(Number(new URL(flags[name]).port), '127.0.0.1'), socket, () => undefined),
      );
      await once(front.listen(port, '127.0.0.1'), 'listening');
      onTestFinished(() => void front.close());
      secured[name] = `https://127.0.0.1:${port}/`;
    }
    const options = { rule: 'Plain', label: ['node=b'], ...secured };
    await expect(enrol(options)).rejects.toThrow(/no trusted authority.*--key probe\.ca_file=FILE/);
    expect((await enrol({ ...options, key: [`probe.ca_file=${ca_file}`] })).result.notes).toEqual([
      expect.stringMatching(/no trusted authority.*--key alert_source\.ca_file=FILE/),
      expect.stringMatching(/no trusted authority.*--key service_probe\.ca_file=FILE/),
    ]);

    vi.mocked(askText).mockResolvedValue(ca_file);
    await enrol({ rule: 'Plain', label: ['node=b'], json: false });
    expect(askText).not.toHaveBeenCalled();
    const { target } = await enrol({ ...options, json: false });
    expect(target).toMatchObject({ probe: { ca_file }, alert_source: [{ ca_file }], service_probe: { ca_file } });
  });

  test('a person who names a disk fault is asked for its level too', async () => {
    vi.mocked(askText).mockResolvedValueOnce('/srv').mockResolvedValueOnce('92');
    const { stdout } = await enrol({
      rule: 'Full',
      label: ['node=b'],
      fault: 'disk',
      set: [],
      json: false,
      print: true,
    });
    expect(stdout).toMatch(/type: disk.*path: \/srv.*used_percent: 92/s);
  });

  const holding = (text: string) => () => {
    writeFileSync(join(home, 'other.pid'), text);
    return { set: [`pid_file=${join(home, 'other.pid')}`] };
  };

  test.each<[string, object | (() => object)]>([
    ['Did you mean Plain?', { rule: 'plain' }],
    ['can raise 2 alerts', { label: [] }],
    ['They differ in node (a, b)', { label: ['job=nodes'] }],
    ['severity (critical, warning)', { rule: 'Tiered' }],
    ['No label that Smith can foresee', { rule: 'Twin' }],
    ['that value in node (a, b)', { label: ['node=c'] }],
    ['that value in instance.', { label: ['instance=elsewhere'] }],
    ['Did you mean node?', { label: ['nod=b'] }],
    ['has the label node', { rule: 'Any' }],
    ['that value in node (edge)', { rule: 'Copied' }],
    ['by a template', { rule: 'Worked', label: ['host=B'] }],
    ['finds no series', { rule: 'Empty' }],
    ['Weekly is too slow to test: its waits (for ', { rule: 'Weekly' }],
    ['Wide is too slow to test', { rule: 'Wide' }],
    ['also need --key restore', { fault: undefined, set: [], key: ['inject=true'] }],
    ['does not exist', { fault: undefined, set: [], key: ['inject=true', 'restore=./absent.sh'] }],
    ['NAME=VALUE', { label: ['node'] }],
    ['gives node twice', { label: ['node=a', 'node=b'] }],
    ['one of process, haproxy', { fault: 'kill' }],
    ['Did you mean pid_file?', { set: ['pidfile=x'] }],
    ['--set pid_file: This key is missing', { set: [] }],
    ['names no running process', holding('4194303')],
    ['names Smith', holding(`${process.pid}`)],
    ['secrets manager', { set: ['pid_file=/run/vault.pid'] }],
    ['never sets owner_signoff', { key: ['owner_signoff=true'] }],
    ['cannot set inject', { key: ['inject.name=x'] }],
    ['Did you mean blast_radius?', { key: ['blast_radios=low'] }],
    ['--key staging_twin', { key: ['env=prod'] }],
    ['must hold no credentials', { service: 'http://ana:pw@127.0.0.1/' }],
    ['starts with http://', { prometheus: 'URL' }],
    ['try: --fault disk --set path=FOLDER --set used_percent=N', { rule: 'Full', fault: undefined, set: [] }],
    ['also needs --fault. "smith faults"', { fault: undefined, set: [] }],
    ['also needs --service, --owner', { service: undefined, owner: undefined }],
  ])('it refuses with "%s", and changes nothing', async (says, changes) => {
    const root = rootWith();
    const options = { rule: 'Plain', label: ['node=b'], ...(typeof changes === 'function' ? changes() : changes) };
    await expect(enrol(options, root)).rejects.toMatchObject({ exitCode: 2, message: expect.stringContaining(says) });
    expect(existsSync(root.registry)).toBe(false);
  });

  test('it refuses an id that is taken, and one that gives away a secrets manager', async () => {
    const options = { rule: 'Plain', label: ['node=b'] };
    await expect(enrol(options, (await enrol(options)).root)).rejects.toThrow('has a target new-one already');
    await expect(enrol(options, rootWith(), 'vault-b')).rejects.toThrow('secrets manager');
  });
});

test.skipIf(!has(...PROXY_PROGRAMS))(
  'init, enroll, the two opt-in keys and run reach a PASS on the HAProxy lab',
  async () => {
    const lab = await startLab();
    onTestFinished(() => lab.stop());
    const smith = await Installation.create();
    onTestFinished(() => smith.close());

    await smith.cli('init');
    const enrolled = await smith.cli(
      ...['enroll', 'web-b', '--rule', 'BackendDown', '--owner', 'edge', '--service', lab.url(8080)],
      ...['--prometheus', lab.prometheusUrl, '--alertmanager', lab.alertmanagerUrl],
      ...['--fault', 'process', '--set', `pid_file=${lab.root}/lab/web-b.pid`],
    );
    expect(enrolled.stdout, enrolled.stderr).toContain('edge: review it, and set owner_signoff: true');
    expect((await smith.cli('run', 'web-b', '--yes', '--json')).json).toMatchObject({ gate: 'enrolled' });

    const { registry } = smith.root;
    writeFileSync(
      registry,
      readFileSync(registry, 'utf8').replace(/^( +(enabled|owner_signoff)): false/gm, '$1: true'),
    );
    const { json, stderr } = await smith.cli('run', 'web-b', '--yes', '--json');
    expect(json, stderr).toMatchObject({ verdict: 'PASS', restore_confirmed: true });
  },
);
