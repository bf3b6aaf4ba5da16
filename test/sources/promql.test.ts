import { expect, test } from 'vitest';
import { promqlMistakes } from '../../src/sources/prometheus/advice.js';
import { selectorsIn, withMatchers } from '../../src/sources/prometheus/promql.js';
import { sourcesOf, targetWith } from './support.js';

const prometheus = (settings: object) => ({ type: 'prometheus', url: 'http://127.0.0.1', ...settings });

test.each([
  ['up{job="a}b", x=~\'y|z\'} == bool 1', ['up{job="a}b", x=~\'y|z\'}']],
  ['sum by (job) (a:b) / on(job) group_left count(order{on="offset"}) without (x)', ['a:b', 'order{on="offset"}']],
  ['rate(errors[5m]) < bool 1e-3 and {__name__="up"} # why', ['errors', '{__name__="up"}']],
  ['now - then offset 5m > 1', ['now']],
  ['up offset 5m', []],
  ['vector(1)', []],
  ['sum(http.requests{a="b.c"}) > bool 0.5', ['http.requests{a="b.c"}']],
  ['range_median(a) keep_metric_names if b > 1 default 0', ['a', 'b']],
])('the samples behind %s are those of %j', (query, selectors) => expect(selectorsIn(query)).toEqual(selectors));

test('matchers are added to every selector, and their values stay text', () => {
  expect(withMatchers('sum by (job) (rate(a[1m])) / b{x="y"} > c{} offset 1h', { node: 'b"}' })).toBe(
    'sum by (job) (rate(a{node="b\\"}"}[1m])) / b{node="b\\"}", x="y"} > c{node="b\\"}"} offset 1h',
  );
});

test.each([
  [{ query: 'vector(1)' }, /freshness_query/],
  [{ down_when: 'up offset 1m == 0' }, /freshness_query/],
  [{ query: 'up', down_when: 'up == 0' }, /Keep one/],
  [{}, /down_when/],
])('%j is refused', (settings, fix) => expect(() => sourcesOf({ probe: prometheus(settings) })).toThrow(fix));

test.each([
  [{ query: 'up{job="a" == 1' }, ['probe.query: This stops being PromQL at character 12.']],
  [{ down_when: 'a > 1\n  and b )' }, ['probe.down_when: This stops being PromQL at line 2, character 9.']],
  [
    { query: 'up', freshness_query: 'timestamp(up' },
    ['probe.freshness_query: This stops being PromQL at character 13.'],
  ],
  [{ down_when: '(up == bool 0)' }, [expect.stringMatching(/always down/)]],
  [{ query: 'up default 0' }, [expect.stringMatching(/character 4/)]],
  [{ query: 'up default 0', dialect: 'metricsql' }, []],
  [{ down_when: '(up == bool 0) == 1' }, []],
  [{ down_when: 'holt_winters(load[1m], 0.1, 0.1) > 4' }, []],
])('%j loads, and validate warns %j', (settings, warnings) => {
  const flaws = promqlMistakes(targetWith({ probe: prometheus(settings) }));
  expect(flaws.map(({ path, message }) => `${path.join('.')}: ${message}`)).toEqual(warnings);
});

const TIMING = {
  poll_interval_seconds: 10,
  service_poll_interval_seconds: 1,
  baseline_samples: 3,
  detect_sla_seconds: 90,
  min_hold_seconds: 0,
  restore_timeout_seconds: 300,
};

test.each([
  ['service', 'rate(errors[1m]) > 1', {}, [/looks back 60 s.*hide a short outage/]],
  ['service', 'rate(errors[1m]) > 1', { min_hold_seconds: 60 }, []],
  ['service', 'irate(errors[5m]) > 1', {}, []],
  ['probe', 'rate(errors[1m]) > 1', {}, []],
  ['probe', 'increase(errors[5m]) > 0', {}, [/detection SLA of 90 s/, /300 s for confirming recovery/]],
  ['probe', 'max_over_time(up[1w:1m]) < 1', {}, [/604800 s/, /recovery/]],
])('as the %s, %s with %j has the caveats %s', (role, down_when, settings, caveats) => {
  const spec = prometheus({ down_when });
  const sources = sourcesOf({ probe: spec, service_probe: spec, ...TIMING, ...settings });
  expect(sources[role].caveats).toEqual(caveats.map((caveat) => expect.stringMatching(caveat)));
});

test('only a source that is cheap to read may be polled faster than the target says', () => {
  const fastest = (settings: object) => sourcesOf({ ...TIMING, ...settings }).probe.fastestPollSeconds;
  expect(fastest({ probe: prometheus({ query: 'up' }) })).toBe(0.5);
  expect(fastest({ probe: prometheus({ query: 'up' }), poll_interval_seconds: 0.1 })).toBe(0.1);
  expect(fastest({ snapshot_source: { type: 'file', path: 'health.json' } })).toBe(0.5);
  expect(fastest({ snapshot_source: { type: 'command', run: ['./health'] } })).toBe(10);
  expect(fastest({ probe: { type: 'datadog', monitor_id: 7 } })).toBe(10);
});

test('a selector is not given a matcher that it has already', () => {
  expect(withMatchers('up{job="auth"} + a{job!="auth"} + b{job="auth", node="b"}', { node: 'b', job: 'auth' })).toBe(
    'up{node="b", job="auth"} + a{node="b", job="auth", job!="auth"} + b{job="auth", node="b"}',
  );
});
