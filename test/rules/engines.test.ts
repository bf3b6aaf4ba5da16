import { describe, expect, onTestFinished, test } from 'vitest';
import { openEngine, ruleSourceSchema } from '../../src/rules/engines/engine-kinds.js';
import { scan } from '../../src/rules/scan/scan.js';
import { type Asked, serve } from '../support/loopback.js';

/** A number is a status. A path with no reply is 404. */
async function serverOf(replies: Record<string, object | ((asked: Asked) => object | number)>) {
  const server = await serve((asked, response) => {
    const given = replies[asked.url.pathname] ?? 404;
    const reply = typeof given === 'function' ? given(asked) : given;
    return typeof reply === 'number' ? void response.writeHead(reply).end() : reply;
  });
  onTestFinished(server.stop);
  return server;
}
const listOf = (...rules: object[]) => ({
  status: 'success',
  data: {
    groups: [
      {
        name: 'g',
        file: 'Edge',
        interval: 60,
        rules: rules.map((rule) => ({ type: 'alerting', health: 'ok', query: 'up == 0', ...rule })),
      },
    ],
  },
});
const vectorOf = (...result: object[]) => ({ status: 'success', data: { resultType: 'vector', result } });
const ONE = vectorOf({ metric: {}, value: [1, '1'] });
const scanOf = (type: string, url: string) => scan({ servers: [{ name: 'it', source: { type, url } }], home: '.' });
const firingIn = async (type: string, url: string) =>
  (await scanOf(type, url)).result.rules.map(({ name, firing, problems }) =>
    [
      name,
      firing,
      ...problems.filter(({ stage, weight }) => stage === 'firing' && weight !== 'note').map(({ code }) => code),
    ].join(' '),
  );

describe('rule_source', () => {
  test.each([
    [{ type: 'Prometheus', url: 'http://127.0.0.1:1' }, true],
    [{ type: 'vmalert', url_env: 'RULER', datasource: { url_env: 'STORE' } }, true],
    [{ type: 'grafana', url_env: 'GRAFANA', token_env: 'TOKEN' }, true],
    [{ type: 'grafana' }, false],
    [{ type: 'nagios', url_env: 'RULER' }, false],
    [{ type: 'prometheus', url_env: 'RULER', datasource: { url_env: 'STORE' } }, false],
  ])('%j is accepted: %s', (source, isSound) => {
    expect(ruleSourceSchema.safeParse(source).success).toBe(isSound);
  });
});

describe("the engines that serve Prometheus's API", () => {
  test('give a rule the hash that its records hold', async () => {
    const { url } = await serverOf({
      '/api/v1/rules': listOf({ name: 'Down', duration: 30, labels: { b: '1', a: '2' } }),
    });
    const [rule] = await openEngine({ type: 'prometheus', url }, '.').rules();
    expect(rule!.hash).toBe('9b85c81121eaf0b7985b8c053929f5a4426a51d13448a1a2ae85913a4737361c');
  });

  test("allow for the server's query offset", async () => {
    const yaml = 'global: { evaluation_interval: 1m, rule_query_offset: 1m30s }';
    const { url } = await serverOf({
      '/api/v1/rules': listOf({ name: 'Down' }),
      '/api/v1/status/config': { data: { yaml } },
    });
    expect(await openEngine({ type: 'prometheus', url }, '.').rules()).toMatchObject([{ queryOffsetSeconds: 90 }]);
  });

  test('leave the rules of a ruler with no queries, such as Loki, unknown', async () => {
    const { url } = await serverOf({
      '/prometheus/api/v1/rules': listOf({ name: 'Logins', query: 'rate({app="a"} |= "denied" [1m]) > 1' }),
    });
    expect(await firingIn('prometheus', `${url}/prometheus`)).toEqual(['Logins unknown no_query_api']);
  });

  test('take no partial list of rules from Thanos', async () => {
    const { url } = await serverOf({
      '/api/v1/rules': { ...listOf({ name: 'Down' }), warnings: ['a ruler did not answer'] },
    });
    expect((await scanOf('prometheus', url)).result).toMatchObject({ rules: [], unreadable: [{ server: 'it' }] });
  });

  test.each([
    ['fails', 503],
    ['answers in part', { ...vectorOf(), warnings: ['a store did not answer'] }],
  ])('call no rule broken when the server %s, and soon stop asking', async (_, reply) => {
    const rules = Array.from({ length: 50 }, (_, at) => ({ name: `Rule${at}`, query: `metric_${at} > 1` }));
    const server = await serverOf({
      '/api/v1/rules': listOf(...rules),
      '/api/v1/query': ({ url }) => (url.search.includes('metric_') ? reply : ONE),
    });
    const { result } = await scanOf('prometheus', server.url);
    expect(result.rules.map(({ firing }) => firing)).toEqual(rules.map(() => 'unknown'));
    expect(result.unreadable).toHaveLength(1);
    expect(server.requests.length).toBeLessThan(20);
  });

  test('call no rule broken on a server that has scraped nothing yet', async () => {
    const { url } = await serverOf({
      '/api/v1/rules': listOf({ name: 'Down', query: 'up{job="a"} == 0' }, { name: 'Load', query: 'node_load1 > 4' }),
      '/api/v1/query': ({ url }) => (url.search.includes('time') && !url.search.includes('_time') ? ONE : vectorOf()),
      '/api/v1/label/__name__/values': { status: 'success', data: [] },
      '/api/v1/label/job/values': { status: 'success', data: [] },
    });
    expect(await firingIn('prometheus', url)).toEqual(['Down unknown no_such_metric', 'Load unknown no_such_metric']);
  });
});

describe('Grafana', () => {
  const alert = (state: string) => ({
    labels: {},
    annotations: {},
    state,
    activeAt: '0001-01-01T00:00:00Z',
    value: '',
  });
  const listed = listOf(
    { name: 'Quiet', alerts: [alert('Normal'), alert('Normal (NoData)')] },
    { name: 'Loud', alerts: [alert('Alerting')] },
    { name: 'Paused' },
    { name: 'Empty', health: 'nodata', alerts: [alert('NoData')] },
    { name: 'Failing', health: 'error', lastError: 'dial tcp 10.0.0.1:9090: refused', alerts: [alert('Error')] },
  );
  const grafanaWith = (threshold: number) => {
    const defined = (title: string) => ({
      grafana_alert: { title, is_paused: title === 'Paused', data: [{ model: { threshold } }] },
    });
    return serverOf({
      '/api/prometheus/grafana/api/v1/rules': listed,
      '/api/ruler/grafana/api/v1/rules': { Edge: [{ name: 'g', rules: ['Quiet', 'Paused'].map(defined) }] },
    });
  };

  test('is taken at its word, and all else is unknown', async () => {
    const { url } = await grafanaWith(1);
    expect(await firingIn('grafana', url)).toEqual([
      'Quiet unknown no_query_api',
      'Loud possible',
      'Paused impossible no_query_api rule_paused',
      'Empty doubtful no_query_api no_data',
      'Failing doubtful no_query_api evaluation_fails',
    ]);
    const { result, basis } = await scanOf('grafana', url);
    expect(JSON.stringify(result)).not.toContain('10.0.0.1');
    expect(basis.get(result.rules[0]!)!.alerts.sets).toEqual([
      { labels: { alertname: 'Quiet', grafana_folder: 'Edge' }, unknown: [], isOpen: true },
    ]);
  });

  test("has a rule's threshold in its hash", async () => {
    const hashAt = async (threshold: number) =>
      (await openEngine({ type: 'grafana', url: (await grafanaWith(threshold)).url }, '.').rules())[0]!.hash;
    expect(await hashAt(1)).toBe(await hashAt(1));
    expect(await hashAt(1)).not.toBe(await hashAt(2));
  });
});
