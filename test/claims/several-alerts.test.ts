import { expect, test } from 'vitest';
import { judge } from '../../src/claims/judge.js';
import { AlertLog } from '../../src/journal/alert-log.js';
import type { SeenAlert } from '../../src/shared/readings.js';
import { RULES, T0, timelineOf } from './timelines.js';

/** In seconds from the inject. */
interface Life {
  from: number;
  wait: number;
  inhibited?: number;
  isOpen?: boolean;
}

const outlets = { kinds: ['webhook'], receivers: ['pager'], spreadMs: 0 };

/** Alertmanager is read each second for 30 s, against an SLA of 20 s. */
function verdictOf(lives: Life[], delivery?: string, noticeAt?: number) {
  const log = new AlertLog({ name: 'alertmanager', showsDelivery: false, shows: 'states' }, T0);
  for (let second = 0; second <= 30; second++) {
    const alerts = lives.flatMap(({ from, wait, inhibited = Infinity, isOpen = false }, index): SeenAlert[] => {
      const grouping = { waitMs: wait * 1000, intervalMs: 20_000, isOpen };
      const state = second >= inhibited ? 'inhibited' : 'firing';
      return second >= from ? [{ state, beganAt: T0 + from * 1000, labelsHash: String(index), grouping, outlets }] : [];
    });
    const at = T0 + second * 1000;
    const counts = [{ counter: 'begun', kind: 'webhook', value: Number(second >= (noticeAt ?? 0)) } as const];
    const attempts = noticeAt === undefined ? undefined : { startedAt: 0, isClustered: false, counts };
    log.add({ value: { status: 'read', alerts, attempts }, startedAt: at, endedAt: at });
  }
  const timeline = timelineOf({ alerts: delivery ? ['', delivery] : [''] });
  timeline.alerts[0] = log.trace;
  const { verdict, alert } = judge(timeline, RULES);
  return [verdict, alert.sources[0]!.elapsed_s];
}

test('an alert that takes over from one that is held back counts from its own first sighting', () => {
  const first = { from: 2, wait: 25, inhibited: 22 };
  expect(verdictOf([first, { from: 4, wait: 5 }])).toEqual(['PASS', 4]);
  expect(verdictOf([first, { from: 21, wait: 5 }])).toEqual(['FAIL', 21]);
});

test('of two alerts that began together, neither lends the other its shorter wait', () => {
  const quick = { from: 2, wait: 5, inhibited: 4 };
  expect(verdictOf([quick, { from: 2, wait: 15, inhibited: 12 }])).toEqual(['FAIL', null]);
  expect(verdictOf([quick, { from: 2, wait: 15 }])).toEqual(['PASS', 2]);
});

test('an alert that is held back in an open group is a FAIL only if it is known that no notice went', () => {
  const alerts = [{ from: 2, wait: 5, inhibited: 10, isOpen: true }];
  expect(verdictOf(alerts)[0]).toBe('ABORTED');
  expect(verdictOf(alerts, '-'.repeat(31))[0]).toBe('FAIL');
  expect(verdictOf(alerts, undefined, Infinity)[0]).toBe('FAIL');
  expect(verdictOf(alerts, undefined, 6)[0]).toBe('ABORTED');
});
