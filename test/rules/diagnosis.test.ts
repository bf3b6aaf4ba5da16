import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { AlertPath, FollowedRule, PathSettings, Stages } from '../../src/evidence/alert-path-schema.js';
import { duration } from '../../src/platform/yaml/fields.js';
import { diagnose } from '../../src/rules/path/diagnosis.js';
import { forecast, pendingSeconds, written } from '../../src/rules/path/forecast.js';
import { History } from '../../src/rules/path/history.js';
import { waterfallLines } from '../../src/rules/path/waterfall.js';

const USUAL = {
  scrape_s: 15,
  scrape_timeout_s: 10,
  evaluation_s: 15,
  for_s: 60,
  group_wait_s: 30,
  group_interval_s: 300,
};
const QUICK = { scrape_s: 1, scrape_timeout_s: 1, evaluation_s: 1, for_s: 0, group_wait_s: 1, group_interval_s: 300 };

/** Stages are in seconds after the fault. */
function pathWith(
  settings: PathSettings,
  at: Partial<Stages>,
  rule: Partial<FollowedRule> = {},
  sending: AlertPath['sending'] = 'sent',
): AlertPath {
  const none = {
    bad_scrape: null,
    pending: null,
    firing: null,
    at_alertmanager: null,
    delivered: null,
    resolved: null,
  };
  const reached = Object.fromEntries(Object.entries(at).map(([stage, seconds]) => [stage, seconds! * 1000]));
  const sound = { unhealthy: false, differing_labels: [], blocked: null, group_was_open: false, doubt: null };
  return {
    server: '',
    rule: { name: 'NodeDown', group: 'edge', place: 0, hash: '', settings, ...sound, ...rule },
    missing: null,
    stages: { fault: 0, restore: 200_000, ...none, ...reached },
    awaited: ['at_alertmanager', 'delivered'],
    sending,
    others: [],
  };
}

const LATE = { bad_scrape: 8, pending: 15, firing: 75, at_alertmanager: 76, delivered: 106, restore: 107 };
const FIRED = { bad_scrape: 1, pending: 2, firing: 2, at_alertmanager: 2 };
const open = { group_was_open: true };

test.each([
  ['is in time', pathWith(USUAL, LATE), 120, undefined],
  ['is late by its two settings', pathWith(USUAL, LATE), 90, ['for', 'group_wait']],
  [
    'waits for a rare scrape',
    pathWith(
      { ...QUICK, scrape_s: 60 },
      { bad_scrape: 50, pending: 51, firing: 51, at_alertmanager: 51, delivered: 52 },
    ),
    30,
    ['scrape_interval'],
  ],
  [
    'waits for a slow metric',
    pathWith(QUICK, { bad_scrape: 50, pending: 51, firing: 51, at_alertmanager: 51, delivered: 52 }),
    30,
    ['metric'],
  ],
  ['keeps starting to pend again', pathWith(USUAL, { bad_scrape: 8, pending: 15 }), 150, ['did_not_hold']],
  ['matched once, between two evaluations', pathWith(QUICK, { bad_scrape: 1 }), 30, undefined],
  ['is undelivered just past a short SLA', pathWith(QUICK, { ...FIRED, restore: 4.5 }), 4, ['not_delivered']],
  [
    'is delivered with the next notice of its group',
    pathWith(QUICK, { ...FIRED, delivered: 90 }, open),
    30,
    ['group_interval'],
  ],
  [
    'is slower than its group explains',
    pathWith({ ...QUICK, group_interval_s: 2 }, { ...FIRED, delivered: 90 }, open),
    30,
    ['delivery'],
  ],
  ['was never sent, in a group that Smith cannot see', pathWith(QUICK, FIRED, {}, 'none'), 30, ['group_interval']],
  [
    'outwaited its group, and was sent',
    pathWith({ ...QUICK, group_interval_s: 10 }, FIRED, open),
    30,
    ['not_delivered'],
  ],
  [
    'fired late and was silenced',
    pathWith(USUAL, { bad_scrape: 1, pending: 2, firing: 62 }, { blocked: { by: 'silenced', setting: null } }),
    30,
    ['for', 'silenced'],
  ],
])('an alert that %s', (_, path, sla, causes) => expect(diagnose(path, sla)?.causes).toEqual(causes));

test('the settings that a finding suggests meet the SLA in the worst case', () => {
  const KEYS = {
    scrape_interval: 'scrape_s',
    evaluation_interval: 'evaluation_s',
    for: 'for_s',
    group_wait: 'group_wait_s',
  };
  const upTo = (max: number) => fc.integer({ min: 1, max });
  let suggested = 0;
  fc.assert(
    fc.property(
      upTo(60),
      upTo(60),
      upTo(600),
      upTo(120),
      upTo(300),
      (scrape_s, evaluation_s, for_s, group_wait_s, sla) => {
        const settings = {
          ...USUAL,
          scrape_s,
          scrape_timeout_s: Math.min(10, scrape_s),
          evaluation_s,
          for_s,
          group_wait_s,
        };
        const pending = (scrape_s + evaluation_s) / 2;
        const firing = pending + pendingSeconds(settings);
        const at = {
          bad_scrape: scrape_s / 2,
          pending,
          firing,
          at_alertmanager: firing,
          delivered: firing + group_wait_s,
          restore: 9999,
        };
        const fix = diagnose(pathWith(settings, at), sla)?.fixes.find((it) => it.startsWith('To meet')) ?? '';
        const changes = [...fix.matchAll(/(\w+): (\w+)/g)].map(([, name, value]) => [
          KEYS[name!],
          duration({ min: 0 }).parse(value),
        ]);
        if (changes.length === 0) return;
        suggested++;
        const changed = { ...settings, ...Object.fromEntries(changes) };
        expect(forecast({ ...changed, scrape_timeout_s: Math.min(10, changed.scrape_s) }).latest_s).toBeLessThanOrEqual(
          sla,
        );
      },
    ),
    { seed: 12, numRuns: 500 },
  );
  expect(suggested).toBeGreaterThan(100);
});

test('the usual settings give an alert after 90 s at the earliest, and are written as Prometheus prints them', () => {
  expect(forecast(USUAL)).toEqual({ earliest_s: 90, latest_s: 130 });
  expect([0, 0.5, 60, 90, 86_400].map(written)).toEqual(['0s', '500ms', '1m', '1m30s', '1d']);
});

test('the waterfall gives the setting that held the notice', () => {
  const lastRow = (path: AlertPath) => waterfallLines(path, 30).at(-1);
  expect(lastRow(pathWith(QUICK, FIRED, {}, 'none'))).toContain('group_interval: 5m');
  expect(lastRow(pathWith(USUAL, LATE, open))).toContain('group_wait: 30s');
});

test('the waterfall fits a narrow terminal, and ends where the alert got stuck', () => {
  const lines = waterfallLines(pathWith(USUAL, { bad_scrape: 108, pending: 115.5 }), 60);
  expect(Math.max(...lines.map((line) => line.length))).toBeLessThanOrEqual(80);
  expect(lines.at(-1)).toMatch(/^Firing .*░ +never +for: 1m$/);
});

test("a group's query_offset is taken off the dates in ALERTS, and is named as a wait", async () => {
  // Prometheus dates the samples of such a group a minute back, and leaves the start that ALERTS_FOR_STATE holds as it is.
  const [startMs, labels] = [1_800_000_062_400, { alertname: 'NodeDown' }];
  const episodeWith = async (offsetMs: number) => {
    const data = {
      isStrict: true,
      query: async () => [],
      samples: async (range: string) => [
        range.startsWith('ALERTS_FOR_STATE')
          ? { labels, points: [[startMs - offsetMs, Math.floor(startMs / 1000)]] }
          : { labels: { ...labels, alertstate: 'firing' }, points: [[startMs - offsetMs, 1]] },
      ],
    };
    const history = await History.open({ data: async () => data } as never, undefined);
    return (await history.episodes('NodeDown', 0))[0];
  };
  expect(await episodeWith(60_000)).toMatchObject({ firingAt: startMs, offsetSeconds: 60 });
  expect(await episodeWith(0)).toMatchObject({ firingAt: startMs, offsetSeconds: 0 });

  const settings = { ...QUICK, query_offset_s: 60 };
  const path = pathWith(settings, { bad_scrape: 1, pending: 62, firing: 62, at_alertmanager: 62, delivered: 63 });
  expect(diagnose(path, 30)?.causes).toEqual(['query_offset']);
  expect(forecast(settings).earliest_s - forecast(QUICK).earliest_s).toBe(60);
});

test('an alert that Alertmanager held back is not put down to a missing rule', () => {
  const missing = (was_listed: boolean) => ({
    ...pathWith(QUICK, {}),
    rule: null,
    missing: { name: 'Far', nearest: null, was_listed },
  });
  expect([diagnose(missing(true), 30), diagnose(missing(false), 30)?.causes]).toEqual([undefined, ['no_rule']]);
  expect(waterfallLines(missing(true), 30).join(' ')).toContain('rule_source');
});
