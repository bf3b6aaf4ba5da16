import { expect, test } from 'vitest';
import { judge } from '../../src/claims/judge.js';
import type { Rules, Timeline } from '../../src/claims/timeline.js';
import { whyNoLongerPass } from '../../src/compat/rejudge.js';
import type { RunRecord } from '../../src/evidence/record.js';
import { RULES, type Story, T0, timelineOf } from '../claims/timelines.js';

function doubtsOf(story: Story, own: Partial<Rules> = {}, changes: Partial<Timeline> = {}) {
  const rules = { ...RULES, ...own, version: 1 as const };
  const timeline = { ...timelineOf(story), fault_sure_at: null, denials: [], ...changes };
  expect(judge(timeline, rules).verdict).toBe('PASS');
  return whyNoLongerPass({ verdict: 'PASS', timeline, rules } as RunRecord);
}

test("a sound version 1 PASS would pass by today's rules too", () => {
  expect(doubtsOf({ must_deny: 'u'.repeat(31) }, { must_deny: true })).toEqual([]);
});

test.each([
  [
    'outages that add up',
    { service: `${'ud'.repeat(15)}u` },
    { failover_tolerance_seconds: 3 },
    {},
    'outages together',
  ],
  ['an inject that returned late', { probe: `${'u'.repeat(12)}d` }, {}, { fault_at: T0 + 5000 }, 'past its SLA'],
  ['a frozen service monitor', { service: '='.repeat(31) }, { expects_failover: false }, {}, 'no new sample'],
  ['a must_deny that may have timed out', { must_deny: `${'u.'.repeat(15)}u` }, { must_deny: true }, {}, 'silence'],
  [
    'a failed restore under a probe that flapped',
    { probe: 'udu', restore: { attempts: 4 } },
    {},
    {},
    'restore action failed',
  ],
])('one with %s would not', (_, story, rules, changes, words) => {
  expect(doubtsOf(story, rules, changes).join(' ')).toContain(words);
});
