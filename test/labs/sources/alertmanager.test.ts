import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { openRuns } from '../../../src/journal/store.js';
import { alertObjection } from '../../../src/sources/quiet.js';
import { enrolled, runExperiment } from '../../sources/experiment.js';
import { callJson, readAlerts, sourcesOf, statesOf } from '../../sources/support.js';
import { has } from '../../support/programs.js';
import { startSlack, type LoopbackSlack } from '../../support/slack.js';
import { until } from '../../support/wait.js';
import { startAlertmanager } from '../support/servers.js';

/** Slack messages as people write them, beside Alertmanager's default. */
const TEMPLATES = {
  default: {},
  lines: { text: '{{ range .Alerts }}{{ .Labels.alertname }} on {{ .Labels.server }}\n{{ end }}' },
  joined: { text: '{{ range .Alerts }}{{ .Labels.alertname }} on {{ .Labels.server }}, {{ end }}' },
  details: {
    title: '[{{ .Status | toUpper }}] {{ .CommonLabels.alertname }}',
    text: '{{ range .Alerts }}*Alert:* {{ .Labels.alertname }}\n*Details:*\n{{ range .Labels.SortedPairs }} • *{{ .Name }}:* `{{ .Value }}`\n{{ end }}{{ end }}',
  },
  list: { text: '{{ template "__text_alert_list" .Alerts }}' },
  unmarked: {
    title: 'Heads up',
    fallback: 'Heads up',
    text: '{{ range .Alerts }}{{ .Labels.server }}: {{ .Labels.alertname }}\n{{ end }}',
  },
};

const ROUTES = [
  ...Object.keys(TEMPLATES).map((name) => ({
    match: { template: name },
    receiver: name,
    group_by: ['template', 'batch'],
    group_wait: '1s',
    group_interval: '1s',
  })),
  { match: { team: 'patient' }, receiver: 'patient', group_by: ['alertname'], group_wait: '6s', group_interval: '9s' },
  { match: { team: 'none' }, receiver: 'nobody' },
  { match_re: { team: 'old-.*' }, receiver: 'nobody' },
  { matchers: ['team=~"(?i)odd\\\\.\\"x"', 'tier!=gold'], mute_time_intervals: ['always'] },
  { matchers: ['team="both"'], receiver: 'nobody', continue: true },
  { matchers: ['team="both"'] },
  { matchers: ['team="night"'], mute_time_intervals: ['always'], routes: [{ matchers: ['tier="gold"'] }] },
  { matchers: ['team="off"'], active_time_intervals: ['past'] },
  { matchers: ['team="on"'], active_time_intervals: ['past', 'always'], mute_time_intervals: ['past'] },
];

describe.skipIf(!has('prometheus-alertmanager'))('a real Alertmanager', () => {
  let slack: LoopbackSlack;
  let alertmanager;
  const chats: Record<string, LoopbackSlack> = {};

  const source = (settings = {}) => ({ type: 'alertmanager', url: alertmanager.url, ...settings });
  const fire = (labels: object, rest = {}) =>
    callJson('POST', `${alertmanager.url}/api/v2/alerts`, [{ labels, ...rest }]);

  beforeAll(async () => {
    slack = await startSlack();
    for (const name of Object.keys(TEMPLATES)) chats[name] = await startSlack();
    const toChat = { matchers: ['severity="page"'], receiver: 'chat', group_wait: '0s', group_interval: '1s' };
    alertmanager = await startAlertmanager({
      route: { receiver: 'slow', group_by: ['...'], group_wait: '1m30s', routes: [toChat, ...ROUTES] },
      time_intervals: [
        { name: 'always', time_intervals: [{ weekdays: ['sunday:saturday'], months: ['january:december'] }] },
      ],
      mute_time_intervals: [{ name: 'past', time_intervals: [{ years: ['2001'], location: 'Asia/Tokyo' }] }],
      receivers: [
        { name: 'nobody' },
        ...Object.entries(TEMPLATES).map(([name, template]) => ({
          name,
          slack_configs: [
            { api_url: `${chats[name].webhookUrl}`, channel: '#alerts', send_resolved: true, ...template },
          ],
        })),
        { name: 'slow', webhook_configs: [{ url: `${slack.env.SLACK_API_URL}elsewhere` }] },
        { name: 'patient', webhook_configs: [{ url: `${slack.env.SLACK_API_URL}elsewhere` }] },
        { name: 'chat', slack_configs: [{ api_url: slack.webhookUrl, channel: '#alerts', send_resolved: true }] },
      ],
      inhibit_rules: [
        { source_matchers: ['alertname="SiteDown"'], target_matchers: ['alertname="Minor"'] },
        { source_matchers: ['alertname="RackDown"'], target_matchers: ['team="patient"'], equal: ['rack'] },
      ],
    });
    await alertmanager.ready();
  });
  afterAll(() => Promise.all([alertmanager, slack, ...Object.values(chats)].map((server) => server.stop())));

  test('an alert has its own start, and counts only for its target and receiver', async () => {
    const beganAt = Date.now() - 60_000;
    await fire({ alertname: 'Down', server: 'proxy-10' });
    await fire({ alertname: 'Down', target: 'db', peer: 'proxy-1' });
    await fire({ alertname: 'Down', server: 'proxy-1' }, { startsAt: new Date(beganAt) });
    expect(await readAlerts(source())).toEqual({
      status: 'read',
      attempts: expect.objectContaining({ isClustered: false }),
      alerts: [
        {
          state: 'firing',
          beganAt,
          name: 'Down',
          labelsHash: expect.stringMatching(/^[\da-f]{16}$/),
          grouping: { waitMs: 90_000, intervalMs: 300_000, isOpen: false },
          outlets: { receivers: ['slow'], kinds: ['webhook'], spreadMs: 0 },
        },
      ],
    });
    expect(await statesOf(source({ receiver: 'slow' }))).toEqual(['firing']);
    expect(await statesOf(source({ receiver: 'chat' }))).toEqual([]);
  });

  test.each(['a "b", c=d', 'C:\\new', '{.*}', 'é\nü', 'a b:9100/c@d'])(
    'the value %j is matched as text',
    async (odd) => {
      await fire({ alertname: 'Odd', odd });
      await fire({ alertname: 'Odd', odd: `${odd}0` });
      expect(await statesOf(source({ match: { alertname: 'Odd', odd } }))).toEqual(['firing']);
    },
  );

  test('a silenced or inhibited alert is reported as such', async () => {
    await callJson('POST', `${alertmanager.url}/api/v2/silences`, {
      matchers: [{ name: 'alertname', value: 'Hushed', isRegex: false }],
      startsAt: new Date(),
      endsAt: new Date(Date.now() + 600_000),
      createdBy: 'test',
      comment: 'test',
    });
    for (const alertname of ['SiteDown', 'Hushed', 'Minor']) await fire({ alertname });
    expect(await readAlerts(source({ match: { alertname: 'Hushed' } }))).toMatchObject({
      alerts: [{ state: 'silenced', heldBackBy: [expect.stringMatching(/^the silence [\da-f-]{36} of test$/)] }],
    });
    await expect
      .poll(() => statesOf(source({ match: { alertname: 'Minor' } })), { timeout: 60_000 })
      .toEqual(['inhibited']);
  });

  test.each([
    [{ team: 'none' }, 'unrouted'],
    [{ team: 'old-edge' }, 'unrouted'],
    [{ team: 'very-old-edge' }, 'firing'],
    [{ team: 'ODD."x' }, 'muted'],
    [{ team: 'odd-"x' }, 'firing'],
    [{ team: 'odd."x', tier: 'gold' }, 'firing'],
    [{ team: 'both' }, 'firing'],
    [{ team: 'night' }, 'muted'],
    [{ team: 'night', tier: 'gold' }, 'firing'],
    [{ team: 'off' }, 'muted'],
    [{ team: 'on' }, 'firing'],
  ])('by its route, an alert with %j is %s', async (labels, state) => {
    const match = { alertname: `Routed ${JSON.stringify(labels)}` };
    await fire({ ...match, ...labels });
    expect(await statesOf(source({ match }))).toEqual([state]);
  });

  test('with a receiver named, only the way to that one counts', async () => {
    const match = { alertname: 'Twice', team: 'both' };
    await fire(match);
    expect(await statesOf(source({ match, receiver: 'nobody' }))).toEqual(['unrouted']);
    expect(await statesOf(source({ match, receiver: 'slow' }))).toEqual(['firing']);
  });

  test('doctor warns of an alert SLA below group_wait, and counts a receiver that nobody hears as a problem', async () => {
    const { smith } = await enrolled({
      alert_source: ['slow', 'chat', 'typo', 'nobody'].map((receiver) =>
        source({ receiver, match: { alertname: 'None' } }),
      ),
    });
    const { code, json } = await smith.cli('doctor', '--json');
    const warnings = json.checks
      .filter(({ target, result }) => target && result !== 'ok')
      .map(({ message }) => message);
    expect([code, ...warnings]).toEqual([
      2,
      expect.stringMatching(/90 s \(group_wait\)/),
      expect.stringMatching(/No route.*would FAIL/),
      expect.stringMatching(/no integration.*would FAIL/),
    ]);
  });

  test.each(Object.keys(TEMPLATES))(
    'its Slack messages in the %s template are read alert by alert',
    async (template) => {
      const chat = chats[template]!;
      vi.stubEnv('SLACK_BOT_TOKEN', chat.env.SLACK_BOT_TOKEN);
      const channel = (...match: string[]) => ({
        type: 'slack',
        url: chat.env.SLACK_API_URL,
        channel: chat.channelId,
        match,
        ...(template === 'unmarked' && { firing_when: '^Heads up' }),
      });
      const objection = (alert_source: object) => alertObjection(sourcesOf({ alert_source }).alerts, []);
      async function notify(batch: string, pairs: string[][], rest = {}) {
        const before = chat.messages.length;
        const alerts = pairs.map(([alertname, server]) => ({
          labels: { alertname, server, template, batch },
          ...rest,
        }));
        await callJson('POST', `${alertmanager.url}/api/v2/alerts`, alerts);
        await expect.poll(() => chat.messages.length, { timeout: 60_000 }).toBeGreaterThan(before);
      }

      await notify('mixed', [
        ['HighLatency', 'node-b'],
        ['NodeDown', 'node-a'],
      ]);
      expect(await statesOf(channel('NodeDown', 'node-b'))).toEqual([]);
      // The default message names only the labels that a whole group shares.
      expect(await statesOf(channel('NodeDown', 'node-a'))).toEqual(template === 'default' ? [] : ['firing']);

      const probed = [['ProbeFailed', 'https://edge.example/health']];
      const ours = channel(...probed[0]!);
      await notify('alone', probed);
      expect(await statesOf(ours)).toEqual(['firing']);
      expect(await objection(ours)).toMatchObject({ reason: 'alert_already_firing' });
      await notify('alone', probed, { endsAt: new Date() });
      expect(await statesOf(ours)).toEqual(['resolved', 'firing']);
      expect(await objection(ours)).toBeUndefined();
    },
  );

  describe('holding a notice back, in a whole run', () => {
    /** `later` runs once Smith has seen the alert. */
    function run(rack: string, later?: (labels: object) => Promise<unknown>) {
      const labels = { alertname: `NodeDown${rack}`, team: 'patient', rack };
      const raise = async ({ root }) => {
        await fire(labels);
        await until('the alert to be seen', () => openRuns(root)[0]?.state.evidence?.alerts[0]?.trace.notice);
        await later?.(labels);
      };
      return runExperiment(
        { alert_source: source({ match: labels }), alert_sla_seconds: 5, max_duration_seconds: 60 },
        raise,
      );
    }

    test('the fault is held until group_wait has run out', async () => {
      const { verdict, timeline } = await run('A');
      expect(verdict).toBe('PASS');
      expect(timeline.restore.started_at).toBeGreaterThan(timeline.alerts[0].began_at + 6000);
    });

    test('an alert that joins a group after its first notice is held for group_interval', async () => {
      await fire({ alertname: 'NodeDownB', team: 'patient' }, { startsAt: new Date(Date.now() - 60_000) });
      const { verdict, timeline } = await run('B');
      expect(verdict).toBe('PASS');
      expect(timeline.restore.started_at).toBeGreaterThan(timeline.alerts[0].began_at + 9000);
    });

    test('an alert that is inhibited first is a FAIL that names the other alert', async () => {
      const { verdict, reasons } = await run('C', () => fire({ alertname: 'RackDown', rack: 'C' }));
      expect([verdict, reasons[0]]).toEqual(['FAIL', expect.stringContaining('held back by the alert RackDown')]);
    });

    test('an alert that ends first is a FAIL', async () => {
      const { verdict, reasons } = await run('D', (labels) => fire(labels, { endsAt: new Date() }));
      expect([verdict, reasons[0]]).toEqual(['FAIL', expect.stringContaining('ended before its notice was due')]);
    });
  });

  describe('posting to Slack, in a whole run', () => {
    function run(alertname: string, alert_sla_seconds: number) {
      slack.messages.length = 0;
      const alert_source = [source({ match: { alertname } }), { type: 'slack', channel: slack.channelId }];
      const raise = () => fire({ alertname, server: 'proxy-1', severity: 'page' });
      return runExperiment({ alert_source, alert_sla_seconds }, raise, slack.env);
    }

    test('an alert that is delivered passes', async () => {
      expect(await run('Delivered', 30)).toMatchObject({
        verdict: 'PASS',
        alert: { delivery_checked: true, sources: [{ within_sla: true }, { within_sla: true }] },
      });
    });

    test('a notice that is still open stops the run before its inject', async () => {
      const { world, smith } = await enrolled({ alert_source: { type: 'slack', channel: slack.channelId } }, slack.env);
      slack.messages.length = 0;
      slack.add({ bot_id: 'B0ALERTS', text: '[FIRING:1] NodeDown (proxy-1)' }, Date.now() - 4 * 3_600_000);
      await smith.cli('run', 'proxy-1', '--yes');
      expect(smith.records()).toMatchObject([{ abort_reason: 'alert_already_firing', restore_confirmed: null }]);
      expect(world.isFaulty()).toBe(false);
    });

    test('an alert that is routed to nobody fails', async () => {
      const alert_source = source({ match: { alertname: 'Unheard' } });
      const raise = () => fire({ alertname: 'Unheard', team: 'none' });
      expect(await runExperiment({ alert_source, alert_sla_seconds: 6 }, raise)).toMatchObject({
        verdict: 'FAIL',
        timeline: { alerts: [{ dismissed: ['unrouted'] }] },
      });
    });

    test("an alert whose receiver is broken fails as not delivered, though Smith's announcement names the target", async () => {
      slack.failures.webhook = 500;
      expect(await run('Lost', 4)).toMatchObject({
        verdict: 'FAIL',
        alert: { sources: [{ fired: true }, { fired: false }] },
        reasons: expect.arrayContaining([expect.stringMatching(/fired, but it did not reach/)]),
      });
      expect(slack.messages[0]!.text).toMatch(/^🕴️ Smith.*proxy-1/s);
    });
  });
});
