import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { signalGroup } from '../../../src/platform/processes.js';
import { startPager } from '../../../examples/lab/pager.js';
import { callJson, home } from '../../sources/support.js';
import { Installation } from '../../support/installation.js';
import { serve } from '../../support/loopback.js';
import { reservePort } from '../../support/ports.js';
import { has } from '../../support/programs.js';
import { saveEvidence, saveHistory } from '../../support/releases.js';
import { until } from '../../support/wait.js';
import { hasMail, startMail } from '../support/mail.js';
import { startAlertmanager } from '../support/servers.js';

describe.skipIf(!has('prometheus-alertmanager') || !hasMail())('a drill on a real Alertmanager', () => {
  let smith, alertmanager, pager, locked, config, mail, hook;

  const notices = (status: string) =>
    pager.requests.flatMap(({ body }) => JSON.parse(body).alerts).filter((alert) => alert.status === status);
  const paged = async () => (await until('a page', () => notices('firing')[0])).labels.smith_drill as string;
  const listed = async () => (await fetch(`${alertmanager.url}/api/v2/alerts`)).json();
  const drill = (labels: object, rest = {}) => ({
    id: 'edge-pager',
    system: 'paging',
    env: 'prod',
    enabled: true,
    owner: 'edge',
    owner_signoff: true,
    hypothesis: 'A page reaches whoever is on call.',
    blast_radius: 'trivial',
    business_hours_only: false,
    drill: { type: 'alert', url: alertmanager.url, labels },
    alert_source: { type: 'person' },
    alert_sla_seconds: 90,
    ...rest,
  });
  async function reload(changed: object) {
    writeFileSync(join(home, 'prometheus-alertmanager.yml'), JSON.stringify(changed));
    await callJson('POST', `${alertmanager.url}/-/reload`);
  }
  async function out() {
    const runId = await smith.start('edge-pager');
    await smith.phase(runId, 'observing');
    return { runId, code: await paged() };
  }

  beforeAll(async () => {
    pager = await serve();
    locked = await serve((_, response) => void response.writeHead(401).end());
    mail = await startMail();
    const hookPort = await reservePort();
    hook = await startPager(hookPort, join(home, 'pages.jsonl'));
    config = {
      // With this interval, a drill that joined the group of the one before would never be noticed.
      route: {
        receiver: 'nobody',
        group_by: ['alertname'],
        group_wait: '0s',
        group_interval: '1h',
        routes: [
          { matchers: ['team="edge"'], receiver: 'pager' },
          ...['hook', 'mail', 'bounced'].map((team) => ({ match: { team }, receiver: team })),
          { matchers: ['team="data"'], receiver: 'locked' },
          { matchers: ['team="shared"'], receiver: 'pager', group_by: ['team'] },
          { matchers: ['team="night"'], receiver: 'pager', mute_time_intervals: ['always'] },
        ],
      },
      time_intervals: [{ name: 'always', time_intervals: [{ weekdays: ['sunday:saturday'] }] }],
      inhibit_rules: [
        { source_matchers: ['severity="critical"'], target_matchers: ['severity="warning"'], equal: ['node'] },
        { source_matchers: ['alertname="SiteDown"'], target_matchers: ['site="north"'] },
      ],
      receivers: [
        { name: 'nobody' },
        { name: 'hook', webhook_configs: [{ url: `http://127.0.0.1:${hookPort}` }] },
        { name: 'mail', email_configs: [mail.emailConfig] },
        { name: 'bounced', email_configs: [{ ...mail.emailConfig, auth_password: 'wrong' }] },
        { name: 'pager', webhook_configs: [{ url: pager.url }] },
        { name: 'locked', webhook_configs: [{ url: locked.url }] },
      ],
    };
    alertmanager = await startAlertmanager(config);
    smith = await Installation.create({ env: mail.env });
    smith.write('config.yaml', 'replication: { global_ceiling: 0 }\n');
    await Promise.all([alertmanager.ready(), mail.ready(), smith.up({ ui: false })]);
  });
  afterAll(() =>
    Promise.all([smith.close(), alertmanager.stop(), pager.stop(), locked.stop(), mail.stop(), hook.stop()]),
  );
  beforeEach(() => {
    pager.requests.length = 0;
    rmSync(smith.root.killSwitch, { force: true });
    smith.enroll(drill({ team: 'edge', severity: 'critical' }));
  });

  test('passes through a person, and everything calls it a drill', async () => {
    const junit = join(home, 'junit.xml');
    const running = smith.spawn('run', 'edge-pager', '--yes', '--junit', junit);
    const code = await paged();
    expect(notices('firing')[0].annotations.description).toContain(`smith ack ${code}`);
    expect(await smith.cli('ack', 'BBBBBBBB')).toMatchObject({
      code: 5,
      stderr: expect.stringContaining('not the code'),
    });
    expect((await smith.cli('ack', code.slice(0, 4).toLowerCase(), code.slice(4), '--by', 'on-call')).code).toBe(0);
    const { code: exit, stdout } = await running.done;
    expect(exit, running.output()).toBe(0);
    expect(stdout).toContain('Drill Complete');
    expect(await listed()).toEqual([]);
    expect(smith.records().at(-1)).toMatchObject({
      drill: 'alert',
      verdict: 'PASS',
      restore_confirmed: true,
      baseline: [],
      detection: { fired: false },
      failover: { claimed: false, held: null },
      alert: { fired: true, delivery_checked: true },
      timeline: {
        alerts: [{ acknowledged: { by: 'on-call' } }],
        drill: { route: { ways: [{ receiver: 'pager', integrations: ['webhook'] }] } },
      },
    });
    expect(readFileSync(junit, 'utf8').match(/(?<=<testcase .* name=")\w+/g)).toEqual(['alert', 'restore']);
    expect((await smith.cli('ack', code)).stderr).toContain('No drill is waiting');

    const screens = [['status'], ['list'], ['dry-run', 'edge-pager'], ['report', '--format', 'md']];
    for (const shown of [await running.done, ...(await Promise.all(screens.map((args) => smith.cli(...args))))]) {
      expect(shown.stdout, shown.stderr).toMatch(/drill/i);
      expect(shown.stdout + shown.stderr).not.toMatch(/\bfault\b|Detection SLA|Failover/);
    }
    expect((await smith.cli('verify', '--json')).json.damage).toEqual([]);
    expect((await smith.cli('doctor')).code).toBe(0);
    await saveHistory(smith.client, smith.records().at(-1).run_id, 'experiment-drill');
    saveEvidence(smith.root, 'root-with-drill');
  });

  test('passes through a webhook and through email, in one game day with one approval', async () => {
    smith.enroll(
      drill(
        { team: 'hook' },
        { id: 'by-hook', blast_radius: 'low', alert_source: { type: 'webhook', path: join(home, 'pages.jsonl') } },
      ),
      drill({ team: 'mail' }, { id: 'by-mail', poll_interval_seconds: 1, alert_source: mail.source }),
    );
    const day = smith.spawn('run', 'by-hook', 'by-mail', '--yes', '--json');
    await until('the approval', async () => day.child.exitCode !== null || (await smith.cli('approve')).code === 0);
    expect((await day.done).code, day.output()).toBe(0);
    expect(smith.records().filter(({ game_day }) => game_day)).toMatchObject([
      { verdict: 'PASS' },
      { verdict: 'PASS' },
    ]);
  });

  test("fails with the cause when the SMTP password is wrong, whatever other drills' mail is in the box", async () => {
    smith.enroll(
      drill({ team: 'bounced' }, { alert_source: mail.source, alert_sla_seconds: 6, late_grace_seconds: 0 }),
    );
    const { record } = await smith.outcome(await smith.start('edge-pager'));
    expect(record.verdict, record.reasons.join()).toBe('FAIL');
    expect(record.reasons[0]).toMatch(/email notices failed while the drill was out.*SMTP password/);
  });

  test('takes a code from somebody who has only a clone of the root', async () => {
    const { runId, code } = await out();
    const clone = await Installation.create({ env: { TEMPORAL_ADDRESS: smith.address } });
    expect(await clone.cli('ack', code).finally(() => clone.close())).toMatchObject({ code: 0 });
    expect((await smith.outcome(runId)).record.verdict).toBe('PASS');
  });

  test('ten in a row are each noticed, whichever way the signal is typed', { timeout: 300_000 }, async () => {
    const codes = new Set();
    for (let n = 0; n < 10; n++) {
      pager.requests.length = 0;
      const { runId, code } = await out();
      codes.add(code);
      await smith.client.workflow
        .getHandle(runId)
        .signal('acknowledge', n % 2 ? ` ${code.toLowerCase()}` : { code, by: 'ui' });
      expect((await smith.client.workflow.getHandle(runId).result()).record).toMatchObject({
        verdict: 'PASS',
        timeline: { alerts: [{ acknowledged: { by: n % 2 ? 'unnamed' : 'ui' } }] },
      });
    }
    expect(codes.size).toBe(10);
  });

  test('guessing ends the run, and the right code then counts for nothing', async () => {
    const { runId, code } = await out();
    const handle = smith.client.workflow.getHandle(runId);
    await handle.signal('acknowledge', { answer: 42 });
    expect((await smith.status(runId)).ignored.why).toContain('The payload must be');
    for (let n = 0; n < 10; n++) await handle.signal('acknowledge', `WRONG${n}`);
    await until('ten wrong codes', () => smith.journal(runId).wrongCodes === 10);
    expect((await smith.cli('ack', code)).code).toBe(5);
    expect((await handle.result()).record).toMatchObject({ verdict: 'ABORTED', restore_confirmed: true });
  });

  test('fails with the cause when the receiver answers 401, though Alertmanager lists it', async () => {
    const alert_source = [{ type: 'alertmanager', url: alertmanager.url }, { type: 'person' }];
    smith.enroll(drill({ team: 'data' }, { alert_source, alert_sla_seconds: 6, late_grace_seconds: 0 }));
    const { code, json } = await smith.cli('run', 'edge-pager', '--yes', '--json');
    expect(code, json.reasons.join()).toBe(3);
    expect(json.alert.sources[0].fired).toBe(true);
    expect(json.reasons.join()).toContain("Alertmanager's webhook notices failed while the drill was out: 1 of 1.");
    expect(smith.findings().join()).toMatch(/sent the alert drill[^]*credentials and the address/);
  });

  test('is refused, with the cause and the fix, before anything is sent', async () => {
    const matchers = [{ name: 'rack', value: 'r1', isRegex: false }];
    const endsAt = new Date(Date.now() + 600_000);
    await callJson('POST', `${alertmanager.url}/api/v2/silences`, {
      matchers,
      startsAt: new Date(),
      endsAt,
      createdBy: 'ops',
      comment: 'work',
    });
    await callJson('POST', `${alertmanager.url}/api/v2/alerts`, [{ labels: { alertname: 'SiteDown' } }]);
    const cases: [object, RegExp][] = [
      [drill({ team: 'egde' }), /route to nobody, which tells nobody/],
      [drill({ team: 'shared' }), /Add smith_drill to that route's group_by/],
      [
        drill({ team: 'edge', severity: 'critical', node: 'a', alertname: 'NodeDown' }),
        /inhibit rule 1.*source_matchers/,
      ],
      [drill({ team: 'edge', rack: 'r1' }), /The silence .* covers the drill/],
      [drill({ team: 'edge', site: 'north' }), /SiteDown inhibits the drill/],
      [drill({ team: 'night' }), /time interval mutes/],
      [drill({}, { drill: { type: 'alert', url: locked.url, labels: {} } }), /answered HTTP 401/],
      [drill({ team: 'edge' }, { alert_source: { type: 'pagerduty', url: locked.url } }), /The alert source pagerduty/],
    ];
    for (const [entry, reason] of cases) {
      smith.enroll(entry);
      expect(await (await smith.submit('edge-pager')).result()).toMatchObject({
        outcome: 'refused',
        reason: expect.stringMatching(reason),
      });
    }
    expect((await listed()).map(({ labels }) => labels.alertname)).toEqual(['SiteDown']);
    await callJson('POST', `${alertmanager.url}/api/v2/alerts`, [
      { labels: { alertname: 'SiteDown' }, endsAt: new Date() },
    ]);
  });

  test('ends at once when a new inhibit rule makes it unsafe', async () => {
    const { runId } = await out();
    await reload({
      ...config,
      inhibit_rules: [{ source_matchers: ['team="edge"'], target_matchers: ['team="data"'] }],
    });
    const { record } = await smith.outcome(runId).finally(() => reload(config));
    expect(record).toMatchObject({ verdict: 'ABORTED', restore_confirmed: true });
    expect(record.reasons[0]).toContain('changed under the drill');
    expect(await listed()).toEqual([]);
  });

  test('runs on a schedule', async () => {
    smith.enroll(drill({ team: 'edge' }, { env: 'staging', schedule: { cron: '*/3 * * * * *' } }));
    expect((await smith.cli('schedule', 'sync', '--json')).json.problems).toEqual([]);
    const code = await paged();
    // No second run starts while this one waits for its answer.
    expect((await smith.cli('schedule', 'pause')).code).toBe(0);
    expect((await smith.cli('ack', code)).code).toBe(0);
    const record = await until('its record', () => smith.records().find((it) => it.requested_by === 'schedule'));
    expect((await smith.outcome(record.run_id)).record).toMatchObject({ drill: 'alert', verdict: 'PASS' });
    expect(await listed()).toEqual([]);
  });

  test('is ended by the kill switch', async () => {
    const { runId } = await out();
    await smith.cli('abort');
    expect((await smith.outcome(runId)).record).toMatchObject({ abort_reason: 'kill_switch', restore_confirmed: true });
    expect(await listed()).toEqual([]);
  });

  test('ends by itself with all of Smith dead, and is not sent again', { timeout: 180_000 }, async () => {
    smith.enroll(drill({ team: 'edge' }, { alert_sla_seconds: 9, max_duration_seconds: 10 }));
    const { runId } = await out();
    smith.worker.child.kill('SIGKILL');
    signalGroup(smith.journal(runId).failsafe.process, 'SIGKILL');
    await until('its endsAt', async () => (await listed()).length === 0, 90_000);
    expect(smith.journal(runId).restores).toEqual([]);
    await smith.restartWorker();
    expect((await smith.outcome(runId)).record).toMatchObject({ verdict: 'ABORTED', restore_confirmed: true });
    expect(notices('firing')).toHaveLength(1);
    await until('the run to close', () => !existsSync(smith.root.inflight));
  });
});
