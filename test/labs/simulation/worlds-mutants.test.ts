// Each test takes one rule of the verdict out of the source, and expects the simulator to notice.

import { expect, test } from 'vitest';
import { type Change, withChange } from '../../simulation/mutant.js';
import type * as worlds from '../../simulation/worlds.js';

const WORLDS = 600;

const RULES: [name: string, ...changes: Change[]][] = [
  [
    "the clocks start at the inject's start",
    ['journal/observations.ts', '? evidence.earliestAt :', '? Math.min(sureAt, evidence.injectAt + 2000) :'],
  ],
  [
    'an alert counts from the answer',
    ['journal/alert-log.ts', 'trace.seen_at = since.endedAt;', 'trace.seen_at = Math.max(startedAt, first.beganAt);'],
  ],
  [
    'a detection counts from the answer',
    ['journal/probe-log.ts', "this.signal === 'probe' ? endedAt :", "this.signal === 'probe' ? startedAt :"],
  ],
  ['time is monotonic', ['journal/state.ts', 'anchor?.boot !== clock.boot', 'true']],
  ['everything is read again before the inject', ['run/inject.ts', '(await lookAtEverything(run, null)) ??', '']],
  [
    'outages add up',
    ['claims/failover.ts', 'earlierMs += lengthOf(outage, 0);', ''],
    ['claims/failover.ts', 'sum(outages.map((outage) => lengthOf', 'Math.max(...outages.map((outage) => lengthOf'],
  ],
  [
    'the fault is held until a denial is answered',
    ['claims/denial.ts', '(trace.denied_until ?? 0) >= since', 'true'],
    ['claims/denial.ts', 'gaps: (run) =>', 'gaps: (run) => true ? [] :'],
  ],
  ['the fault is watched', ['journal/observations.ts', 'this.fault ??= new FaultLog(this.sureAt)', 'void 0']],
  ['the fault is checked right before the restore', ['run/drive.ts', 'if (stop !== RESTARTED)', 'if (false)']],
  ['the fault is held until the notice is due', ['claims/alert.ts', 'noticeDueAt(trace, run),', '']],
  [
    'an alert that is held back before its notice does not count',
    ['journal/alert-log.ts', "counted.some(({ state }) => state === 'firing')", 'true'],
  ],
  [
    'only fault_check confirms a restore that failed',
    ['run/restore.ts', '!succeeded(result) && !checkSawFault', 'false'],
  ],
];

test.each(RULES)('a verdict contradicts its world unless %s', async (_, ...changes) => {
  const { firstContradiction } = await withChange<typeof worlds>('worlds.ts', ...changes);
  expect(await firstContradiction(WORLDS)).toMatch(/but/);
});
