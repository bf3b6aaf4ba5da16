import { expect, test } from 'vitest';
import { judge } from '../../src/claims/judge.js';
import { AlertLog } from '../../src/journal/alert-log.js';
import type { SeenAlert } from '../../src/shared/readings.js';
import { RULES, T0, timelineOf } from './timelines.js';

const firing: SeenAlert = { state: 'firing', beganAt: T0 + 4000 };
const unclear = (second: number): SeenAlert => ({
  state: 'unrecognised',
  beganAt: T0 + second * 1000,
  isUnclear: true,
});

/** A channel that holds `during` under the fault, and `after` too once that is restored. */
function judged(during: SeenAlert[], after: SeenAlert[], rules = {}) {
  const timeline = timelineOf({});
  const log = new AlertLog({ name: 'slack', showsDelivery: true, shows: 'notices' }, T0);
  const read = (alerts: SeenAlert[], at: number) => ({
    value: { status: 'read' as const, alerts },
    startedAt: at,
    endedAt: at,
  });
  for (const second of [5, 25]) log.add(read(during, T0 + second * 1000));
  if (log.trace.seen_at !== null) log.addAfter(read([...during, ...after], timeline.restore!.started_at + 60_000));
  return judge({ ...timeline, alerts: [log.trace] }, { ...RULES, ...rules });
}

const CLAIM = { resolve_sla_seconds: 30 };

test.each([
  ['firing_when', [unclear(3)], [], {}],
  ['resolved_when', [firing], [unclear(40)], CLAIM],
])('text that may be a notice aborts with no finding, and asks for %s', (key, during, after, rules) => {
  expect(judged(during, after, rules)).toMatchObject({
    verdict: 'ABORTED',
    abort_reason: 'oracle_lost',
    severity: null,
    reasons: [expect.stringContaining(`${key}: '`)],
  });
});

test.each([
  ['beside a firing notice', [unclear(3), firing], {}, 'PASS'],
  ['from before the inject', [unclear(-60)], {}, 'FAIL'],
  ['from before the alert whose end never came', [unclear(3), firing], CLAIM, 'FAIL'],
  ["that is a monitor's unknown state", [{ state: 'unrecognised', beganAt: T0 } as SeenAlert], {}, 'FAIL'],
])('unrecognised text %s changes nothing', (_, during, rules, verdict) => {
  expect(judged(during, [], rules).verdict).toBe(verdict);
});
