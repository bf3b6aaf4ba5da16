import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { selectorsIn } from '../../src/adapters/sources/promql.js';
import { serve } from '../support/loopback.js';
import { has } from '../support/programs.js';
import { until } from '../support/wait.js';
import { startPrometheus } from './servers.js';
import { sourcesOf } from '../sources/support.js';

test.each([
  ['up{job="a}b", x=~\'y|z\'} == bool 1', ['up{job="a}b", x=~\'y|z\'}']],
  ['sum by (job) (a:b) / on(job) group_left count(order{on="offset"}) without (x)', ['a:b', 'order{on="offset"}']],
  ['rate(errors[5m]) < bool 1e-3 and {__name__="up"} # why', ['errors', '{__name__="up"}']],
  ['up offset 5m', []],
  ['vector(1)', []],
])('the samples behind %s are those of %j', (query, selectors) => expect(selectorsIn(query)).toEqual(selectors));

test('a query whose samples cannot be dated needs a freshness_query', () => {
  const probe = { type: 'prometheus', url: 'http://127.0.0.1', query: 'vector(1)' };
  expect(() => sourcesOf({ probe })).toThrow(/freshness_query/);
});

describe.skipIf(!has('prometheus'))('a real Prometheus', () => {
  const frozenAt = Date.now() - 20_000;
  const metrics = ['node{n="a"} 1', 'node{n="b"} 0', 'half 0.5', 'many 7', 'void NaN', `frozen 1 ${frozenAt}`, ''];
  let exporter, prometheus;

  const read = (query: string, settings = {}, target = {}) =>
    sourcesOf({ probe: { type: 'prometheus', url: prometheus.url, query, ...settings }, ...target }).probe.read();

  beforeAll(async () => {
    exporter = await serve(
      (_, response) => void response.setHeader('content-type', 'text/plain').end(metrics.join('\n')),
    );
    const static_configs = [{ targets: [`127.0.0.1:${exporter.port}`] }];
    prometheus = await startPrometheus({
      scrape_configs: [{ job_name: 'nodes', scrape_interval: '1s', static_configs }],
    });
    await until('the first scrape', async () => (await read('node')).status !== 'unknown');
  });
  afterAll(() => Promise.all([prometheus.stop(), exporter.stop()]));

  test.each([
    ['node{n="a"}', { status: 'up' }],
    ['min(node)', { status: 'down' }],
    ['node', { status: 'degraded' }],
    ['half', { status: 'degraded' }],
    ['scalar(many > bool 0)', { status: 'up' }],
    ['misspelt', { status: 'unknown', cause: 'missing' }],
    ['misspelt or vector(1)', { status: 'unknown', cause: 'missing' }],
    ['void', { status: 'unknown', cause: 'missing' }],
    ['many', { status: 'unknown', detail: expect.stringMatching(/outside 0 to 1/) }],
    ['node[1m]', { status: 'unknown', detail: expect.stringMatching(/range/) }],
    ['node{', { status: 'unknown', detail: expect.stringMatching(/check the query/) }],
  ])('%s gives %j', async (query, sample) => expect(await read(query)).toMatchObject(sample));

  test.each(['frozen', 'min(frozen) == bool 1', 'last_over_time(frozen[5m])', 'frozen * on() group_left node{n="a"}'])(
    '%s has the time of its oldest scrape, not that of the query',
    async (query) => expect(await read(query)).toEqual({ status: 'up', sampledAt: frozenAt, latencyMs: null }),
  );

  test('a set that one new scrape has turned degraded is dated by that scrape', async () => {
    const sample = await read('frozen or node{n="b"}');
    expect(sample.status === 'degraded' && sample.sampledAt).toBeGreaterThan(frozenAt);
  });

  test('a series that stopped updating is stale, though Prometheus still serves it', async () => {
    const strict = { max_sample_age_seconds: 15 };
    expect(await read('frozen', {}, strict)).toMatchObject({ cause: 'stale' });
    expect(await read('vector(1)', { freshness_query: 'timestamp(frozen)' }, strict)).toMatchObject({ cause: 'stale' });
  });
});
