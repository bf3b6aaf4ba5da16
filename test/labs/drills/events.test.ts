import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import type { Drilling } from '../../../src/drills/drill-kind.js';
import { drillKindOf, drillSchema } from '../../../src/drills/drill-kinds.js';
import { signalGroup, stateOf } from '../../../src/platform/processes.js';
import { Installation } from '../../support/installation.js';
import { serve } from '../../support/loopback.js';
import { reservePort } from '../../support/ports.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { onHost } from '../rules/host.js';
import { type Pipeline, PIPELINE_PROGRAMS, startPipeline } from './pipeline.js';

describe.skipIf(!has(...PIPELINE_PROGRAMS))('events through a real log pipeline', () => {
  let lab: Pipeline;
  let smith: Installation;

  const LINE = { type: 'log', path: onHost('app.log'), line: 'Failed login for canary-{code}', count: 3 };
  const pager = (alertname: string) => ({
    type: 'webhook',
    name: 'pager',
    path: onHost('pages.jsonl'),
    match: { alertname },
  });
  const index = () => ({ type: 'opensearch', name: 'index', url: lab.index, index: 'logs' });
  const listing = (alertname: string) => ({ type: 'alertmanager', url: lab.alertmanager, match: { alertname } });
  const entry = (drill: object, rest = {}) => ({
    id: 'app-logins',
    system: 'shop',
    env: 'prod',
    enabled: true,
    owner: 'security',
    owner_signoff: true,
    hypothesis: 'Failed logins page whoever is on call.',
    blast_radius: 'trivial',
    business_hours_only: false,
    cooldown_seconds: 0,
    drill: { interval_seconds: 0.1, ...drill },
    harmless: true,
    alert_source: [index(), listing('AppFailedLogins'), pager('AppFailedLogins')],
    alert_sla_seconds: 60,
    rule_source: { type: 'prometheus', url: lab.prometheus },
    ...rest,
  });
  async function run(target: { id: string }) {
    smith.enroll(target);
    const { code, stdout, stderr } = await smith.cli('run', target.id, '--yes');
    return { code, screen: stdout + stderr, record: smith.records().at(-1)! };
  }
  const standingOf = async (rule: string) =>
    (await smith.cli('coverage', '--json')).json.rules.find(({ name }) => name === rule);

  beforeAll(async () => {
    lab = await startPipeline();
    smith = await Installation.create();
    smith.write('config.yaml', 'replication: { global_ceiling: 0 }\n');
    await Promise.all([lab.ready(), smith.up({ ui: false })]);
  });
  afterAll(() => Promise.all([smith?.close(), lab?.stop()]));
  beforeEach(() => rmSync(smith.root.killSwitch, { force: true }));

  test('a marked line proves its rule, each stage is timed, and the code is kept nowhere', async () => {
    const { code, screen, record } = await run(entry(LINE));
    expect(code, screen).toBe(0);
    const timed = (source: string) => ({ source, within_sla: true, elapsed_s: expect.any(Number) });
    expect(record).toMatchObject({ drill: 'log', alert: { sources: ['index', 'alertmanager', 'pager'].map(timed) } });
    expect(record.alert_path?.rule).toMatchObject({ name: 'AppFailedLogins', doubt: null });
    expect(await standingOf('AppFailedLogins')).toMatchObject({
      standing: 'proven',
      firing: 'seen',
      delivery: 'received',
    });
    expect(screen).not.toMatch(/\bfault\b/);

    const [first] = lab.lines('app.log');
    expect(lab.lines('app.log')).toEqual(Array(3).fill(expect.stringMatching(/^Failed login for canary-\w{8}$/)));
    const kept = readdirSync(smith.root.dir, { recursive: true, withFileTypes: true })
      .filter((file) => file.isFile())
      .map((file) => readFileSync(join(file.parentPath, file.name), 'latin1'));
    expect([screen, ...kept].filter((text) => text.includes(first!.slice(-8)))).toEqual([]);
  });

  test('failed logins on nginx prove their rule with no script and no code, and not while it still fires', async () => {
    const target = entry(
      { type: 'request', url: `${lab.site}/login`, method: 'POST', count: 5 },
      {
        id: 'nginx-logins',
        service_probe: { type: 'http', url: lab.site },
        baseline_samples: 1,
        alert_source: [listing('NginxFailedLogins'), pager('NginxFailedLogins')],
      },
    );
    const { code, screen } = await run(target);
    expect(code, screen).toBe(0);
    expect((await run(target)).record).toMatchObject({ verdict: 'ABORTED', abort_reason: 'alert_already_firing' });
    expect(lab.lines('access.log')).toEqual(Array(5).fill(expect.stringContaining(' 401 ')));
    expect(await standingOf('NginxFailedLogins')).toMatchObject({ standing: 'proven', firing: 'seen' });
  });

  test.each(['socket', 'udp', 'tcp'])('syslog takes a long line whole, by %s', async (way) => {
    const syslog = way === 'socket' ? onHost('log.sock') : `${way}://127.0.0.1:${lab.syslogPort}`;
    const line = `<0>$(id) ${way} ${'x'.repeat(1500)}`;
    const spec = drillSchema.parse({ type: 'log', syslog, line, tag: 'sshd', priority: 'auth.warning' });
    const drilling = { home: '/', code: 'CODE' } as Drilling;
    await drillKindOf(spec).send(spec, drilling, await drillKindOf(spec).plan(spec, drilling), 60);
    const found = () => lab.shipped().filter(({ message }) => message.includes(` ${way} `));
    await until('the line', () => found()[0]);
    expect(found().map((each) => [each.program, each.priority, each.message.trim()])).toEqual([
      ['sshd', 'auth.warning', line],
    ]);
  });

  test('a request that cannot be sent is no finding', async () => {
    const { record } = await run(entry({ type: 'request', url: `http://127.0.0.1:${await reservePort()}/{code}` }));
    expect(record).toMatchObject({ verdict: 'ABORTED', abort_reason: 'inject_failed', finding_id: null });
    expect(record.reasons[0]).toContain('could not be reached');
  });

  test('nor is a miss while events were still to be sent', async () => {
    const slow = { ...LINE, line: 'Hello {code}', count: 2, interval_seconds: 3 };
    const { record } = await run(entry(slow, { alert_sla_seconds: 2, late_grace_seconds: 0 }));
    expect(record).toMatchObject({ verdict: 'ABORTED', abort_reason: 'timeout', finding_id: null });
  });

  test.each<[string, (runId: string, stopService: () => unknown) => unknown]>([
    ['kill_switch', () => smith.cli('abort')],
    ['blast_radius_exceeded', (_, stopService) => stopService()],
    [
      'interrupted',
      (runId) => {
        signalGroup(smith.journal(runId).failsafe.process, 'SIGKILL');
        smith.worker.child.kill('SIGKILL');
      },
    ],
  ])('the sending ends with %s, and is not taken up again', async (abort_reason, stop) => {
    const site = await serve();
    onTestFinished(() => site.stop());
    const events = () => site.requests.filter(({ url }) => url.pathname !== '/').length;
    const service_probe = { type: 'http', url: site.url };
    smith.enroll(
      entry({ type: 'request', url: `${site.url}/{code}`, count: 1000 }, { service_probe, baseline_samples: 1 }),
    );
    const runId = await smith.start('app-logins');
    await until('the first events', () => events() > 1);
    await stop(runId, () => (site.handler = (_, response) => void response.writeHead(500).end()));
    await until('the sender to end', () => stateOf(smith.journal(runId).inject.action.process) === 'ended');
    const sent = events();
    site.handler = () => ({});
    if (abort_reason === 'interrupted') await smith.restartWorker();
    expect((await smith.outcome(runId)).record).toMatchObject({ verdict: 'ABORTED', abort_reason });
    // One may have been on its way.
    expect(events()).toBeLessThanOrEqual(Math.min(sent + 1, 999));
  });

  test('a line that no rule fits is lost after the index', async () => {
    const drill = { ...LINE, line: 'Login failed for canary-{code}', count: 1 };
    const { code, screen } = await run(entry(drill, { alert_sla_seconds: 8, late_grace_seconds: 0 }));
    expect(code, screen).toBe(3);
    expect(smith.findings().join()).toContain('The event reached index, and was lost before alertmanager.');
    // The alert of the first run still fires, with that run's code.
    expect(screen).toContain('never matched under the drill');
  });

  test('with the shipper stopped, it is lost before the index, and no rule is blamed', async () => {
    await lab.stopShipper();
    const earlier = smith.findings();
    const { code, screen } = await run(entry(LINE, { alert_sla_seconds: 8, late_grace_seconds: 0 }));
    expect(code, screen).toBe(3);
    const [finding] = smith.findings().filter((each) => !earlier.includes(each));
    expect(finding).toMatch(/was lost before the first stage, index[^]*that the log shipper runs/);
    expect(finding + screen).not.toMatch(/expression/);
    expect(await standingOf('AppFailedLogins')).toMatchObject({ standing: 'failed' });
  });
});
