import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { type DeliveryScope, openDelivery } from '../../src/rules/delivery/deliver.js';
import { readRoutesFile } from '../../src/rules/delivery/routes-file.js';
import { openEngine } from '../../src/rules/engines/engine-kinds.js';
import { type LabelSet, stagesOf } from '../../src/rules/scan/result.js';
import { home } from '../sources/support.js';
import { type Loopback, serve } from '../support/loopback.js';
import { reservePort } from '../support/ports.js';

interface Shown {
  routes?: object[];
  more?: object;
  silences?: object[];
  alerts?: object[];
  metrics?: string;
  peers?: object[];
  upSinceMs?: number;
}

const RECEIVERS = [
  { name: 'nobody' },
  { name: 'pager', webhook_configs: [{ url: 'http://10.9.8.7/page?key=hunter2' }] },
  { name: 'chat', slack_configs: [{ channel: '#edge' }] },
];
const EDGE = { matchers: ['team="edge"'], receiver: 'pager' };
const configOf = ({ routes = [EDGE], more }: Shown) => ({
  route: { receiver: 'nobody', routes },
  receivers: RECEIVERS,
  ...more,
});
const set = (labels: object, more: Partial<LabelSet> = {}): LabelSet => ({
  labels: { alertname: 'Down', ...labels },
  unknown: [],
  isOpen: false,
  ...more,
});
const silence = (name: string, value: string, state = 'active') => ({
  id: 'x',
  endsAt: '2999-01-01T00:00:00.000Z',
  status: { state },
  matchers: [{ name, value, isRegex: true }],
});
const firing = (labels: object, receiver = 'pager') => ({
  labels,
  receivers: [{ name: receiver }],
  status: { state: 'active' },
});

let server: Loopback;
beforeAll(async () => void (server = await serve()));
afterAll(() => server.stop());

async function fateOf(sets: LabelSet[], shown: Shown = {}, scope: Partial<DeliveryScope> = {}, isComplete = true) {
  server.handler = ({ url }, response) => {
    if (url.pathname.endsWith('/metrics')) return void response.end(shown.metrics ?? '');
    const replies = {
      status: {
        uptime: new Date(shown.upSinceMs ?? 1_000_000).toISOString(),
        cluster: { peers: shown.peers },
        config: { original: stringify(configOf(shown)) },
      },
      silences: shown.silences ?? [],
      alerts: shown.alerts ?? [],
    };
    return replies[url.pathname.split('/').at(-1) as 'status'];
  };
  const sending = { alertmanagers: [server.url], externalLabels: {}, relabelling: [] };
  const side = await openDelivery({ engine: { url: server.url }, sending, data: undefined, home, ...scope });
  const { rules, unreadable } = await side.follow([{ alerts: { sets, isComplete }, alwaysFires: false }]);
  const { problems } = rules[0]!;
  return {
    ...rules[0]!,
    unreadable,
    said: [stagesOf(problems).delivery, ...problems.map(({ code }) => code)].join(' '),
  };
}

const edge = [set({ team: 'edge' })];

describe('blocked is said only when sure', () => {
  test.each<[string, LabelSet[], string]>([
    ['every alert goes to nobody', [set({ team: 'db' })], 'blocked routed_to_nobody'],
    ['only some do', [set({ team: 'db' }), ...edge], 'doubtful routed_to_nobody'],
    ['the team comes from a template', [set({}, { unknown: ['team'] })], 'unknown labels_unknown'],
    ['a series that does not exist yet may bring the team', [set({}, { isOpen: true })], 'unknown labels_unknown'],
    ['no label of that series could help', [set({ team: 'db' }, { isOpen: true })], 'blocked routed_to_nobody'],
    ['no label of that series could harm', [set({ team: 'edge' }, { isOpen: true })], 'routed'],
    ['it is of severity info', [set({ severity: 'info' })], 'routed'],
    ['it is of severity none', [set({ severity: 'none' })], 'routed'],
  ])('%s', async (_, sets, said) => expect((await fateOf(sets)).said).toBe(said));

  test('there were too many series to read', async () => {
    expect((await fateOf([set({})], {}, {}, false)).said).toBe('doubtful routed_to_nobody');
  });

  test('the engine does not show its relabelling', async () => {
    const sending = { alertmanagers: [server.url], externalLabels: undefined, relabelling: undefined };
    expect((await fateOf([set({})], {}, { sending })).said).toBe('doubtful sending_unknown routed_to_nobody');
    expect(await fateOf(edge, {}, { sending })).toMatchObject({
      said: 'unknown sending_unknown',
      receivers: ['pager'],
    });
  });

  test.each([
    ['[[:alpha:]]{4}', 'routed'],
    ['x|(?i:EDGE)', 'routed'],
    ['[[:digit:]]+', 'blocked routed_to_nobody'],
  ])('the pattern %s is read as Go reads it', async (team, said) => {
    expect((await fateOf(edge, { routes: [{ match_re: { team }, receiver: 'pager' }] })).said).toBe(said);
  });

  test('a relabelling that reads an unknown label names it', async () => {
    const relabelling = [{ action: 'drop', source_labels: ['team', 'stage'], regex: 'x' }];
    const sending = { alertmanagers: [server.url], externalLabels: {}, relabelling };
    const { problems } = await fateOf([set({ team: 'edge' }, { isOpen: true })], {}, { sending });
    expect(problems[0]!.message).toContain('depends on "stage",');
  });

  test('a copy to nobody is no fault', async () => {
    expect((await fateOf(edge, { routes: [{ receiver: 'nobody', continue: true }, EDGE] })).said).toBe('routed');
  });

  test.each([
    [{ action: 'drop', source_labels: ['depth'], regex: '1' }],
    [{ action: 'of-the-future', source_labels: ['team'] }],
  ])('a relabelling that cannot be decided is unknown: %j', async (step) => {
    const sending = { alertmanagers: [server.url], externalLabels: {}, relabelling: [step] };
    expect((await fateOf([set({ team: 'edge' }, { unknown: ['depth'] })], {}, { sending })).said).toMatch(/^unknown/);
  });
});

test.each([
  [silence('team', '.+'), 'blocked silenced'],
  [silence('team', 'db'), 'routed'],
  [silence('team', '.+', 'expired'), 'routed'],
  [silence('team', '.+', 'pending'), 'routed'],
  [silence('depth', '1'), 'unknown labels_unknown'],
])('the silence %j', async (one, said) => {
  expect((await fateOf([set({ team: 'edge' }, { unknown: ['depth'] })], { silences: [one] })).said).toBe(said);
});

test('an alert that inhibits just now is a doubt, unless it is a graver one of the same name', async () => {
  const more = { inhibit_rules: [{ source_matchers: ['severity="critical"'], target_matchers: ['team="edge"'] }] };
  const by = (alertname: string) => fateOf(edge, { more, alerts: [firing({ alertname, severity: 'critical' })] });
  expect((await by('SiteDown')).said).toBe('doubtful inhibited');
  expect((await by('Down')).said).toBe('routed');
});

describe('time intervals', () => {
  const year = new Date().getUTCFullYear();
  const today = [-1, 0, 1].map((days) => String(new Date(Date.now() + days * 86_400_000).getUTCDate()));
  const halves = [
    { start_time: '00:00', end_time: '12:00' },
    { start_time: '12:00', end_time: '24:00' },
  ];
  test.each([
    ['mute', [{}], 'blocked muted'],
    ['mute', [{ times: halves, location: 'Europe/Berlin' }], 'blocked muted'],
    ['mute', [{ days_of_month: today }], 'doubtful muted'],
    ['mute', [{ years: [`${year - 2}`] }], 'routed'],
    ['mute', [{ location: 'Local' }], 'unknown labels_unknown'],
    ['active', [{ years: [`${year - 2}`] }], 'blocked muted'],
    ['active', [{ days_of_month: today }], 'routed'],
  ])('%s %j', async (kind, time_intervals, said) => {
    const shown = {
      routes: [{ ...EDGE, [`${kind}_time_intervals`]: ['t'] }],
      more: { time_intervals: [{ name: 't', time_intervals }] },
    };
    expect((await fateOf(edge, shown)).said).toBe(said);
  });

  test('routes that take turns are sound', async () => {
    const routes = [
      { ...EDGE, mute_time_intervals: ['t'], continue: true },
      { receiver: 'chat', active_time_intervals: ['t'] },
    ];
    const more = { time_intervals: [{ name: 't', time_intervals: [{ days_of_month: today }] }] };
    expect((await fateOf(edge, { routes, more })).said).toBe('routed');
  });
});

describe("a receiver's failures", () => {
  const COUNTERS = [
    'notification_requests_total',
    'notification_requests_failed_total',
    'notifications_failed_total',
  ].map((name) => `alertmanager_${name}`);
  const metricsOf = (counts: number[], labels = '', loadedAt = 1000) =>
    [
      ...COUNTERS.map((name, index) => `${name}{integration="webhook"${labels}} ${counts[index]}`),
      'process_start_time_seconds 1000',
      `alertmanager_config_last_reload_success_timestamp_seconds ${loadedAt}`,
    ].join('\n');
  const alerts = [firing({ alertname: 'Other' })];
  const toOther = [firing({ alertname: 'Other' }, 'other')];
  const twoHooks = {
    routes: [EDGE, { receiver: 'other' }],
    more: { receivers: [...RECEIVERS, { name: 'other', webhook_configs: [{}] }] },
  };

  test.each<[string, Shown, string]>([
    ['none ever worked, and an alert waits', { alerts, metrics: metricsOf([3, 3, 3]) }, 'blocked receiver_failing'],
    ['no alert waits', { metrics: metricsOf([3, 3, 3]) }, 'doubtful receiver_failing'],
    ['a reload may have mended it', { alerts, metrics: metricsOf([3, 3, 3], '', 2000) }, 'doubtful receiver_failing'],
    [
      "they may be another receiver's",
      { ...twoHooks, alerts, metrics: metricsOf([3, 3, 3]) },
      'doubtful receiver_failing',
    ],
    ['only another receiver had an alert', { ...twoHooks, alerts: toOther, metrics: metricsOf([3, 3, 3]) }, 'routed'],
    [
      'no receiver is known to have had one',
      { ...twoHooks, metrics: metricsOf([9, 3, 3]) },
      'doubtful receiver_failing',
    ],
    [
      'they are counted as its own',
      { ...twoHooks, alerts, metrics: metricsOf([3, 3, 3], ',receiver_name="pager"') },
      'blocked receiver_failing',
    ],
    [
      "they are counted as another's",
      { ...twoHooks, alerts, metrics: metricsOf([3, 3, 3], ',receiver_name="other"') },
      'routed',
    ],
    ['one notice of many was lost', { alerts, metrics: metricsOf([900, 1, 1]) }, 'doubtful receiver_failing'],
    ['a retry made it good', { alerts, metrics: metricsOf([900, 1, 0]) }, 'routed'],
  ])('%s', async (_, shown, said) => expect((await fateOf(edge, shown)).said).toBe(said));

  test.each<[string, Shown, object[], string]>([
    ['it alone has had an alert', { alerts }, [], 'blocked receiver_failing'],
    ['another had one earlier', { alerts }, [{ team: 'db' }], 'doubtful receiver_failing'],
    ['it had one earlier', { alerts: toOther }, [{ team: 'edge' }], 'doubtful receiver_failing'],
    ['a peer may have sent its alert', { alerts, peers: [{}, {}] }, [], 'doubtful receiver_failing'],
    ['the server is older than the history', { alerts, upSinceMs: 1_000_000 }, [], 'doubtful receiver_failing'],
  ])('with the history of alerts: %s', async (_, more, fired, said) => {
    const upSinceMs = more.upSinceMs ?? Date.now() - 60_000;
    const shown = { ...twoHooks, ...more, upSinceMs, metrics: metricsOf([3, 3, 3], '', upSinceMs / 1000) };
    const query = async (asked: string) => (asked.includes('ALERTS') ? fired.map((labels) => ({ labels })) : []);
    expect((await fateOf(edge, shown, { data: { query } as never })).said).toBe(said);
  });

  test('are forgiven after a day, where Prometheus has their history', async () => {
    const after = (counts: number[]) => {
      const series = COUNTERS.map((__name__, index) => ({
        labels: { __name__, integration: 'webhook' },
        value: counts[index],
      }));
      return fateOf(edge, { metrics: metricsOf([900, 5, 5]) }, { data: { query: async () => series } as never });
    };
    expect((await after([800, 5, 5])).said).toBe('routed');
    expect((await after([800, 4, 4])).problems[0]!.message).toContain(
      '1 of 100 webhook requests to "pager" failed in the last day',
    );
  });

  test("alerts that Alertmanager refused are a doubt, but not those of Prometheus's first seconds", async () => {
    const withErrors = (errors: number) => {
      const counts = ['dropped_total 4', 'sent_total{alertmanager="x"} 4', `errors_total{alertmanager="x"} ${errors}`];
      return fateOf(edge, { metrics: counts.map((count) => `prometheus_notifications_${count}`).join('\n') });
    };
    expect((await withErrors(2)).said).toBe('doubtful send_failing');
    expect((await withErrors(0)).said).toBe('routed');
  });
});

test("a way's hash changes with its route and destination, and with nothing beside them", async () => {
  const hashOf = async (shown: Shown) => (await fateOf(edge, shown)).ways[0]!.hash;
  const sendingTo = (url: string) => ({
    more: { receivers: [{ name: 'nobody' }, { name: 'pager', webhook_configs: [{ url }] }] },
  });
  const { ways } = await fateOf(edge);
  expect(ways).toEqual([
    { hash: expect.stringMatching(/^\w{16}$/), receiver: 'pager', integrations: ['webhook'], isCertain: true },
  ]);
  expect(await hashOf({ routes: [{ matchers: ['team="db"'], receiver: 'chat' }, EDGE] })).toBe(ways[0]!.hash);
  expect(await hashOf(sendingTo('http://10.9.8.7/page?key=new'))).toBe(ways[0]!.hash);
  expect(await hashOf(sendingTo('http://10.9.8.7/other'))).not.toBe(ways[0]!.hash);
  expect(await hashOf({ routes: [{ ...EDGE, group_wait: '1h' }] })).not.toBe(ways[0]!.hash);
});

test('an Alertmanager that the engine named is sent no credentials', async () => {
  process.env.SCAN_TOKEN = 'hunter2';
  const sending = {
    alertmanagers: [server.url.replace('//', '//user:pass@') + '/found'],
    externalLabels: {},
    relabelling: [],
  };
  await fateOf(
    edge,
    {},
    { sending, engine: { url: server.url, token_env: 'SCAN_TOKEN', headers_env: { 'X-Key': 'SCAN_TOKEN' } } },
  );
  const asked = server.requests.filter(({ url }) => url.pathname.startsWith('/found'));
  expect(asked.length).toBeGreaterThan(2);
  expect(asked.flatMap(({ headers }) => headers.authorization ?? headers['x-key'] ?? [])).toEqual([]);
});

test.each([
  ['-datasource.url="secret"\n-notifier.url="http://a,http://b"', ['http://a', 'http://b'], []],
  ['-datasource.url="secret"', [], []],
  ['-datasource.url="secret"\n-notifier.url="secret"', undefined, []],
  ['-datasource.url="secret"\n-notifier.config="notifiers.yml"', undefined, undefined],
  ['-vmalert.proxyURL="http://a"', undefined, undefined],
])("vmalert's flags say where it sends: %j", async (flags, alertmanagers, relabelling) => {
  server.handler = (_, response) => void response.end(flags);
  const sending = await openEngine({ type: 'vmalert', url: server.url }, home).sending();
  expect(sending).toEqual({ alertmanagers, relabelling, externalLabels: {} });
});

test.each([
  ['lists one that it has yet to take in', [{ static_configs: [{ targets: ['a:9093'] }] }], undefined, []],
  ['discovers none', [{ alert_relabel_configs: [{ action: 'drop' }] }], [], [{ action: 'drop' }]],
  ['relabels for each in its own way', [{ alert_relabel_configs: [{ action: 'drop' }] }, {}], [], undefined],
])('a Prometheus that %s', async (_, named, alertmanagers, relabelling) => {
  const yaml = stringify({ global: { evaluation_interval: '1m' }, alerting: { alertmanagers: named } });
  server.handler = () => ({ data: { yaml, activeAlertmanagers: [] } });
  const sending = await openEngine({ type: 'prometheus', url: server.url }, home).sending();
  expect(sending).toEqual({ alertmanagers, relabelling, externalLabels: {} });
});

describe('a file of routes', () => {
  const file = join(home, 'routes.yml');
  const TEXT = [
    'route:',
    '  receiver: nobody',
    '  routes:',
    '    - match: {code: 500, up: true}',
    '      continue: no',
    '    - matchers: [team = edge]',
    '      receiver: pager',
    '      mute_time_intervals: [always]',
    'receivers: [{name: nobody}, {name: pager, webhook_configs: [{url: "http://10.9.8.7"}]}]',
    'time_intervals: [{name: always, time_intervals: [{months: ["January:june", "7:12"], weekdays: ["Sunday:Saturday"]}]}]',
  ].join('\n');

  test('stands in for the live ones, and gives the line', async () => {
    writeFileSync(file, `\uFEFF${TEXT.replaceAll('\n', '\r\n')}`);
    const problemOf = async (labels: object) => (await fateOf([set(labels)], {}, { routesFile: file })).problems;
    expect(await problemOf({ team: 'edge' })).toMatchObject([{ code: 'muted', weight: 'broken', file, line: 6 }]);
    expect(await problemOf({ code: '500', up: 'true' })).toMatchObject([{ code: 'routed_to_nobody', line: 4 }]);
  });

  test('says so if the silences could not be read', async () => {
    writeFileSync(file, stringify(configOf({})));
    const sending = { alertmanagers: [`http://127.0.0.1:${await reservePort()}`], externalLabels: {}, relabelling: [] };
    const { said, unreadable } = await fateOf(edge, {}, { routesFile: file, sending });
    expect([said, unreadable]).toEqual(['routed silences_unread', undefined]);
    expect((await fateOf(edge, {}, { routesFile: file })).said).toBe('routed');
  });

  test.each([
    [TEXT.replace('matchers:', 'matcher:'), /routes.yml:6: .*no such key/],
    [`${TEXT}\ninhibit_rules: [{target_matcher: [a=b]}]`, /routes.yml:11: .*no such key/],
    [TEXT.replace('team = edge', 'team =~ (edge'), /routes.yml:6: .*pattern of this route/],
    [TEXT.replace('receiver: pager', 'receiver: pagre'), /routes.yml:7: .*no receiver that exists/],
    [TEXT.replace('[always]', '[never]'), /routes.yml:6: .*time interval/],
    [TEXT.replace('team = edge', 'team'), /routes.yml:6: .*not a matcher/],
    [TEXT.replace('  routes:', '\troutes:'), /routes.yml:3: This is not valid YAML/],
    ['groups: []', /route: This is not as Alertmanager's configuration has it/],
    ['', /This is not as Alertmanager's configuration has it/],
  ])('that is wrong is refused with its line (%#)', (text, message) => {
    writeFileSync(file, text);
    expect(() => readRoutesFile(file)).toThrow(message);
  });
});
