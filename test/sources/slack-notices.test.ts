import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { serve } from '../support/loopback.js';
import { startSlack, type LoopbackSlack } from '../support/slack.js';
import { readAlerts, sourcesOf, statesOf } from './support.js';

let slack: LoopbackSlack;
beforeAll(async () => void (slack = await startSlack()));
beforeEach(() => {
  slack.messages.length = 0;
  for (const [name, value] of Object.entries(slack.env)) vi.stubEnv(name, value);
});
afterAll(() => slack.stop());

const NODE_B = { match: ['NodeDown', 'node-b'] };
const source = (settings = {}) => ({ type: 'slack', channel: slack.channelId, ...settings });
const card = (title: string, text = '', rest = {}) => ({ attachments: [{ title, text, ...rest }] });
const section = (text: string) => ({ type: 'section', text: { type: 'mrkdwn', text } });

function statesIn(message: string | object, settings = {}) {
  slack.messages.length = 0;
  slack.add({ bot_id: 'B1', ...(typeof message === 'string' ? { text: message } : message) });
  return statesOf(source(settings));
}

const grafana = (name: string, host: string, annotation = 'summary = No answer') =>
  `Value: A=0\nLabels:\n - alertname = ${name}\n - instance = ${host}\nAnnotations:\n - ${annotation}\n` +
  `Source: <http://grafana.example/view?host=node-b>\nSilence: <http://grafana.example/new?matcher=NodeDown>\n`;
const pagerDuty = (dot: string) => ({
  blocks: [
    section(`:${dot}: *<https://acme.pagerduty.com/incidents/Q1?a=1&amp;b=2|No heartbeat from proxy-1>*`),
    { type: 'actions', elements: [{ type: 'button', text: { type: 'plain_text', text: 'Resolved' } }] },
  ],
});

describe('with neither match nor bot_id', () => {
  test.each([
    ['[FIRING:1] NodeDown (proxy-1 page)', 'firing'],
    [':fire: *FIRING* NodeDown proxy-1', 'firing'],
    ['[Alerting] proxy-1 health', 'firing'],
    ['[P1] [Triggered on {host:proxy-1}] Heartbeat', 'firing'],
    [card('Triggered: Heartbeat on host:proxy-1', 'It was resolved by a restart last time.'), 'firing'],
    ['Problem: No ping from proxy-1', 'firing'],
    ['Heartbeat of proxy-1\nStatus: firing', 'firing'],
    ['Monitor proxy-1 health just entered alert status.', 'firing'],
    [card('Attention', '', { fallback: '[FIRING:1] NodeDown (proxy-1) | <http://am.example/#/alerts>' }), 'firing'],
    [pagerDuty('red_circle'), 'firing'],
    [pagerDuty('large_green_circle'), 'resolved'],
    [card('Recovered: Heartbeat on host:proxy-1'), 'resolved'],
    ['Resolved in 5m 2s: No ping from proxy-1', 'resolved'],
    ['[FIRING:0] proxy-1', 'resolved'],
    ['proxy-1 is back up', 'resolved'],
    [card('Warn: Heartbeat on host:proxy-1'), 'pending'],
    [card('No data: Heartbeat on host:proxy-1'), 'rule_error'],
    [card('Triggered: [TEST] Heartbeat on host:proxy-1'), 'unrecognised'],
    ['Deploy of proxy-1 finished', 'unrecognised'],
    [card('Build of proxy-1 failed', '', { color: 'danger' }), 'unrecognised'],
    ['[Triggered by ada] Restart of proxy-1', 'unrecognised'],
    ['Backup of proxy-1\nStatus: triggered', 'unrecognised'],
    ['Triggered: deploy of proxy-1', 'unrecognised'],
    ['3 firing tests ran on proxy-1', 'unrecognised'],
    ['Scaling down proxy-1', 'unrecognised'],
    ['proxy-1 is down for maintenance', 'unrecognised'],
    ['Review of proxy-1 is pending', 'unrecognised'],
  ])('%j is %s', async (message, state) => {
    expect(await statesIn(message)).toEqual([state]);
  });

  test.each([
    { text: 'Reminder: [FIRING:1] proxy-1', user: 'USLACKBOT' },
    { text: '[FIRING:1] proxy-1', subtype: 'pinned_item' },
    card('[FIRING:1] proxy-1', '', { is_share: true }),
    card('[FIRING:1] NodeDown', ' - peer = proxy-1\n - target = db'),
  ])('%j is nothing', async (message) => {
    expect(await statesIn(message)).toEqual([]);
  });
});

describe('a message with no mark of its state', () => {
  const NARROW = { ...NODE_B, bot_id: 'B1' };
  const GERMAN = { ...NARROW, firing_when: String.raw`^\[ausgelöst\]`, resolved_when: 'behoben' };

  test.each([
    ['NodeDown on node-b', 'firing'],
    [':rotating_light: *ALERT:* NodeDown - node-b is unreachable!', 'firing'],
    [card('NodeDown', 'node-b', { color: 'a30200' }), 'firing'],
    [card('NodeDown', 'node-b', { color: '2eb886' }), 'resolved'],
    ['NodeDown on node-b has been resolved', 'resolved'],
  ])('%j is a plain statement, and %s', async (message, state) => {
    expect(await statesIn(message, NARROW)).toEqual([state]);
  });

  test.each([
    'Alert rule NodeDown for node-b is disabled',
    '[BEHOBEN] NodeDown node-b',
    '[BEHOBEN] Alarm: NodeDown node-b',
    '[BEHOBEN] Problem: NodeDown node-b',
    '[恢复] NodeDown node-b',
    'Résolu\nNodeDown: node-b is down',
    'Alert: NodeDown for node-b was paused',
    'NodeDown: node-b was down',
    'NodeDown: is node-b down?',
    'NodeDown fires if node-b is down',
    '~NodeDown: node-b is down~',
    ':mute: NodeDown node-b',
    'Silence created for NodeDown on node-b',
    'NodeDown is not firing on node-b',
    'NodeDown on node-b was silenced',
    { attachments: [{ title: 'Übung' }, { title: 'NodeDown on node-b' }] },
  ])('%j says more, and no setting makes it count', async (message) => {
    expect(await statesIn(message, NARROW)).toEqual(['unrecognised']);
  });

  test.each([
    ['No heartbeat from proxy-1', { bot_id: 'B1' }, 'unrecognised'],
    ['No heartbeat from proxy-1', { firing_when: '^no heartbeat' }, 'firing'],
    ['Pods pending on node-b', { match: ['Pods pending', 'node-b'] }, 'unrecognised'],
    ['Restarted node-b', { match: ['Restarted', 'node-b'] }, 'unrecognised'],
    ['[AUSGELÖST] NodeDown node-b', GERMAN, 'firing'],
    ['[BEHOBEN] NodeDown node-b', GERMAN, 'resolved'],
    ['[AUSGELÖST] NodeDown node-b, behoben', GERMAN, 'resolved'],
    ['[FIRING:1] NodeDown node-b, behoben', GERMAN, 'resolved'],
    ['[FIRING:1] NodeDown node-b', GERMAN, 'firing'],
    ['[PAUSIERT] NodeDown node-b', GERMAN, 'unrecognised'],
    ['[RESOLVED] NodeDown node-b', { ...NODE_B, firing_when: 'NodeDown' }, 'resolved'],
    ['NodeDown node-b recovered', { ...NODE_B, firing_when: 'NodeDown' }, 'resolved'],
    ['[TEST] NodeDown node-b', { ...NODE_B, firing_when: 'NodeDown' }, 'unrecognised'],
  ])('%j with %j is %s', async (message, settings, state) => {
    expect(await statesIn(message, settings)).toEqual([state]);
  });

  test('a pattern that would backtrack without end gives its answer', async () => {
    expect(await statesIn(`proxy-1 ${'a'.repeat(3000)}!`, { firing_when: '(a+)+bc' })).toEqual(['unrecognised']);
  });

  test.each([
    ['(down', /RE2's syntax/],
    ['down(?! again)', /no lookaround/],
    ['.*', /almost any text/],
    ['down|', /almost any text/],
    ['[ALARM]', /write a bracket as/],
    ['(ab){900}', /simpler/],
  ])('the pattern %s is refused', (pattern, cause) => {
    for (const key of ['firing_when', 'resolved_when'])
      expect(() => sourcesOf({ alert_source: source({ [key]: pattern }) })).toThrow(cause);
  });

  const SAID = 'NodeDown: node-b antwortet nicht';
  test.each([
    [SAID, {}, 'firing'],
    [SAID, { fired_at: Date.now() + 3_600_000 }, 'unrecognised'],
    [SAID, { state: 'silenced' }, 'unrecognised'],
    [SAID, { state: 'resolved' }, 'unrecognised'],
    [SAID, { target: 'db' }, 'unrecognised'],
    [SAID, { fired_at: 'unreadable' }, 'unrecognised'],
    [SAID, { labels: { alertname: 'DiskFull' } }, 'unrecognised'],
    ['Deploy of node-b finished', {}, 'unrecognised'],
    [`[TEST] ${SAID}`, {}, 'unrecognised'],
    ['[RESOLVED] NodeDown node-b', {}, 'resolved'],
    ['[BEHOBEN] NodeDown node-b', {}, 'resolved'],
  ])('%j, beside a source whose firing NodeDown differs by %j, is %s', async (text, change, state) => {
    const alert = {
      target: 'proxy-1',
      labels: { alertname: 'NodeDown' },
      state: 'firing',
      fired_at: Date.now() - 9000,
    };
    const monitor = await serve(() => ({ probes: {}, alerts: [{ ...alert, ...change }] }));
    onTestFinished(() => monitor.stop());
    slack.add({ bot_id: 'B1', text });
    const { alerts } = sourcesOf({
      snapshot_source: { type: 'http', url: monitor.url },
      alert_source: [source({ match: 'node-b', resolved_when: 'behoben' }), { type: 'snapshot' }],
    });
    const reading = await alerts[0]!.read(0);
    expect(reading).toMatchObject({ alerts: [{ state }] });
    expect(JSON.stringify(reading)).not.toContain('node-b');
  });
});

describe('one alert must fit all of match', () => {
  type Alert = [name: string, host: string];
  const each = (alerts: Alert[], write: (name: string, host: string) => string, between = '\n') =>
    alerts.map(([name, host]) => write(name, host)).join(between);
  const on = (name: string, host: string) => `${name} on ${host}`;
  const LAYOUTS: Record<string, (alerts: Alert[]) => string | object> = {
    'lines under a title': (alerts) => card('[FIRING:2]', each(alerts, on)),
    'lines under a title with no count': (alerts) => card('[FIRING]', each(alerts, on)),
    'bare lines': (alerts) => each(alerts, on),
    'lines that start in the heading': (alerts) => `[FIRING:2] ${each(alerts, on)}`,
    bullets: (alerts) => `2 alerts firing:\n${each(alerts, (name, host) => `• ${host}: ${name}`)}`,
    'a mark on each line': (alerts) => each(alerts, (name, host) => `[FIRING] ${on(name, host)}`),
    'one line': (alerts) => `[FIRING:2] ${each(alerts, on, ', ')}`,
    'one title': (alerts) => card(`[FIRING:2] ${each(alerts, on, ' and ')}`),
    'labelled lines': (alerts) =>
      card(
        '[FIRING:2]',
        each(alerts, (name, host) => `*Alert:* ${name}\n*Host:* ${host}`),
      ),
    'a name above labels': (alerts) =>
      card(
        '[FIRING]',
        each(alerts, (name, host) => `*${name}*\nHost: ${host}`),
      ),
    paragraphs: (alerts) =>
      card(
        '[FIRING:2]',
        each(alerts, (name, host) => `${name}\n${host}`, '\n\n'),
      ),
    attachments: (alerts) => ({ text: '[FIRING:2]', attachments: alerts.map(([title, text]) => ({ title, text })) }),
    blocks: (alerts) => ({ text: '[FIRING:2]', blocks: alerts.map(([name, host]) => section(on(name, host))) }),
    grafana: (alerts) => card('[FIRING:2]  (edge)', `**Firing**\n\n${each(alerts, grafana)}`),
  };

  describe.each([
    ['HighLatency', 'NodeDown'],
    ['slow answers', 'no heartbeat'],
  ])('of %s and %s', (other, name) => {
    test.each(Object.keys(LAYOUTS))('in %s', async (layout) => {
      const match = [name, 'node-b'];
      const read = (...alerts: Alert[]) =>
        statesIn(LAYOUTS[layout]!(alerts), { match, ...(layout === 'bare lines' && { firing_when: ' on node' }) });
      expect(await read([other, 'node-b'], [name, 'node-a'])).toEqual([]);
      expect(await read([name, 'node-a'], [other, 'node-b'])).toEqual([]);
      expect(await read([other, 'node-a'], [name, 'node-b'])).toEqual(['firing']);
      expect(await read([name, 'node-b'], [other, 'node-a'])).toEqual(['firing']);
    });
  });

  test.each([
    '[FIRING:2] Latency on node-b / NodeDown on node-a',
    'Latency on node-b, NodeDown on node-a',
    card('[FIRING:2]', 'Latency on node-b NodeDown on node-a'),
    card('[FIRING:1]', 'HighLatency on node-b\nNodeDown on node-a'),
    card('Alerts', 'Latency: node-b\nNodeDown: node-a'),
    '[FIRING:1] NodeDown on node-a, traffic moves to node-b',
  ])('what is said of another host does not count: %j', async (message) => {
    expect(await statesIn(message, NODE_B)).toEqual([]);
  });

  test.each([
    '[FIRING:1] NodeDown on node-b, traffic moves to node-a',
    card('[FIRING] NodeDown', 'node-b gave ConnectionError'),
    card('[FIRING:2] NodeDown', 'node-a gives no answer\nnode-b gives no answer'),
    card('[FIRING:1] NodeDown', 'WireGuard peer gone, see also HighLatency\nIt is node-b'),
    card('NodeDown', '', { fields: [{ title: 'Host', value: 'node-b' }] }),
    '[FIRING:2] NodeDown on node-a, node-b',
    'NodeDown\nHost: node-b\nStatus: firing',
    { blocks: [{ type: 'header', text: { type: 'plain_text', text: 'NodeDown' } }, section('node-b')] },
  ])('a heading holds for each alert under it: %j', async (message) => {
    expect(await statesIn(message, NODE_B)).toEqual(['firing']);
  });

  test.each([
    card(
      '[FIRING:1, RESOLVED:1] NodeDown',
      `**Firing**\n\n${grafana('NodeDown', 'a')}\n**Resolved**\n\n${grafana('NodeDown', 'node-b')}`,
    ),
    card('[FIRING:1] NodeDown', 'Host: node-a\nStatus: firing\nHost: node-b\nStatus: resolved'),
    card('[FIRING:1] NodeDown', ':fire: node-a\n:white_check_mark: node-b'),
  ])('its own state counts, and not that of its group: %j', async (message) => {
    expect(await statesIn(message, NODE_B)).toEqual(['resolved']);
  });
});

test.each([
  ['[FIRING:1] ProbeFailed (<https://edge.example/health> page)', 'https://edge.example/health', ['firing']],
  ['[FIRING:1] ProbeFailed for https://edge.example/health.', 'https://edge.example/health', ['firing']],
  ['[FIRING:1] ProbeFailed <https://edge.example/h?a=1&amp;b=2>', 'https://edge.example/h?a=1&b=2', ['firing']],
  ['[FIRING:1] ProbeFailed <https://edge.example/health>', 'edge.example', ['firing']],
  ['[FIRING:1] ProbeFailed <http://edge.example|edge.example>', 'edge.example', ['firing']],
  ['[FIRING:1] ProbeFailed <https://edge.example/health/deep>', 'https://edge.example/health', []],
  ['[FIRING:1] ProbeFailed <https://prom.example/?q=https://edge.example/health>', 'https://edge.example/health', []],
  ['[FIRING:1] ProbeFailed <https://edge.example/health|runbook>', 'https://edge.example/health', []],
])('%j with the address %s in match is %j', async (message, address, states) => {
  expect(await statesIn(message, { match: ['ProbeFailed', address] })).toEqual(states);
});

test.each([
  [card('[FIRING:1] DatasourceError (edge node-b NodeDown)'), 'rule_error'],
  [card('[FIRING:1] DatasourceNoData (edge node-b NodeDown)'), 'rule_error'],
  [card('[FIRING:1] NodeDown (node-b)', grafana('NodeDown', 'node-b', 'grafana_state_reason = Error')), 'rule_error'],
  [card('[FIRING:1] NodeDown (node-b)', grafana('NodeDown', 'node-b', 'grafana_state_reason = NoData')), 'rule_error'],
  [
    card(
      '[FIRING:2] NodeDown',
      grafana('NodeDown', 'a', 'grafana_state_reason = Error') + grafana('NodeDown', 'node-b'),
    ),
    'firing',
  ],
])("Grafana's %j is %s", async (message, state) => {
  expect(await statesIn(message, NODE_B)).toEqual([state]);
});

test('a reminder has no start, and a notice that was edited to resolved has the time of the edit', async () => {
  const at = Math.floor(Date.now() / 1000) * 1000 - 60_000;
  slack.add({ bot_id: 'B1', text: '[RESOLVED] NodeDown proxy-1', edited: { ts: `${at / 1000 + 9}.000000` } }, at);
  slack.add({ bot_id: 'B1', text: 'Re-Triggered: Heartbeat of proxy-1' }, at + 1000);
  expect(await readAlerts(source())).toEqual({
    status: 'read',
    alerts: [
      { state: 'firing', beganAt: null, noticedAt: at + 1000 },
      { state: 'resolved', beganAt: at + 9000, name: 'NodeDown' },
    ],
  });
});
