import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type Change, withChange } from './mutant.js';
import * as worlds from './worlds.js';

const WORLDS = 600;
const [CLEAN] = fc.sample(worlds.cleanWorld, { seed: 1, numRuns: 1 });
const QUICK = {
  ...CLEAN!,
  injectMs: 10,
  hasCheck: false,
  landsAt: 0,
  probeAfter: 200,
  alertAfter: 600,
  holdSeconds: 0,
  denialWaitMs: 5,
  toleranceMs: 0,
} as const;
const recordIn = async (world: Partial<worlds.World>) => (await worlds.playWorld({ ...QUICK, ...world })).record;

test('no PASS contradicts what really happened', async () => {
  let passes = 0;
  expect(await worlds.firstContradiction(WORLDS, (verdict) => (passes += Number(verdict === 'PASS')))).toBeUndefined();
  expect(passes).toBeGreaterThan(WORLDS / 10);
});

test('a clean and timely world passes', () =>
  fc.assert(
    fc.asyncProperty(worlds.cleanWorld, async (world) => {
      const { record, exitCode } = await worlds.playWorld(world);
      expect(exitCode, record.reasons.join(' ')).toBe(0);
    }),
    { seed: 2027, numRuns: 100 },
  ));

const RULES: [name: string, ...changes: Change[]][] = [
  [
    "the clocks start at the inject's start",
    ['domain/journal/timeline-of.ts', '? evidence.earliestAt :', '? Math.min(sureAt, evidence.injectAt + 2000) :'],
  ],
  [
    'an alert counts from the answer',
    ['domain/journal/alert-log.ts', 'trace.seen_at = endedAt;', 'trace.seen_at = Math.max(startedAt, first.beganAt);'],
  ],
  [
    'a detection counts from the answer',
    ['domain/journal/span-log.ts', "this.signal === 'probe' ? endedAt :", "this.signal === 'probe' ? startedAt :"],
  ],
  ['time is monotonic', ['domain/journal/clock.ts', 'anchor?.boot !== clock.boot', 'true']],
  [
    'everything is read again before the inject',
    ['run/inject.ts', '(await lookAtEverything(run, null)) ?? stopOf(run)', 'stopOf(run)'],
  ],
  [
    'outages add up',
    ['domain/verdict/service.ts', 'if (rules.version > 1) earlierMs +=', 'if (false) earlierMs +='],
    ['domain/verdict/service.ts', 'rules.version > 1 ? sum(lengths) :', 'false ? 0 :'],
  ],
  [
    'the fault is held until a denial is answered',
    ['domain/journal/due.ts', '(trace.denied_until ?? 0) >= since', 'true'],
    ['domain/verdict/denial-issues.ts', 'if (!rules.must_deny) return [];', 'return [];'],
  ],
  ['only fault_check confirms a restore that failed', ['run/undo.ts', '!succeeded(result) && !checkSawFault', 'false']],
];

test.each(RULES)('a verdict contradicts its world unless %s', async (_, ...changes) => {
  const { firstContradiction } = await withChange<typeof worlds>('worlds.ts', ...changes);
  expect(await firstContradiction(WORLDS)).toMatch(/but/);
});

test('an inject that breaks at once and returns late does not shorten the clocks', async () => {
  const record = await recordIn({ injectMs: 5000, probeAfter: 4000, alertAfter: 4000 });
  expect(record).toMatchObject({
    verdict: 'FAIL',
    detection: { fired: true, within_sla: false },
    alert: { within_sla: false },
  });
  expect(record.detection.elapsed_s).toBeGreaterThanOrEqual(4);
});

test('with a fault_check, the clocks start at the last check that saw no fault', async () => {
  const { verdict, timeline } = await recordIn({ injectMs: 5000, landsAt: 1, hasCheck: true });
  expect(verdict).toBe('PASS');
  expect(timeline.fault_at! - timeline.inject_at!).toBeCloseTo(4800, -3);
});

test('a backdated alert in a slow answer is no PASS', async () => {
  const alertTrouble = { during: { from: 400, length: 300 }, slowMs: 7000 };
  expect(await recordIn({ alertAfter: 6000, isAlertBackdated: true, alertTrouble })).toMatchObject({
    verdict: 'ABORTED',
    finding_id: null,
  });
});

test('a node that dies during the announcement is never injected', async () => {
  expect(await recordIn({ diesEarly: true })).toMatchObject({
    abort_reason: 'unhealthy_baseline',
    restore_confirmed: null,
  });
});

test.each([
  [-3000, 'stepped back by 3 s'],
  [3000, 'stepped forward by 3 s'],
])('a step of the wall clock by %i ms is named, and blames no monitoring', async (ms, words) => {
  expect(await recordIn({ probeAfter: 4000, alertAfter: 4000, clockStep: { at: 1000, ms } })).toMatchObject({
    abort_reason: 'interrupted',
    reasons: expect.arrayContaining([expect.stringContaining(words)]),
    restore_confirmed: true,
    finding_id: null,
  });
});

test('a slow poll still times a signal closely, and says how closely', async () => {
  const { detection } = await recordIn({ pollSeconds: 10, probeAfter: 1100 });
  expect(detection.elapsed_s).toBeLessThan(1.7);
  expect(detection.elapsed_s! - detection.resolution_s!).toBeLessThanOrEqual(1.1);
});

test.each([300, 900, 1500])("a probe's clock that is %i ms ahead does not cost must_deny its proof", async (ms) => {
  const record = await recordIn({ probeAheadMs: ms, probeAfter: 1500, denialWaitMs: 700 });
  expect(record, record.reasons.join(' ')).toMatchObject({ verdict: 'PASS', must_deny: [{ held: true }] });
});

test.each([-1900, 0, 900, 1900])(
  'a monitor of the service whose clock is off by %i ms vouches only with a sample made under the fault',
  async (aheadMs) => {
    for (const phaseMs of [0, 200, 400, 600, 800]) {
      const world = {
        probeAfter: 0,
        alertAfter: 0,
        servicePollSeconds: 0.2,
        serviceMonitor: { phaseMs, aheadMs },
      } as const;
      const broken = await recordIn({ ...world, outages: [{ from: 0, length: 60_000 }] });
      expect(broken.abort_reason, `phase ${phaseMs}`).toBe('blast_radius_exceeded');
      const sound = await recordIn(world);
      expect(sound.verdict, `phase ${phaseMs}: ${sound.reasons.join(' ')}`).toBe('PASS');
    }
  },
);

test('a request that hangs and then gets through is failed_open', async () => {
  expect(await recordIn({ denialWaitMs: 3000, failsOpen: true })).toMatchObject({
    abort_reason: 'failed_open',
    must_deny: [{ held: false }],
  });
});

test.each([
  [true, false],
  [false, true],
])(
  'with a probe that forgets the fault, a restore that fails (%s) is confirmed: %s',
  async (restoreFails, confirmed) => {
    expect(await recordIn({ probeRecovers: true, holdSeconds: 4, restoreFails })).toMatchObject({
      verdict: 'PASS',
      restore_confirmed: confirmed,
    });
  },
);

test.each([
  [false, true],
  [true, false],
])('where the probe forgets the fault (%s), it witnesses the recovery: %s', async (probeRecovers, witnessed) => {
  expect((await recordIn({ probeRecovers, holdSeconds: 4 })).timeline.restore).toMatchObject({
    confirmed: true,
    witnessed,
  });
});
