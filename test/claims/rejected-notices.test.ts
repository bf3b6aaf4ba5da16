import { expect, test } from 'vitest';
import { judge } from '../../src/claims/judge.js';
import { AlertLog } from '../../src/journal/alert-log.js';
import type { AttemptCounts, SeenAlert } from '../../src/shared/readings.js';
import { RULES, T0, timelineOf } from './timelines.js';

type Counts = AttemptCounts['counts'];
const counted = (values: object, of: object = {}) =>
  Object.entries(values).map(([counter, value]) => ({ counter, kind: 'webhook', value, ...of })) as Counts;
const accepted = (of = {}) => counted({ begun: 1, tried: 1 }, of);
const rejected = (of = {}) => counted({ begun: 1, tried: 1, failed: 1, given_up: 1 }, of);
const from = (second: number, at: number, counts: Counts) => (second >= at ? counts : []);

/** The alert is listed at second 1, and due at 2. Gives the verdict, its rows, and the second until which the fault stays. */
function story(countsAt: (second: number) => Counts, { spreadMs = 0, isClustered = false, restartAt = 99 } = {}) {
  const log = new AlertLog({ name: 'alertmanager', showsDelivery: false, shows: 'states' }, T0);
  const alert: SeenAlert = {
    state: 'firing',
    beganAt: T0 + 500,
    grouping: { waitMs: 1000, intervalMs: 60_000, isOpen: false },
    outlets: { receivers: ['pager'], kinds: ['webhook'], spreadMs },
  };
  let second = -1;
  do {
    const at = T0 + ++second * 1000;
    const attempts = { startedAt: Number(second >= restartAt), isClustered, counts: countsAt(second) };
    log.add({ value: { status: 'read', alerts: second > 0 ? [alert] : [], attempts }, startedAt: at, endedAt: at });
  } while (second < 60 && (!log.trace.notice?.was_due || (log.attemptsKnownBy ?? 0) > T0 + second * 1000));
  const { verdict, issues } = judge({ ...timelineOf({}), alerts: [log.trace] }, RULES);
  return [verdict, ...issues.map(({ kind }) => kind), second].join(' ');
}

test.each<[string, string, Parameters<typeof story>[0], Parameters<typeof story>[1]?]>([
  ['accepted at once', 'PASS 2', (at) => from(at, 2, accepted())],
  ['rejected', 'FAIL alert_rejected 12', (at) => from(at, 2, rejected())],
  [
    'retried, and not yet given up',
    'FAIL alert_rejected 12',
    (at) => counted({ begun: Math.min(at, 1), tried: at, failed: at }),
  ],
  [
    'rejected after a wait',
    'FAIL alert_rejected 12',
    (at) => [...from(at, 2, counted({ begun: 1 })), ...from(at, 6, counted({ tried: 1, failed: 1 }))],
  ],
  ['never answered', 'PASS notice_failed 12', (at) => from(at, 2, counted({ begun: 1 }))],
  [
    'accepted slowly, beside one that fails',
    'PASS notice_failed 8',
    (at) => [...from(at, 1, rejected()), ...from(at, 8, accepted())],
  ],
  [
    'accepted on its slower route',
    'PASS notice_failed 32',
    (at) => [...from(at, 2, rejected()), ...from(at, 32, accepted())],
    { spreadMs: 30_000 },
  ],
  [
    'accepted, beside another kind that fails',
    'PASS 2',
    (at) => from(at, 2, [...accepted(), ...rejected({ kind: 'slack' })]),
  ],
  [
    'accepted, with counts by receiver',
    'PASS 2',
    (at) => from(at, 2, [...accepted({ receiver: 'pager' }), ...rejected({ receiver: 'other' })]),
  ],
  ['accepted, after failures of long ago', 'PASS 2', (at) => [...rejected(), ...from(at, 2, accepted())]],
  [
    'rejected, after successes of long ago',
    'FAIL alert_rejected 12',
    (at) => [...accepted(), ...from(at, 2, rejected())],
  ],
  [
    'rejected by one member of a cluster',
    'PASS notice_failed 12',
    (at) => from(at, 2, rejected()),
    { isClustered: true },
  ],
  ['counted by another process', 'PASS 3', (at) => from(at, 2, rejected()), { restartAt: 2 }],
])('a notice that is %s: %s', (_, expected, countsAt, more) => expect(story(countsAt, more)).toBe(expected));
