import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { has } from '../support/programs.js';
import { startSlack, type LoopbackSlack } from '../support/slack.js';
import { enrolled, runExperiment } from '../sources/experiment.js';
import { startAlertmanager } from './servers.js';
import { callJson, readAlerts, statesOf } from '../sources/support.js';

const ROUTES = [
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

  const source = (settings = {}) => ({ type: 'alertmanager', url: alertmanager.url, ...settings });
  const fire = (labels: object, rest = {}) =>
    callJson('POST', `${alertmanager.url}/api/v2/alerts`, [{ labels, ...rest }]);

  beforeAll(async () => {
    slack = await startSlack();
    const toChat = { matchers: ['severity="page"'], receiver: 'chat', group_wait: '0s', group_interval: '1s' };
    alertmanager = await startAlertmanager({
      route: { receiver: 'slow', group_by: ['...'], group_wait: '1m30s', routes: [toChat, ...ROUTES] },
      time_intervals: [
        { name: 'always', time_intervals: [{ weekdays: ['sunday:saturday'], months: ['january:december'] }] },
      ],
      mute_time_intervals: [{ name: 'past', time_intervals: [{ years: ['2001'], location: 'Asia/Tokyo' }] }],
      receivers: [
        { name: 'nobody' },
        { name: 'slow', webhook_configs: [{ url: `${slack.env.SLACK_API_URL}elsewhere` }] },
        { name: 'chat', slack_configs: [{ api_url: slack.webhookUrl, channel: '#alerts', send_resolved: true }] },
      ],
      inhibit_rules: [{ source_matchers: ['alertname="SiteDown"'], target_matchers: ['alertname="Minor"'] }],
    });
    await alertmanager.ready();
  });
  afterAll(() => Promise.all([alertmanager.stop(), slack.stop()]));

  test('an alert has its own start, and counts only for its target and receiver', async () => {
    const beganAt = Date.now() - 60_000;
    await fire({ alertname: 'Down', server: 'proxy-10' });
    await fire({ alertname: 'Down', target: 'db', peer: 'proxy-1' });
    await fire({ alertname: 'Down', server: 'proxy-1' }, { startsAt: new Date(beganAt) });
    expect(await readAlerts(source())).toEqual({ status: 'read', alerts: [{ state: 'firing', beganAt }] });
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
    expect(await statesOf(source({ match: { alertname: 'Hushed' } }))).toEqual(['silenced']);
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

  test('doctor warns of an alert SLA below group_wait, for the route that the alert takes', async () => {
    const { smith } = await enrolled({
      alert_source: ['slow', 'chat', 'typo'].map((receiver) => source({ receiver, match: { alertname: 'None' } })),
    });
    const { code, json } = await smith.cli('doctor', '--json');
    const warnings = json.checks
      .filter(({ target, result }) => target && result !== 'ok')
      .map(({ message }) => message);
    expect([code, ...warnings]).toEqual([
      0,
      expect.stringMatching(/90 s \(group_wait\)/),
      expect.stringMatching(/No route/),
    ]);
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

    test("an alert whose receiver is broken fails as not delivered, though Smith's announcement names the target", async () => {
      slack.failures.webhook = 500;
      expect(await run('Lost', 4)).toMatchObject({
        verdict: 'FAIL',
        alert: { sources: [{ fired: true }, { fired: false }] },
        reasons: expect.arrayContaining([expect.stringContaining('not delivered')]),
      });
      expect(slack.messages[0]!.text).toMatch(/^🕴️ Smith.*proxy-1/s);
    });
  });
});
