import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { AlertLog } from '../../src/journal/alert-log.js';
import { alertSourceWarnings } from '../../src/sources/open-sources.js';
import { serve, type Loopback } from '../support/loopback.js';
import { home, readAlerts, sourcesOf, statesInDrill, statesOf, targetWith } from './support.js';

const AT = '2027-01-05T15:00:09Z';
const PARTIAL = 'gave a partial result';

let server: Loopback;
beforeEach(async () => {
  server = await serve();
  for (const name of ['PAGERDUTY_TOKEN', 'DD_API_KEY', 'DD_APP_KEY']) vi.stubEnv(name, name.toLowerCase());
});
afterEach(() => server.stop());

describe('PagerDuty', () => {
  const source = () => ({ type: 'pagerduty', url: server.url, service_ids: 'PX1' });
  const incident = (title: string, status: string) => ({ id: title + status, title, status, created_at: AT });
  const openedBy = (type: string) => ({ first_trigger_log_entry: { channel: { type } } });
  function open(title: string, rest = {}, details = {}) {
    const incidents = [{ ...incident(title, 'triggered'), ...rest }];
    server.handler = ({ url }) =>
      url.pathname.endsWith('/alerts') ? { alerts: [{ body: { details } }] } : { incidents, more: false };
  }

  test('an incident of low urgency fired, and pages nobody', async () => {
    const fired = { state: 'firing', beganAt: Date.parse(AT), name: 'NodeDown' };
    open('[FIRING:1] NodeDown (proxy-1)', { urgency: 'low' });
    expect(await readAlerts(source())).toEqual({ status: 'read', alerts: [{ ...fired, pagesNobody: true }] });
    open('[FIRING:1] NodeDown (proxy-1)', { urgency: 'high' });
    expect(await readAlerts(source())).toEqual({ status: 'read', alerts: [fired] });
  });

  test.each([
    ['NodeDown: pods pending on node-b', {}, ['firing']],
    ['[FIRING:1] DatasourceError (node-b NodeDown)', {}, ['rule_error']],
    ['[FIRING:1] NodeDown (node-b)', { firing: 'Annotations:\n - grafana_state_reason = Error' }, ['rule_error']],
    ['[RESOLVED] NodeDown (node-b)', {}, ['unrecognised']],
    ['[TEST] NodeDown on node-b', {}, ['unrecognised']],
    ['HighLatency on node-b, NodeDown on node-a', {}, []],
    ['HighLatency on node-a, NodeDown on node-b', {}, ['firing']],
    ['NodeDown on db, see https://wiki.example/node-b', {}, []],
  ])('an open incident %j with the details %j is %j', async (title, details, states) => {
    open(title, openedBy('api'), details);
    expect(await statesOf({ ...source(), match: ['NodeDown', 'node-b'] })).toEqual(states);
  });

  test.each([
    ['[FIRING:1] NodeDown (node-b)', {}, 'firing'],
    ['NodeDown on node-b', {}, 'firing'],
    ['Alert rule NodeDown for node-b is disabled', {}, 'unrecognised'],
    ['[BEHOBEN] NodeDown node-b', {}, 'unrecognised'],
    ['[AUSGELÖST] NodeDown node-b', { firing_when: 'ausgelöst' }, 'firing'],
    ['[BEHOBEN] NodeDown node-b', { firing_when: 'NodeDown', resolved_when: 'behoben' }, 'unrecognised'],
  ])('an incident that the e-mail %j opened is, with %j, %s', async (title, settings, state) => {
    open(title, openedBy('email'));
    expect(await statesOf({ ...source(), match: ['NodeDown', 'node-b'], ...settings })).toEqual([state]);
    expect(server.requests[0]!.url.searchParams.get('include[]')).toBe('first_trigger_log_entries');
  });

  test("words of match may be an address, or in the service's name", async () => {
    open('ProbeFailed https://edge.example/health', { service: { summary: 'Edge proxies' }, ...openedBy('api') });
    expect(await statesOf({ ...source(), match: ['proxies', 'https://edge.example/health'] })).toEqual(['firing']);
  });

  test("a drill counts only the incident with its run's code", async () => {
    open('[FIRING:1] SmithDrill (K7M2QX proxy-1)');
    expect(await statesInDrill(source(), 'K7M2QX')).toEqual(['firing']);
    expect(await statesInDrill(source(), 'W4N9TB')).toEqual([]);
  });

  const user = (summary: string) => ({ type: 'user_reference', summary });
  const notify = (name: string, status = 'success') => ({
    type: 'notify_log_entry',
    created_at: AT,
    user: user(name),
    channel: { notification: { status, address: '+1 555 0100' } },
  });
  const acknowledge = (agent: object, created_at: string) => ({ type: 'acknowledge_log_entry', created_at, agent });
  function logged(...pages: object[][]) {
    open('proxy-1 is down');
    const others = server.handler;
    server.handler = (request, response) => {
      if (!request.url.pathname.endsWith('/log_entries')) return others(request, response);
      const log_entries = pages[request.url.searchParams.get('offset') === '0' ? 0 : 1];
      return { log_entries, more: log_entries !== pages.at(-1) };
    };
  }

  test('names who was notified and who first acknowledged, and no address', async () => {
    logged(
      [
        acknowledge(user('Second'), '2027-01-05T15:09:00Z'),
        acknowledge(user('First\u001b\nCall'), '2027-01-05T15:02:00Z'),
      ],
      [
        acknowledge({ type: 'service_reference', summary: 'A script' }, AT),
        ...[notify('First Call'), notify('First Call'), notify('new@example.test'), notify('Unreached', 'bounced')],
      ],
    );
    const people = {
      notified: ['First Call', 'an unnamed user'],
      acknowledged: { by: 'First Call', at: Date.parse('2027-01-05T15:02:00Z') },
    };
    const value = await readAlerts(source());
    expect(value).toEqual({ status: 'read', alerts: [{ state: 'firing', beganAt: Date.parse(AT), ...people }] });

    // A log that is closed to Smith leaves the alert standing, and one that is read after the restore still counts.
    open('proxy-1 is down');
    const at = { startedAt: Date.parse(AT), endedAt: Date.parse(AT) };
    const log = new AlertLog({ name: 'pagerduty', showsDelivery: true, shows: 'states' }, at.startedAt);
    log.add({ ...at, value: await readAlerts(source()) });
    expect(log.trace.seen_at).toBe(at.endedAt);
    expect(log.trace).not.toHaveProperty('notified');
    log.addAfter({ ...at, value });
    expect(log.trace).toMatchObject(people);
  });

  test("with until_acknowledged, only a person's acknowledgement counts", async () => {
    const states = () => statesOf({ ...source(), until_acknowledged: true });
    logged([notify('First Call'), acknowledge({ type: 'service_reference', summary: 'A script' }, AT)]);
    expect(await states()).toEqual(['unacknowledged']);
    logged([acknowledge(user('First Call'), AT)]);
    expect(await states()).toEqual(['firing']);
    open('proxy-1 is down');
    expect(await states()).toEqual(expect.stringContaining('form of its API'));
  });

  test('lists open incidents of any age to the last page, and resolved ones', async () => {
    server.handler = ({ url: { searchParams } }) => {
      if (searchParams.has('since')) return { incidents: [incident('proxy-1 down', 'resolved')], more: false };
      if (searchParams.get('offset') === '0') return { incidents: [incident('db down', 'triggered')], more: true };
      return { incidents: [incident('proxy-1 down', 'acknowledged')], more: false };
    };
    expect(await statesOf(source())).toEqual(['firing', 'resolved']);
    const { url, headers } = server.requests[0]!;
    expect(Object.fromEntries(url.searchParams)).toMatchObject({ date_range: 'all', 'service_ids[]': 'PX1' });
    expect(headers.authorization).toBe('Token token=pagerduty_token');
  });

  test('an empty page with more to come, or pages without end, are not "no alerts"', async () => {
    server.handler = () => ({ incidents: [], more: true });
    expect(await statesOf(source())).toBe(PARTIAL);
    server.handler = () => ({ incidents: [incident('db down', 'triggered')], more: true });
    expect(await statesOf(source())).toMatch(/more than 20 pages/);
  });
});

describe('Splunk', () => {
  const source = () => ({ type: 'splunk', url: server.url, search: 'index=alerts' });

  test('searches from the given time, on an older server too', async () => {
    const results = [{ _time: AT, target: 'proxy-1', status: 'Resolved' }];
    server.handler = ({ url }, response) =>
      url.pathname.includes('v2') ? void response.writeHead(404).end() : { results };
    expect(await statesOf(source(), 1_800_000_000_500)).toEqual(['resolved']);
    expect(Object.fromEntries(new URLSearchParams(server.requests[1]!.body))).toMatchObject({
      search: 'search index=alerts',
      earliest_time: '1800000000',
      allow_partial_results: 'false',
    });
  });

  test.each([{ preview: true }, { messages: [{ type: 'WARN' }] }])('%j is a partial result', async (flaw) => {
    server.handler = () => ({ results: [], ...flaw });
    expect(await statesOf(source())).toBe(PARTIAL);
  });

  test("Smith's own announcement is no alert, even once a SIEM has taken it in", async () => {
    server.handler = () => ({ results: [{ _time: AT, _raw: '🕴️ Smith — starting on proxy-1' }] });
    expect(await statesOf(source())).toEqual([]);
  });
});

describe('Elasticsearch', () => {
  const source = () => ({ type: 'elasticsearch', url: server.url, index: 'alerts' });
  const whole = { timed_out: false, _shards: { total: 2, failed: 0 }, hits: { total: { value: 0 }, hits: [] } };

  test.each([
    { timed_out: true },
    { _shards: { total: 2, failed: 1 } },
    { _shards: { total: 2, successful: 1, failed: 0 } },
    { _clusters: { total: 2, successful: 1 } },
    { hits: { total: { value: 3 }, hits: [] } },
  ])('%j is a partial result', async (flaw) => {
    server.handler = () => ({ ...whole, ...flaw });
    expect(await statesOf(source())).toBe(PARTIAL);
  });

  test('an alert that was only updated keeps the time at which it began', async () => {
    const _source = { 'kibana.alert.start': AT, host: { name: 'proxy-1' } };
    server.handler = () => ({
      ...whole,
      hits: { total: { value: 1 }, hits: [{ _source, sort: [Date.parse(AT) + 9e6] }] },
    });
    expect(await readAlerts(source())).toMatchObject({ alerts: [{ beganAt: Date.parse(AT) }] });
  });
});

describe('Datadog', () => {
  const source = (settings: object) => ({ type: 'datadog', url: server.url, ...settings });
  const monitor = (status: string, rest = {}) => ({
    overall_state: 'Alert',
    state: { groups: { 'env:a,host:proxy-1': { status }, 'env:a,host:db': { status: 'Alert' } } },
    ...rest,
  });

  test.each([
    ['OK', 'up'],
    ['Warn', 'degraded'],
    ['Alert', 'down'],
    ['No Data', 'unknown'],
  ])('a group that is %s is %s, whatever the other groups are', async (word, status) => {
    server.handler = () => monitor(word);
    const probe = source({ monitor_id: 7, group: 'host:proxy-1, env:a' });
    expect(await sourcesOf({ probe }).probe.read()).toMatchObject({ status });
    expect(server.requests[0]!.headers).toMatchObject({
      'dd-api-key': 'dd_api_key',
      'dd-application-key': 'dd_app_key',
    });
  });

  test('a healthy service is dated before its last evaluation, not when it was read', async () => {
    server.handler = () => ({ overall_state: 'OK' });
    const { service } = sourcesOf({ service_probe: source({ monitor_id: 7, evaluation_seconds: 10 }) });
    const isEarly = (at: number) => at % 10_000 === 0 && at <= Date.now() - 10_000;
    expect(await service.read()).toMatchObject({ status: 'up', sampledAt: expect.toSatisfy(isEarly) });
  });

  test.each([
    [{ matching_downtimes: [{ scope: ['host:proxy-1'] }] }, 'silenced'],
    [{ matching_downtimes: [{ scope: ['team:edge'], groups: ['host:proxy-1'] }] }, 'silenced'],
    [{ matching_downtimes: [{ scope: ['team:edge'], groups: ['host:db'] }] }, 'firing'],
    [{ matching_downtimes: [{ scope: ['team:edge'] }] }, 'silenced'],
    [{ matching_downtimes: [{ scope: ['*'], active: false }] }, 'firing'],
    [{ draft_status: 'draft' }, 'muted'],
    [{ options: { silenced: { '*': null } } }, 'silenced'],
    [{ matching_downtimes: [{ scope: ['host:db'] }] }, 'firing'],
  ])('with %j the alert is %s', async (rest, state) => {
    server.handler = () => monitor('Alert', rest);
    expect(await statesOf(source({ monitor_id: 7 }))).toEqual([state]);
  });

  test.each([
    [['total'], {}, ['firing']],
    [['*'], {}, ['firing']],
    [['service:proxy'], {}, ['firing']],
    [['host:node-b'], { multi: false }, ['firing']],
    [['host:db'], { multi: true }, []],
    [['service:proxy', 'service:db'], {}, []],
  ])('monitor_id alone, with the groups %j and %j, gives %j, or doctor says why not', async (names, rest, states) => {
    const groups = Object.fromEntries(names.map((name) => [name, { status: 'Alert' }]));
    server.handler = () => ({ overall_state: 'Alert', state: { groups }, ...rest });
    const alert_source = source({ monitor_id: 7 });
    expect(await statesOf(alert_source)).toEqual(states);
    expect(await alertSourceWarnings(targetWith({ alert_source }), 0, home)).toEqual(
      states.length > 0 ? [] : [expect.stringMatching(/No group/)],
    );
  });

  test("a monitor's tag does not speak for a group that has another value", async () => {
    server.handler = () => monitor('OK', { tags: ['host:proxy-1', 'team:edge'] });
    expect(await statesOf(source({ monitor_id: 7, match: { host: 'proxy-1' } }))).toEqual([]);
    expect(await statesOf(source({ monitor_id: 7, match: { host: 'db', team: 'edge' } }))).toEqual(['firing']);
  });

  test.each([
    ['Proxy: errors > 5%', 'Proxy: errors > 5%'],
    ['db.internal.example is down', undefined],
    ['ip-10-0-0-7 is down', undefined],
    ['node-b:9100', undefined],
  ])('the name %j is kept as %j', async (written, name) => {
    server.handler = () => monitor('Alert', { name: written });
    expect(await readAlerts(source({ monitor_id: 7 }))).toEqual({
      status: 'read',
      alerts: [{ state: 'firing', beganAt: null, name }],
    });
  });

  test('a query is read to its last page, and one that finds no monitor is not "no alerts"', async () => {
    server.handler = ({ url }) => {
      const page = url.searchParams.get('page');
      return page
        ? { monitors: [{ id: 7, status: page === '1' ? 'Alert' : 'OK' }], metadata: { page_count: 2 } }
        : monitor('Alert');
    };
    expect(await statesOf(source({ query: 'tag:edge', match: { host: 'proxy-1' } }))).toEqual(['firing']);
    server.handler = () => ({ monitors: [], metadata: { page_count: 0 } });
    expect(await statesOf(source({ query: 'tag:typo' }))).toMatch(/no monitor/);
  });
});

describe('Grafana, and newer Alertmanagers', () => {
  const source = () => ({ type: 'alertmanager', url: `${server.url}/api/alertmanager/grafana/` });
  const alert = (alertname: string, status = {}, annotations = {}) => ({
    labels: { alertname, target: 'proxy-1' },
    annotations,
    fingerprint: 'f1',
    receivers: [{ name: 'chat' }, { name: 'pager' }],
    startsAt: AT,
    status: { state: 'active', ...status },
  });
  function show(alerts: object[], groups: object[] = [], statusCode = 403) {
    server.handler = ({ url }, response) => {
      if (url.pathname.endsWith('/status')) return void response.writeHead(statusCode).end();
      return url.pathname.endsWith('/groups') ? groups : alerts;
    };
  }

  test.each([
    [alert('Down'), 'firing'],
    [alert('Down', {}, { runbook: 'On DatasourceError, call us' }), 'firing'],
    [alert('Down', { mutedBy: ['night'] }), 'muted'],
    [alert('DatasourceError'), 'rule_error'],
    [alert('DatasourceNoData'), 'rule_error'],
    [alert('Down', {}, { grafana_state_reason: 'Error' }), 'rule_error'],
    [alert('Down', {}, { grafana_state_reason: 'NoData, KeepLast' }), 'rule_error'],
  ])('under its path, %j is %s', async (listed, state) => {
    show([listed]);
    expect(await statesOf(source())).toEqual([state]);
    expect(server.requests.map(({ url }) => url.pathname)).toContain('/api/alertmanager/grafana/api/v2/alerts');
  });

  test('an alert is muted when its groups say so of every receiver', async () => {
    const group = (name: string, mutedBy: string[]) => ({ receiver: { name }, alerts: [alert('Down', { mutedBy })] });
    show([alert('Down')], [group('chat', ['night']), group('pager', ['night'])]);
    expect(await statesOf(source())).toEqual(['muted']);
    show([alert('Down')], [group('chat', ['night']), group('pager', [])]);
    expect(await statesOf(source())).toEqual(['firing']);
    expect(await statesOf({ ...source(), receiver: 'chat' })).toEqual(['muted']);
  });

  test('a status that is only for admins is no cause for a warning, and one that fails is not "not shown"', async () => {
    show([alert('Down')]);
    expect(await alertSourceWarnings(targetWith({ alert_source: source() }), 0, home)).toEqual([]);
    show([alert('Down')], [], 503);
    expect(await statesOf(source())).toBe('answered HTTP 503');
  });
});

test('a Prometheus-compatible store that warns of missing data gives no sample', async () => {
  const data = { resultType: 'vector', result: [{ value: [1, '1'] }] };
  server.handler = () => ({ status: 'success', warnings: ['store eu-1 did not answer'], data });
  const { probe } = sourcesOf({ probe: { type: 'prometheus', url: server.url, query: 'up' } });
  expect(await probe.read()).toMatchObject({ status: 'unknown', detail: PARTIAL });
});
