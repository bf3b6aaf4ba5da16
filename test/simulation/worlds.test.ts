import fc from 'fast-check';
import { expect, test } from 'vitest';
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
  groupWaitMs: null,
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
      abort_reason: 'fault_ended_early',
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

test.each([100, 900, 2500, 3700])('a fault that ends after %i ms aborts the run, and blames nobody', async (ms) => {
  const record = await recordIn({ hasCheck: true, holdSeconds: 4, alertAfter: 2800, faultEndsAfter: ms });
  expect(record).toMatchObject({ abort_reason: 'fault_ended_early', finding_id: null, failover: { held: null } });
  expect(record.timeline.fault_check!.gone_at! - record.timeline.inject_at!).toBeLessThan(ms + 1200);
});

test('a breach stands, though the fault ends under it', async () => {
  const record = await recordIn({ hasCheck: true, faultEndsAfter: 500, outages: [{ from: 0, length: 500 }] });
  expect(record.abort_reason).toBe('blast_radius_exceeded');
});

test.each([
  ['the rest of its hold', { holdSeconds: 4 }, 'ABORTED'],
  ["the rest of a missed alert's SLA", { alertAfter: 60_000 }, 'ABORTED'],
  ['a wait on which no claim rests', { alertAfter: 2800 }, 'PASS'],
] as const)(
  'with no fault_check, a probe that is up again for %s says how long the fault was sure',
  async (_, world, verdict) => {
    const record = await recordIn({ probeRecovers: true, pollSeconds: 0.5, ...world });
    expect(record.verdict).toBe(verdict);
    expect(record.reasons.join(' ')).toMatch(/the fault is sure for only 1\.\d+ s/);
    expect(record.finding_id === null).toBe(verdict === 'ABORTED');
  },
);

test('with a fault_check, a probe that forgets the fault is a PASS with a finding', async () => {
  const record = await recordIn({ probeRecovers: true, pollSeconds: 0.5, holdSeconds: 4, hasCheck: true });
  expect(record).toMatchObject({ verdict: 'PASS', finding_id: expect.any(String) });
});

test.each([
  [Infinity, 'PASS'],
  [8500, 'PASS'],
  [6400, 'FAIL'],
  [1500, 'FAIL'],
])('with a notice due after 6.6 s, an alert that is inhibited after %d ms is a %s', async (inhibitedAfter, verdict) => {
  const record = await recordIn({ groupWaitMs: 6000, inhibitedAfter, holdSeconds: 9 as never });
  expect(record.verdict).toBe(verdict);
  expect(record.timeline.alerts[0]!.dismissed).toEqual(verdict === 'PASS' ? [] : ['inhibited']);
});

test('a notice that the maximum duration does not allow is not waited for, and the result says so', async () => {
  const { verdict, reasons, timeline } = await recordIn({ groupWaitMs: 30_000 as never });
  expect([verdict, timeline.stop.reason]).toEqual(['PASS', 'observed']);
  expect(reasons.join(' ')).toContain('The alert ended before its notice was due');
});

test.each([
  ['hangs once it has seen the fault', { from: 100, ms: 29_000 }, 'ABORTED'],
  ['is only slow', { from: 100, ms: 5000 }, 'PASS'],
])('a fault_check that %s', async (_, slowCheck, verdict) => {
  const faultEndsAfter = verdict === 'PASS' ? Infinity : 2500;
  const record = await recordIn({ hasCheck: true, alertAfter: 2000, slowCheck, faultEndsAfter });
  expect(record).toMatchObject({ verdict, finding_id: null, restore_confirmed: true });
});

test.each([
  ['with its fault', { faultEndsAfter: 4000 }, 'ABORTED'],
  ['under a fault that lasts', { alertEndsAfter: 4000 }, 'FAIL'],
])('with no fault_check, an alert that ends after its SLA and before its notice, %s', async (_, world, verdict) => {
  const record = await recordIn({ groupWaitMs: 6000, pollSeconds: 0.5, ...world });
  expect([record.verdict, record.finding_id !== null]).toEqual([verdict, verdict === 'FAIL']);
});

test.each([
  ['in an open group, whose notice can go at any time', { groupWaitMs: 1500, isGroupOpen: true }, 'ABORTED'],
  ['with no group_wait, so that its notice has gone', { groupWaitMs: 0 }, 'PASS'],
] as const)('an alert that is inhibited once it was seen is no FAIL %s', async (_, world, verdict) => {
  const record = await recordIn({ pollSeconds: 0.5, alertAfter: 300, inhibitedAfter: 700, ...world });
  expect(record).toMatchObject({ verdict, finding_id: null });
});
