import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { checkAlertSources } from '../../src/doctor/target-checks.js';
import { alertObjection } from '../../src/sources/quiet.js';
import { serve, type Loopback } from '../support/loopback.js';
import { startSlack, type LoopbackSlack } from '../support/slack.js';
import { home, sourcesOf, targetWith } from './support.js';

const ago = (minutes: number) => Date.now() - minutes * 60_000;
const FIRING = '[FIRING:1] NodeDown (proxy-1 page)';
const BLOCKED = 'alert_already_firing';

let slack: LoopbackSlack;
let monitor: Loopback;
let listed: object[];
let results: object[];

beforeAll(async () => {
  slack = await startSlack();
  monitor = await serve(({ url }) => (url.pathname.includes('search') ? { results } : listed));
});
beforeEach(() => {
  [listed, results, slack.messages.length] = [[], [], 0];
  for (const [name, value] of Object.entries(slack.env)) vi.stubEnv(name, value);
});
afterAll(() => Promise.all([slack.stop(), monitor.stop()]));

const channel = (settings = {}) => ({ type: 'slack', channel: slack.channelId, ...settings });
const alertmanager = (settings = {}) => ({ type: 'alertmanager', url: monitor.url, ...settings });
const splunk = () => ({ type: 'splunk', url: monitor.url, search: 'index=_audit action=alert_fired' });
const post = (text: string, minutesAgo: number) => slack.add({ bot_id: 'B1', text }, ago(minutesAgo));
const ticks = (...minutesAgo: number[]) =>
  minutesAgo.map((minutes) => ({ _time: ago(minutes), ss_name: 'Node down', host: 'proxy-1' }));
const run = (from: number, to: number) => ({ from: ago(from), to: ago(to) });
const objection = (alert_source: object[], earlier = []) => alertObjection(sourcesOf({ alert_source }).alerts, earlier);
const reason = async (sources: object[], earlier?) => (await objection(sources, earlier))?.reason;

describe('a source of states', () => {
  const alert = (status: object, rest = {}) => ({
    labels: { alertname: 'NodeDown', target: 'proxy-1' },
    startsAt: new Date(ago(1)),
    status: { state: 'active', ...status },
    ...rest,
  });

  test.each([
    [alert({}), BLOCKED],
    [alert({ silencedBy: ['1'] }), BLOCKED],
    [alert({ state: 'unprocessed' }), BLOCKED],
    [alert({ state: 'new-word' }), BLOCKED],
    [alert({}, { receivers: [] }), BLOCKED],
    [alert({}, { annotations: { grafana_state_reason: 'Error' } }), 'unhealthy_baseline'],
    [alert({}, { labels: { target: 'db' } }), undefined],
  ])("with %j gives %s, even if it is an earlier run's", async (open, expected) => {
    listed = [open];
    expect(await reason([alertmanager()], [run(2, 0.5)])).toBe(expected);
  });

  test('that cannot be read is named, and clears nothing', async () => {
    listed = [{}];
    post(FIRING, 60);
    expect(await objection([channel(), alertmanager({ name: 'eu' })])).toEqual({
      reason: 'unhealthy_baseline',
      detail: expect.stringContaining('the alert source eu gave a reply'),
    });
  });
});

describe('a source of notices', () => {
  test('is searched five hours back, or as far as lookback_seconds says', async () => {
    post(FIRING, 310);
    expect(await reason([channel()])).toBeUndefined();
    expect(await reason([channel({ lookback_seconds: '1d' })])).toBe(BLOCKED);
    post(FIRING, 239);
    expect((await objection([channel()]))?.detail).toMatch(/\(NodeDown\) was firing in slack \d+ minutes ago/);
    expect(await reason([channel({ lookback_seconds: '1h' })])).toBeUndefined();
  });

  test.each([
    [[FIRING, '[RESOLVED] NodeDown (proxy-1 page)'], undefined],
    [['Triggered: Heartbeat of proxy-1\nNone for 93 s', 'Recovered: Heartbeat of proxy-1\nAll is well'], undefined],
    [['proxy-1 is down', 'proxy-1 is up'], undefined],
    [['[FIRING:2] NodeDown\nproxy-1 is down\ndb is down', '[RESOLVED] NodeDown (proxy-1)'], undefined],
    [['Deploy of proxy-1 finished', '[FIRING:1] DatasourceError (proxy-1)'], undefined],
    [['[RESOLVED] NodeDown (proxy-1 page)', FIRING], BLOCKED],
    [[FIRING, '[RESOLVED] DiskFull (proxy-1 page)'], BLOCKED],
    [['Triggered: Disk of proxy-1', 'Recovered: Heartbeat of proxy-1'], BLOCKED],
    [['[FIRING:1] Loss (proxy-1 10.0.0.1)', '[RESOLVED] Loss (proxy-1 10.0.0.2)'], BLOCKED],
    [['Re-Triggered: Heartbeat of proxy-1'], BLOCKED],
  ])('after %j gives %s', async (texts, expected) => {
    for (const [index, text] of texts.entries()) post(text, 60 - index);
    expect(await reason([channel()])).toBe(expected);
  });

  test("a notice in the user's own words is open until one in their words resolves the same alert", async () => {
    const worded = channel({ firing_when: 'ausgelöst', resolved_when: 'behoben' });
    post('[AUSGELÖST] NodeDown proxy-1', 60);
    post('[BEHOBEN] DiskFull proxy-1', 59);
    expect(await reason([worded])).toBe(BLOCKED);
    post('[BEHOBEN] NodeDown proxy-1', 58);
    expect(await reason([worded])).toBeUndefined();
  });

  test.each([
    [[run(61, 59)], undefined],
    [[run(66, 64)], undefined],
    [[run(80, 70)], BLOCKED],
    [[run(59, 50)], BLOCKED],
  ])('with a notice an hour old and the earlier runs %j gives %s', async (earlier, expected) => {
    post(FIRING, 60);
    expect(await reason([channel()], earlier)).toBe(expected);
  });

  test('runs may follow each other at once, each with its notice left open', async () => {
    for (const minutes of [1.5, 0.5]) post(FIRING, minutes);
    expect(await reason([channel()], [run(2, 1.2), run(1, 0.1)])).toBeUndefined();
  });

  test("an earlier run's notice is waited out until it can no longer pass for the next fault's", async () => {
    const postedAt = Number(post(FIRING, 0.025).ts) * 1000;
    expect(await reason([channel()], [run(1, 0.1)])).toBeUndefined();
    expect(Date.now()).toBeGreaterThan(postedAt + 2000);
    slack.messages.length = 0;
    post(FIRING, -4);
    expect((await objection([channel()], [run(1, 0.1)]))?.detail).toMatch(/dated so late/);
  });

  test('is cleared by a source of states, but only of an alert which that source would list', async () => {
    const narrow = alertmanager({ match: { alertname: 'NodeDown', server: 'b' } });
    post(FIRING, 60);
    expect(await reason([channel(), alertmanager()])).toBeUndefined();
    expect(await reason([channel(), alertmanager({ match: { alertname: 'NodeDown' } })])).toBeUndefined();
    expect(await reason([channel(), alertmanager({ match: { alertname: 'DiskFull' } })])).toBe(BLOCKED);
    expect(await reason([channel({ match: 'NodeDown' }), narrow])).toBe(BLOCKED);
    expect(await reason([channel({ match: ['NodeDown', 'proxy-1'] }), narrow])).toBeUndefined();
  });

  test('a search that fires on each tick blocks until it has stopped, whoever started it', async () => {
    results = ticks(2.5, 1.5, 0.5);
    expect(await reason([splunk()])).toBe(BLOCKED);
    expect(await reason([splunk()], [run(3, 1)])).toBe(BLOCKED);
    expect(await reason([splunk(), alertmanager()])).toBe(BLOCKED);
    results = ticks(7, 6, 5);
    expect(await reason([splunk()])).toBe(BLOCKED);
    expect(await reason([splunk()], [run(8, 6.5)])).toBeUndefined();
    expect(await reason([splunk(), alertmanager()])).toBeUndefined();
  });
});

test('doctor applies the same rule, and says when it knows no notice as an alert', async () => {
  const target = targetWith({ alert_source: channel() });
  const examine = async (earlier = []) =>
    (await checkAlertSources(sourcesOf({ alert_source: channel() }).alerts, { target, home }, () => earlier)).flat();
  post('Heartbeat of proxy-1 missed', 90);
  expect(await examine()).toMatchObject([{ result: 'ok' }, { message: expect.stringMatching(/knows none of them/) }]);
  post(FIRING, 60);
  expect(await examine()).toEqual([
    { result: 'warning', message: expect.stringMatching(/would stop at its baseline/) },
  ]);
  expect(await examine([run(61, 59)])).toMatchObject([{ result: 'ok' }]);
});

test('the sources are read side by side', async () => {
  let resolve;
  const promise = new Promise((settle) => (resolve = settle));
  const quiet = { status: 'read', alerts: [] };
  const sources = [() => promise.then(() => quiet), async () => (resolve(), quiet)];
  expect(await alertObjection(sources.map((read) => ({ shows: 'states', read })) as never, [])).toBeUndefined();
});
