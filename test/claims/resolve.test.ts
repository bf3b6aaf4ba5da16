import { expect, test } from 'vitest';
import { syntheticRun } from '../../bench/synthetic-run.js';
import { judge } from '../../src/claims/judge.js';
import { checkRecord } from '../../src/evidence/consistency.js';

/** A timely run whose sources showed this after the restore, in seconds since it began. */
function judged(claim: number | undefined, ...sources: { open?: number; cleared?: number; notices?: true }[]) {
  const run = syntheticRun({ target: 'proxy', startedAt: 0 });
  const at = (seconds?: number) => seconds && run.timeline.restore!.started_at + seconds * 1000;
  const alerts = sources.map(({ open, cleared, notices }) => ({
    ...run.timeline.alerts[0]!,
    still_open_at: at(open),
    cleared_at: at(cleared),
    shows_notices: notices,
  }));
  const [timeline, rules] = [
    { ...run.timeline, alerts },
    { ...run.rules, resolve_sla_seconds: claim },
  ];
  return { ...run, ...judge(timeline, rules), timeline, rules };
}

test.each([
  ['cleared in time', [{ open: 8, cleared: 9 }], 'PASS', null],
  ['cleared late', [{ open: 11, cleared: 12 }], 'FAIL', 'medium'],
  ['never cleared', [{ open: 40 }], 'FAIL', 'medium'],
  ['cleared in one source of two', [{ cleared: 1 }, { open: 40 }], 'FAIL', 'medium'],
  ['was not read at the deadline', [{ open: 2, cleared: 30 }], 'ABORTED', null],
  ['was never read', [{}], 'ABORTED', null],
  ['cleared, with no word in Slack', [{ cleared: 1 }, { notices: true }], 'PASS', null],
  ['has only Slack, and no word there', [{ notices: true, open: 40 }], 'FAIL', 'medium'],
])('an alert that %s, against a resolve SLA of 10 s', (_, sources, verdict, severity) => {
  expect(judged(10, ...sources)).toMatchObject({ verdict, severity });
});

test('with no claim, only an alert that is open after recovery is noted', () => {
  expect(judged(undefined, { open: 6 })).toMatchObject({
    verdict: 'PASS',
    reasons: expect.arrayContaining([expect.stringMatching(/still open/)]),
  });
  expect(judged(undefined, { open: 1, cleared: 6 }).reasons.join()).not.toMatch(/still open/);
});

test('a result that does not follow from the timeline is damage', () => {
  const record = judged(10, { cleared: 9 });
  expect(checkRecord(record)).toEqual([]);
  expect(checkRecord({ ...record, resolve: { ...record.resolve!, elapsed_s: 1 } })).toEqual([
    expect.stringContaining('resolve'),
  ]);
});
