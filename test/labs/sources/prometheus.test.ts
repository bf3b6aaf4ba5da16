import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { probeWarnings } from '../../../src/sources/open-sources.js';
import { home, sourcesOf, targetWith } from '../../sources/support.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { startStore, STORES } from './stores.js';

const said = (sample) => (sample.status === 'unknown' ? `unknown: ${sample.detail}` : sample.status);

for (const program of STORES) {
  describe.skipIf(!has(program))(`a real ${program}`, () => {
    const frozenAt = Math.floor(Date.now() / 1000) * 1000 - 20_000;
    const steady = ['node{n="a"} 1', 'node{n="b"} 0', 'half 0.5', 'many 7', 'void NaN', 'zero 0', 'job:ok:min 1'];
    let isFaulty = false;
    let scrapes = 0;
    let store;

    /** Under the fault, node b's series go, and nobody uses the route `cart` any more. */
    function metrics() {
      if (!isFaulty) scrapes++;
      const busy = Date.now();
      return [
        ...steady,
        `frozen 1 ${frozenAt}`,
        `faulty ${Number(isFaulty)}`,
        'alive{n="a"} 1',
        `hits_total{n="a"} ${busy}`,
        ...(isFaulty ? [] : ['alive{n="b"} 1', `hits_total{n="b"} ${busy}`]),
        ...Object.entries({ home: busy, cart: scrapes, unused: 0 }).flatMap(([route, count]) => [
          `requests_total{route="${route}"} ${count}`,
          `errors_total{route="${route}"} 0`,
          `took_bucket{route="${route}",le="0.1"} ${count}`,
          `took_bucket{route="${route}",le="+Inf"} ${count}`,
        ]),
      ];
    }

    const specOf = (settings) => ({ type: 'prometheus', url: store.url, timeout_seconds: 60, ...settings });
    const read = (settings, baseline?, target = {}) =>
      sourcesOf({ probe: specOf(settings), ...target }).probe.read(baseline);
    const shows = (what: string, query: string) => until(what, async () => (await read({ query })).status === 'up');

    beforeAll(async () => {
      store = await startStore(program, metrics);
      await shows('some scrapes', 'min(count_over_time(requests_total[1m])) > bool 3');
    });
    afterAll(() => store.stop());

    test.each([
      [{ query: 'node{n="a"}' }, /^up/],
      [{ query: 'min(node)' }, /^down/],
      [{ query: 'node' }, /^degraded/],
      [{ query: 'half' }, /^degraded/],
      [{ query: 'scalar(many > bool 0)' }, /^up/],
      [{ query: 'misspelt' }, /^unknown: has no series/],
      [{ query: 'misspelt or vector(1)' }, /^unknown: has no scrape time/],
      [{ query: 'void' }, /^unknown/],
      [{ query: 'many' }, /^unknown: .*outside 0 to 1; end the query with what is healthy.*down_when/],
      [{ query: 'node[1m]' }, /^unknown: .*range/],
      [{ query: 'node{' }, /^unknown: answered HTTP 4/],
      [{ down_when: 'many > 5' }, /^down/],
      [{ down_when: 'many > 9' }, /^up/],
      [{ down_when: 'half / many * 100 > 5 and many > 0' }, /^down/],
      [{ down_when: 'half / many * 100 > 50 and many > 0' }, /^up/],
      [{ down_when: 'many / zero > 1' }, /^down/],
      [{ down_when: 'many > 1 < 9' }, /^down/],
      [{ down_when: 'many > 8 < 9' }, /^up/],
      [{ down_when: 'absent(many)' }, /^up/],
      [{ down_when: 'absent(misspelt)' }, /^down/],
      [{ down_when: '{__name__=~"half|many"} > 5' }, /^down/],
      [{ down_when: '{__name__=~"half|many"} > 9' }, /^up/],
      [{ down_when: 'time() - timestamp(many) > 600' }, /^up/],
      [{ down_when: 'sum(rate(never_total[1m])) / sum(rate(requests_total[1m])) > 0.05' }, /^up/],
      [{ down_when: 'many > 9 unless half / never_total > 1' }, /^up/],
      [{ down_when: 'half / never_total > 1 or many > 9' }, /^up/],
      [{ down_when: 'misspelt > 5' }, /^unknown: has no scrape time/],
      [{ down_when: 'void > 5' }, /^unknown/],
      [{ down_when: 'half / misspelt > 5' }, /^unknown: has nothing on one side/],
      [{ down_when: 'node + many > 5' }, /^unknown: .*labels match/],
      [{ down_when: 'never_total / zero > 0.05' }, /^unknown: .*no traffic/],
    ])('%j gives %s', async (settings, expected) => expect(said(await read(settings))).toMatch(expected));

    test.each([
      'frozen',
      'min(frozen) == bool 1',
      'last_over_time(frozen[5m])',
      'frozen * on() group_left node{n="a"}',
      '{__name__=~"frozen|job:.*"}',
    ])('%s has the time of its oldest scrape, not that of the query', async (query) =>
      expect(await read({ query })).toMatchObject({ status: 'up', sampledAt: frozenAt }),
    );

    test('a set that one new scrape has turned degraded is dated by that scrape', async () => {
      const sample = await read({ query: 'frozen or node{n="b"}' });
      expect(sample.status === 'degraded' && sample.sampledAt).toBeGreaterThan(frozenAt);
    });

    test('a series that stopped updating is stale, though it is still served', async () => {
      const strict = { max_sample_age_seconds: 15 };
      for (const settings of [
        { query: 'frozen' },
        { down_when: 'frozen == 0' },
        { query: 'vector(1)', freshness_query: 'timestamp(frozen)' },
      ]) {
        expect(await read(settings, undefined, strict)).toMatchObject({ cause: 'stale' });
      }
    });

    test('doctor warns of a selector that fits nothing, and of a recording rule', async () => {
      const warnings = (query: string) =>
        probeWarnings('probe', { target: targetWith({ probe: specOf({ query }) }), home });
      expect(await warnings('max(alive) or vector(0)')).toEqual([]);
      expect(await warnings('max(alvie{n="b"}) or vector(0)')).toEqual([
        expect.stringMatching(/^No series fits alvie now/),
      ]);
      expect(await warnings('job:ok:min')).toEqual([expect.stringMatching(/recording rule/)]);
    });

    if (program === 'victoria-metrics')
      test('its own dialect is read, and dated', async () => {
        expect(await read({ query: 'range_last(frozen) default 0' })).toMatchObject({
          status: 'up',
          sampledAt: frozenAt,
        });
      });

    describe('once series have gone and traffic has stopped', () => {
      const ratio = (route = '') => `irate(errors_total{${route}}[1m]) / irate(requests_total{${route}}[1m])`;
      const p95 = 'histogram_quantile(0.95, irate(took_bucket{route="cart"}[1m]))';
      const CASES = [
        [{ query: 'alive' }, /^unknown: has fewer series/],
        [{ query: 'min(alive)' }, /^unknown: has fewer series/],
        [{ query: 'min(avg_over_time(alive[5m]))' }, /^unknown: has fewer series/],
        [{ down_when: 'alive == 0' }, /^unknown: has fewer series/],
        [{ query: 'alive{n="b"}' }, /^unknown: has no series.*when_absent/],
        [{ query: 'alive{n="b"} or on() vector(1)', freshness_query: 'timestamp(many)' }, /^unknown: has fewer series/],
        [{ query: 'alive', when_absent: 'down' }, /^degraded/],
        [{ query: 'alive{n="b"}', when_absent: 'down' }, /^down/],
        [{ down_when: 'alive{n="b"} == 0', when_absent: 'down' }, /^down/],
        [{ query: 'max(alive{n="b"}) or vector(0)' }, /^down/],
        [{ down_when: 'absent(alive{n="b"})' }, /^down/],
        [{ query: 'alive{n="a"}', when_absent: 'down' }, /^up/],
        [{ query: 'sum(irate(hits_total[1m])) > bool 0' }, /^up/],
        [{ query: `1 - (${ratio('route="cart"')} > bool 0.05)` }, /^unknown/],
        [{ query: `1 - (${ratio()} > bool 0.05)` }, /^unknown/],
        [{ down_when: `${ratio()} > 0.05` }, /^unknown/],
        [{ query: `${p95} < bool 0.5` }, /^unknown/],
        [{ query: `${p95} < bool 0.5`, when_absent: 'down' }, /^unknown/],
        [{ down_when: `${ratio('route!="cart"')} > 0.05` }, /^up/],
        [{ down_when: `${ratio('route="cart"')} > 0.05 or irate(requests_total{route="cart"}[1m]) == 0` }, /^down/],
      ] as const;
      const baselines = new Map();
      let faultAt: number;

      beforeAll(async () => {
        for (const [settings] of CASES) baselines.set(settings, await read(settings));
        [isFaulty, faultAt] = [true, Date.now()];
        await shows('the fault', 'sum_over_time(faulty[1m]) > bool 2');
      });

      test.each(CASES)('%j was up, and gives %s', async (settings, expected) => {
        const baseline = baselines.get(settings);
        expect(said(baseline)).toBe('up');
        const sample = await read(settings, baseline.reference);
        expect(said(sample)).toMatch(expected);
        if (sample.status !== 'unknown') expect(sample.sampledAt).toBeGreaterThan(faultAt);
      });
    });
  });
}
