import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { serve, type Loopback } from '../support/loopback.js';
import { readAlerts, sourcesOf, statesOf } from './support.js';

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
    [{ options: { silenced: { '*': null } } }, 'silenced'],
    [{ matching_downtimes: [{ scope: ['host:db'] }] }, 'firing'],
  ])('with %j the alert is %s', async (rest, state) => {
    server.handler = () => monitor('Alert', rest);
    expect(await statesOf(source({ monitor_id: 7 }))).toEqual([state]);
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

test('Grafana is read under its path, and a rule that could not be evaluated is no alert', async () => {
  const alert = (alertname: string, status = {}) => ({
    labels: { alertname, target: 'proxy-1' },
    startsAt: AT,
    status: { state: 'active', ...status },
  });
  server.handler = () => [alert('DatasourceError'), alert('DatasourceNoData'), alert('Down', { mutedBy: ['night'] })];
  expect(await statesOf({ type: 'alertmanager', url: `${server.url}/api/alertmanager/grafana/` })).toEqual(['muted']);
  expect(server.requests[0]!.url.pathname).toBe('/api/alertmanager/grafana/api/v2/alerts');
});

test('a Prometheus-compatible store that warns of missing data gives no sample', async () => {
  const data = { resultType: 'vector', result: [{ value: [1, '1'] }] };
  server.handler = () => ({ status: 'success', warnings: ['store eu-1 did not answer'], data });
  const { probe } = sourcesOf({ probe: { type: 'prometheus', url: server.url, query: 'up' } });
  expect(await probe.read()).toMatchObject({ status: 'unknown', detail: PARTIAL });
});
