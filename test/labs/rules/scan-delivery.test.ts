import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { senderOf } from '../../../src/rules/delivery/relabel.js';
import { openEngine } from '../../../src/rules/engines/engine-kinds.js';
import type { ScannedRule } from '../../../src/rules/scan/result.js';
import { callJson, home } from '../../sources/support.js';
import { Installation } from '../../support/installation.js';
import { serve } from '../../support/loopback.js';
import { reservePort } from '../../support/ports.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { type AlertingLab, ruleFor, startAlerting } from './alerting.js';

const rule = (alert: string, labels: object, node = 'a') => ruleFor(alert, node, { labels });
const firing = (alert: string, labels: object) => ({ alert, expr: 'max(healthy{node="c"}) == 0', labels });
const RELABELLED = { x: 'Ab-cd', y: '7', tmp_z: 'z', gone: '1', severity: 'none' };

const RULES = [
  rule('Sound', { team: 'edge', severity: 'warning' }),
  rule('Dropped', { team: 'edge', stage: 'trial' }),
  rule('Misspelt', { team: 'secuirty', severity: 'critical' }),
  rule('Renamed', { team: 'border' }),
  rule('ByCluster', { tier: 'one' }),
  rule('Silenced', { team: 'edge' }, 'b'),
  rule('Inhibited', { team: 'edge', zone: 'z1' }),
  rule('OtherZone', { team: 'edge', zone: 'z2' }),
  rule('Muted', { team: 'night' }),
  rule('Refused', { team: 'chat' }),
  rule('BadTemplate', { team: 'genie' }),
  rule('Overtaken', { team: 'edge', severity: 'page' }),
  rule('Chatter', { severity: 'info' }),
  { alert: 'AnyNode', expr: 'healthy == 0', labels: { team: 'edge' } },
  { alert: 'Maintenance', expr: 'vector(1)', labels: { zone: 'z1', severity: 'none' } },
  firing('Pings', { team: 'chat' }),
  firing('Pokes', { team: 'genie' }),
  firing('Relabelled', RELABELLED),
];

const RELABELLING = [
  { action: 'drop', source_labels: ['stage', 'cluster'], regex: 'trial;east' },
  { source_labels: ['team'], regex: 'border', target_label: 'team', replacement: 'edge' },
  {
    source_labels: ['x', 'y'],
    separator: '',
    regex: '(?P<first>..)-(.*)',
    target_label: 'joined',
    replacement: '${first}_$2$2x$$',
  },
  { source_labels: ['x'], target_label: 'copied' },
  { source_labels: ['absent'], regex: '', target_label: 'gone', replacement: '' },
  { action: 'lowercase', source_labels: ['x'], target_label: 'lower' },
  { action: 'uppercase', source_labels: ['x'], target_label: 'upper' },
  { action: 'hashmod', source_labels: ['x'], modulus: 1000, target_label: 'shard' },
  { action: 'labelmap', regex: 'tmp_(.*)' },
  { action: 'labeldrop', regex: 'tmp_.*' },
  { action: 'labelkeep', regex: '.{2,}|z' },
  { action: 'dropequal', source_labels: ['alertname'], target_label: 'cluster' },
  { action: 'keep', source_labels: ['alertname'], regex: '.+' },
];

describe.skipIf(!has('prometheus', 'prometheus-alertmanager'))(
  'smith scan, on a real Prometheus and Alertmanager',
  () => {
    let lab: AlertingLab;
    let smith: Installation;
    let receiver: Awaited<ReturnType<typeof serve>>;
    const file = (name: string) => join(home, name);
    const rootless = (args: string[], env = {}) =>
      smith.spawnWith({ SMITH_ROOT: undefined, ...env }, ['scan', ...args]).done;
    const scan = (...args: string[]) => rootless(['--prometheus', lab.prometheus, ...args]);
    const write = (name: string, value: object) => (writeFileSync(file(name), stringify(value)), file(name));
    const rulesFile = (...rules: object[]) => write('proposed.yml', { groups: [{ name: 'proposed', rules }] });
    const fates = (rules: ScannedRule[]) =>
      Object.fromEntries(
        rules.map(({ name, delivery, receivers, problems }) => [
          name,
          [
            delivery,
            ...receivers,
            ...problems.filter(({ stage }) => stage === 'delivery').map(({ code }) => code),
          ].join(' '),
        ]),
      );

    beforeAll(async () => {
      receiver = await serve(
        ({ url }, response) => void response.writeHead(url.pathname === '/gone' ? 404 : 200).end(),
      );
      const to = (receiver: string, ...matchers: string[]) => ({ matchers, receiver });
      const hook = (name: string) => ({ name, webhook_configs: [{ url: receiver.url }] });
      lab = await startAlerting({
        nodes: ['a', 'b', 'c'],
        groups: [{ name: 'edge', rules: RULES }],
        global: { external_labels: { cluster: 'east', severity: 'unset' } },
        alerting: { alert_relabel_configs: RELABELLING },
        route: {
          receiver: 'blackhole',
          routes: [
            to('operations', 'severity="page"'),
            to('edge', 'team="edge"'),
            to('security', 'team="security"'),
            to('operations', 'tier="one"', 'cluster="east"'),
            { ...to('edge', 'team="night"'), mute_time_intervals: ['weekends', 'weekdays'] },
            to('chat', 'team="chat"'),
            to('genie', 'team="genie"'),
          ],
        },
        alertmanager: {
          receivers: [
            { name: 'blackhole' },
            ...['operations', 'edge', 'security'].map(hook),
            { name: 'chat', slack_configs: [{ api_url: `${receiver.url}/gone` }] },
            {
              name: 'genie',
              opsgenie_configs: [
                { api_url: receiver.url, api_key: 'hunter2', message: '{{ template "undefined" . }}' },
              ],
            },
          ],
          inhibit_rules: [
            { source_matchers: ['alertname="Maintenance"'], target_matchers: ['team="edge"'], equal: ['zone'] },
          ],
          time_intervals: [
            { name: 'weekends', time_intervals: [{ weekdays: ['saturday', 'sunday'] }] },
            { name: 'weekdays', time_intervals: [{ weekdays: ['monday:friday'] }] },
          ],
        },
      });
      smith = await Installation.create();
      await lab.ready();
      // An alert that fires before Prometheus knows Alertmanager is sent again only after a minute.
      lab.broken.add('c');
      const matchers = [
        { name: 'job', value: '.+', isRegex: true },
        { name: 'node', value: 'b', isRegex: false },
      ];
      const times = { startsAt: new Date().toISOString(), endsAt: '2999-01-01T00:00:00Z' };
      await callJson('POST', `${lab.alertmanager}/api/v2/silences`, {
        matchers,
        ...times,
        createdBy: 'x',
        comment: 'x',
      });
      await until('both receivers to fail', async () => {
        const metrics = await (await fetch(`${lab.alertmanager}/metrics`)).text();
        return metrics.match(/requests_failed_total\{integration="(slack|opsgenie)"\} [1-9]/g)?.length === 2;
      });
    });
    afterAll(() => Promise.all([lab?.stop(), smith?.close(), receiver?.stop()]));

    test('follows each rule to its receivers, with no root and no --alertmanager', async () => {
      const { code, json } = await scan('--json');
      expect(fates(json.rules)).toEqual({
        Sound: 'routed edge',
        Dropped: 'blocked dropped_by_relabel',
        Misspelt: 'blocked blackhole routed_to_nobody',
        Renamed: 'routed edge',
        ByCluster: 'routed operations',
        Silenced: 'blocked edge silenced',
        Inhibited: 'blocked edge inhibited',
        OtherZone: 'routed edge',
        Muted: 'blocked edge muted',
        Refused: 'blocked chat receiver_failing',
        BadTemplate: 'blocked genie receiver_failing',
        Overtaken: 'routed operations',
        Chatter: 'routed blackhole',
        AnyNode: 'doubtful edge silenced',
        Maintenance: 'routed blackhole',
        Pings: 'blocked chat receiver_failing',
        Pokes: 'blocked genie receiver_failing',
        Relabelled: 'routed blackhole',
      });
      expect(code).toBe(3);
    });

    test('relabels an alert as Prometheus does', async () => {
      const arrived = await until(
        'the alert',
        async () => (await (await fetch(`${lab.alertmanager}/api/v2/alerts?filter=alertname=Relabelled`)).json())[0],
      );
      const { externalLabels, relabelling } = await openEngine(
        { type: 'prometheus', url: lab.prometheus },
        home,
      ).sending();
      const { set } = senderOf(
        externalLabels!,
        relabelling!,
      )({ labels: { ...RELABELLED, alertname: 'Relabelled' }, unknown: [], isOpen: false });
      expect(Object.fromEntries(Object.entries(set.labels).filter(([, value]) => value))).toEqual(arrived.labels);
      expect(arrived.labels).toMatchObject({ joined: 'Ab_cd7$', z: 'z' });
    });

    test('leads with a sentence, and keeps addresses off the screen, the page and JUnit', async () => {
      const [page, junit] = await Promise.all([
        scan('--out', file('scan.html')),
        scan('--out', file('scan.xml'), '--json'),
      ]);
      expect(page.stdout).toMatch(/9 of 18 alerting rules cannot fire or would reach nobody.*\n\nBroken: 9 rules\n/);
      expect(page.stdout).toMatch(/Misspelt \(critical, edge\) reaches nobody\n.*Did you mean team: security\?/);
      expect(page.stdout).toMatch(/WHO IS TOLD.*\nedge +4 +webhook\noperations +2 +webhook\nnobody, on purpose +3\n/);
      const [html, xml] = ['scan.html', 'scan.xml'].map((name) => readFileSync(file(name), 'utf8'));
      expect(html).toContain('<h1>9 of 18 alerting rules');
      expect(xml).toContain('<testsuites name="smith" tests="18" failures="9" errors="0">');
      for (const text of [page.stdout, page.stderr, junit.stdout, html, xml])
        expect(text).not.toMatch(/127\.0\.0\.1|10\.9\.8\.7|hunter2/);
    });

    test('in a pull request, files stand in for the rules and routes', async () => {
      const rules = rulesFile(rule('Misspelt', { team: 'secuirty' }), {
        alert: 'AnyNode',
        expr: 'healthy == 0',
        labels: { team: 'edge' },
      });
      const routesTo = (receiver: string) =>
        write('proposed-routes.yml', {
          route: { receiver },
          receivers: [{ name: 'nobody' }, { name: 'all', webhook_configs: [{}] }],
        });
      const broken = await scan('--rules', rules, '--routes', routesTo('nobody'));
      expect(broken).toMatchObject({
        code: 3,
        stdout: expect.stringContaining('proposed-routes.yml:1: No route takes its alert'),
      });
      const mended = ['--rules', rules, '--routes', routesTo('all')];
      const [lenient, strict] = await Promise.all([scan(...mended, '--json'), scan(...mended, '--strict')]);
      expect(fates(lenient.json.rules)).toEqual({ Misspelt: 'routed all', AnyNode: 'doubtful all silenced' });
      expect([lenient.code, strict.code]).toEqual([0, 3]);
    });

    test("in a root, it scans the registry's servers, and coverage.ignore applies", async () => {
      const action = (name: string) => ({ name, run: ['true'] });
      const { alert_source, ...sources } = lab.sourcesFor('a', { alertname: 'Sound' });
      const about = {
        id: 'node-a',
        system: 'proxy',
        env: 'staging',
        enabled: false,
        owner: 'edge',
        owner_signoff: false,
        hypothesis: 'It is told.',
      };
      smith.enroll({
        ...about,
        blast_radius: 'trivial',
        inject: action('break'),
        restore: action('mend'),
        ...sources,
        alert_source,
        detect_sla_seconds: 30,
        alert_sla_seconds: 30,
        max_duration_seconds: 60,
        expects_failover: false,
      });
      const ignore = [
        { rule: 'Dropped', reason: 'A trial.' },
        { rule: 'Muted', code: 'muted', reason: 'On hold.' },
      ];
      smith.write('config.yaml', stringify({ coverage: { ignore } }));
      const found = fates((await smith.cli('scan', '--json')).json.rules);
      expect(found).toMatchObject({ Sound: 'routed edge', Muted: 'routed edge', Silenced: 'blocked edge silenced' });
      expect(found).not.toHaveProperty('Dropped');
    });

    test('sends each token to its own server alone', async () => {
      const proxyOf = (url: string) =>
        serve(async (asked, response) => {
          const { method, body, headers } = asked;
          const posted = method === 'POST' && { method, body, headers: { 'content-type': headers['content-type']! } };
          const reply = await fetch(url + asked.url.pathname + asked.url.search, posted || {});
          response.writeHead(reply.status).end(await reply.text());
        });
      const [rules, alerts] = await Promise.all([proxyOf(lab.prometheus), proxyOf(lab.alertmanager)]);
      const flags = ['--token-env', 'ONE', '--header-env', 'X-Scope-OrgID=TENANT', '--alertmanager-token-env', 'TWO'];
      const { code } = await rootless(['--prometheus', rules.url, '--alertmanager', alerts.url, ...flags], {
        ONE: '1',
        TWO: '2',
        TENANT: 't',
      });
      await Promise.all([rules.stop(), alerts.stop()]);
      const sent = [rules, alerts].map(({ requests }) => [
        ...new Set(requests.map(({ headers }) => [headers.authorization, headers['x-scope-orgid']].join())),
      ]);
      expect([code, sent]).toEqual([3, [['Bearer 1,t'], ['Bearer 2,']]]);
    });

    test.skipIf(!has('openssl'))(
      'takes a CA and a client certificate, and names the flag that is missing',
      async () => {
        const [cert, key] = [file('tls.crt'), file('tls.key')];
        const subject = ['-subj', '/CN=lab', '-addext', 'subjectAltName=IP:127.0.0.1'];
        execFileSync(
          'openssl',
          ['req', '-x509', '-newkey', 'ed25519', '-nodes', ...subject, '-keyout', key, '-out', cert],
          { stdio: 'ignore' },
        );
        const pem = { cert: readFileSync(cert), key: readFileSync(key), ca: readFileSync(cert) };
        const front = createServer({ ...pem, requestCert: true }, (asked, response) => {
          get(lab.prometheus + asked.url!, (reply) => reply.pipe(response.writeHead(reply.statusCode!)));
        });
        const port = await reservePort();
        front.listen(port, '127.0.0.1');
        const named = ['--prometheus', `https://127.0.0.1:${port}`];
        const [bare, whole] = await Promise.all([
          rootless(named),
          rootless([...named, '--ca-file', cert, '--cert-file', cert, '--key-file', key, '--json']),
        ]).finally(() => front.close());
        expect(bare).toMatchObject({ code: 1, stdout: expect.stringContaining('--ca-file') });
        expect(fates(whole.json.rules).Sound).toBe('routed edge');
      },
    );

    test('exits 1 if a server cannot be read, and calls nothing routed', async () => {
      const closed = `http://127.0.0.1:${await reservePort()}`;
      const [noRules, noRoutes] = await Promise.all([
        rootless(['--prometheus', closed]),
        scan('--alertmanager', closed, '--json'),
      ]);
      expect(noRules).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/No rule could be read\.\n.*could not be reached/),
      });
      expect(noRoutes.code).toBe(1);
      expect(fates(noRoutes.json.rules).Sound).toBe('unknown routes_unknown');
    });

    test('with no Alertmanager, every rule is blocked, and the screen says so once', async () => {
      const config = JSON.parse(readFileSync(file('prometheus.yml'), 'utf8'));
      writeFileSync(file('prometheus.yml'), JSON.stringify({ ...config, alerting: {} }));
      await callJson('POST', `${lab.prometheus}/-/reload`);
      const { code, stdout } = await scan();
      expect(code).toBe(3);
      expect(stdout).toContain('18 of 18 alerting rules');
      expect(stdout.match(/no_alertmanager/g)).toHaveLength(1);
    });
  },
);
