// This module makes up a world: when the fault, each signal and each outage really happened, and how slow or broken the
// reads were. Smith's real sampling and judging run in it, and the verdict is held against what really happened.

import fc from 'fast-check';
import { exitCodeOf } from '../../src/run/run-request.js';
import type { Sample } from '../../src/shared/readings.js';
import type { Sources } from '../../src/sources/source-kind.js';
import type { Process } from './machine.js';
import { action, type Scene, Smith } from './smith.js';

const SLA_MS = 3000;
const ANNOUNCEMENT_MS = 1000;
/** The documented limit: an outage that is shorter than this can fall into a pause in sampling. */
const PAUSE_LIMIT_MS = 2000;

/** From the last check of the fault to the start of the restore. */
const LAST_CHECK_MS = 200;

const upTo = (most: number) => fc.noBias(fc.nat(most));
const stretch = (from: number, length: number) =>
  fc.record({ from: upTo(from), length: upTo(length).map((ms) => ms + 1) });
/** While it lasts, reads of a source are slow, or fail if `slowMs` is 0. */
const trouble = fc.option(
  fc.record({ during: stretch(3000, 2500), slowMs: fc.oneof(fc.constant(0), upTo(4000), upTo(4000)) }),
  { freq: 3 },
);
type Trouble = { during: { from: number; length: number }; slowMs: number } | null;

const settings = fc.record({
  injectMs: fc.constantFrom(10, 10, 300, 2500, 5000),
  /** When in the inject the fault takes effect. */
  landsAt: fc.constantFrom(0, 0.5, 1),
  hasCheck: fc.boolean(),
  pollSeconds: fc.constantFrom(0.5, 1, 10),
  servicePollSeconds: fc.constantFrom(0.2, 0.5),
  toleranceMs: fc.oneof(fc.constant(0), upTo(2000), upTo(2000)),
  holdSeconds: fc.constantFrom(0, 4),
  /** How long a request that must be denied waits under the fault. */
  denialWaitMs: fc.constantFrom(5, 5, 3000),
  /** Times are from the moment at which the fault really took effect. */
  probeAfter: upTo(2000),
  alertAfter: upTo(2000),
  /** How long the alert's source keeps its notice back; null if it does not say. */
  groupWaitMs: fc.constantFrom(null, null, 0, 1500, 6000),
});

const NOTHING_WRONG = {
  probeTrouble: null as Trouble,
  alertTrouble: null as Trouble,
  serviceTrouble: null as Trouble,
  /** The alert claims to have begun with the fault, whenever it can first be read. */
  isAlertBackdated: false,
  outages: [] as { from: number; length: number }[],
  clockStep: null as { at: number; ms: number } | null,
  /** How far the probe's clock is ahead of Smith's. */
  probeAheadMs: 0,
  /** The service is known only from a monitor, which samples it each second, first at `phaseMs`. */
  serviceMonitor: null as { phaseMs: number; aheadMs: number } | null,
  failsOpen: false,
  /** The node dies by itself during the announcement, and the inject does nothing. */
  diesEarly: false,
  restoreFails: false,
  /** The monitoring forgets the fault while it is live. */
  probeRecovers: false,
  /** Something other than Smith ends the fault. */
  faultEndsAfter: Infinity,
  /** From then on, another alert inhibits this one. */
  inhibitedAfter: Infinity,
  /** The alert joins a group that has sent its first notice. */
  isGroupOpen: false,
  /** From then on, until the restore, a `fault_check` takes this long. */
  slowCheck: null as { from: number; ms: number } | null,
  /** The rule stops firing, though the fault may last. */
  alertEndsAfter: Infinity,
};

export const cleanWorld = settings.map((drawn) => ({
  ...NOTHING_WRONG,
  ...drawn,
  // Without a fault_check, nobody can know that a slow inject left the fault until its end.
  landsAt: drawn.hasCheck ? drawn.landsAt : 0,
}));
export type World = typeof cleanWorld extends fc.Arbitrary<infer Value> ? Value : never;

const flaw = fc.oneof(
  fc.record({ probeAfter: upTo(5500), probeTrouble: trouble }),
  fc.record({ alertAfter: upTo(5500), alertTrouble: trouble, isAlertBackdated: fc.boolean() }),
  fc.record({ outages: fc.array(stretch(4000, 700), { minLength: 1, maxLength: 6 }), serviceTrouble: trouble }),
  fc.record({
    alertAfter: upTo(5500),
    clockStep: fc.record({ at: upTo(4000), ms: fc.constantFrom(-3000, -1000, 3000) }),
  }),
  fc.record({ restoreFails: fc.boolean(), probeRecovers: fc.boolean(), landsAt: fc.constantFrom(0, 0.5, 1) }),
  fc.record({ faultEndsAfter: upTo(6000), hasCheck: fc.constant(true) }),
  // It ends while the run waits for its last denial, after every signal has come.
  upTo(1000).map((ms) => ({
    faultEndsAfter: 3000 + ms,
    hasCheck: true,
    denialWaitMs: 3000,
    holdSeconds: 0,
    alertAfter: 500,
    probeAfter: 0,
    groupWaitMs: null,
  })),
  // The inject breaks at once and returns late, and the probe is in time only from that return.
  upTo(1000).map((ms) => ({ injectMs: 2500, landsAt: 0, probeAfter: SLA_MS + 100 + ms, pollSeconds: 0.5 })),
  // Each outage is within the tolerance, and together they are not.
  upTo(400).map((ms) => ({
    outages: [0, 1200, 2400].map((from) => ({ from: from + ms, length: 600 })),
    toleranceMs: 1600,
    holdSeconds: 4,
    servicePollSeconds: 0.2,
  })),
  fc.record({ inhibitedAfter: upTo(8000), groupWaitMs: fc.constantFrom(1500, 6000) }),
  fc.constantFrom({ failsOpen: true }, { diesEarly: true }),
);

/** A world with many flaws never passes, and so shows nothing. Most have one. */
export const anyWorld: fc.Arbitrary<World> = fc
  .tuple(cleanWorld, flaw, fc.oneof(fc.constant({}), fc.constant({}), flaw))
  .map((parts) => Object.assign({}, ...parts));

export async function playWorld(drawn: World) {
  // No run can know of a failure that its monitoring has not shown by the inject, so an early one is shown at once.
  const world = drawn.diesEarly ? { ...drawn, probeAfter: 0, probeRecovers: false } : drawn;
  let [faultAt, restoredAt, restoreBeganAt] = [world.diesEarly ? ANNOUNCEMENT_MS / 2 : Infinity, Infinity, Infinity];
  const since = () => machine.now - faultAt;
  const isFaulty = () => since() >= 0 && since() < world.faultEndsAfter && machine.now < restoredAt;
  const within = ({ from, length }: { from: number; length: number }) =>
    isFaulty() && since() >= from && since() < from + length;
  const seenOutages = new Set<object>();

  /** A slow source answers with how things stand at the end of the wait. */
  async function read<T>(reader: Process, trouble: Trouble, answer: () => T) {
    const slowMs = trouble && within(trouble.during) ? trouble.slowMs : undefined;
    await reader.wait(slowMs || 5);
    return slowMs === 0 ? ({ status: 'unknown', cause: 'unreadable', detail: 'failed' } as const) : answer();
  }

  function sources(reader: Process): Sources {
    const sample = (isDown: boolean, sampledAt = machine.wallMs()): Sample => ({
      status: isDown ? 'down' : 'up',
      sampledAt,
      latencyMs: 5,
    });
    const isTurned = () =>
      isFaulty() && since() >= world.probeAfter && !(world.probeRecovers && since() > world.probeAfter + 1500);
    const service = (sampledAt: number) => {
      if (world.serviceMonitor) {
        const ageMs = (machine.now + 1000 - world.serviceMonitor.phaseMs) % 1000;
        const isDown = world.outages.some((outage) => within({ ...outage, from: outage.from + ageMs }));
        return sample(isDown, machine.wallMs() - ageMs + world.serviceMonitor.aheadMs);
      }
      const outages = world.outages.filter(within);
      for (const outage of outages) seenOutages.add(outage);
      return sample(outages.length > 0, sampledAt);
    };
    const alerts = () => {
      const beganAt = machine.wallMs() - since() + (world.isAlertBackdated ? 0 : world.alertAfter);
      const state = since() >= world.inhibitedAfter ? 'inhibited' : 'firing';
      const grouping = world.groupWaitMs !== null && {
        waitMs: world.groupWaitMs,
        intervalMs: 5000,
        isOpen: world.isGroupOpen,
      };
      return {
        status: 'read',
        alerts:
          isFaulty() && since() >= world.alertAfter && since() < world.alertEndsAfter
            ? [{ state, beganAt, grouping }]
            : [],
      };
    };
    const deny = async () => {
      const isUnderFault = isFaulty();
      await reader.wait(isUnderFault ? world.denialWaitMs : 5);
      return { status: isUnderFault && isFaulty() && world.failsOpen ? 'through' : 'denied', answer: 'HTTP' } as const;
    };
    return {
      probe: {
        fastestPollSeconds: 0.5,
        caveats: [],
        read: () => read(reader, world.probeTrouble, () => sample(isTurned(), machine.wallMs() + world.probeAheadMs)),
      },
      service: {
        fastestPollSeconds: 0.5,
        caveats: [],
        read: (_, askedAt = machine.wallMs()) => read(reader, world.serviceTrouble, () => service(askedAt)),
      },
      mustDeny: [{ name: 'http', readBaseline: deny, read: deny }],
      alerts: [{ fastestPollSeconds: 0.5, read: () => read(reader, world.alertTrouble, alerts) }] as never,
    };
  }

  const scene: Scene = {
    sources,
    begin(name) {
      if (name === 'fault_check') {
        const slow = machine.now < restoreBeganAt && world.slowCheck;
        return { takesMs: slow && since() >= slow.from ? slow.ms : 20, end: () => (isFaulty() ? 0 : 1) };
      }
      if (name === 'restore') {
        restoreBeganAt = Math.min(restoreBeganAt, machine.now);
        return { takesMs: 50, end: () => (world.restoreFails ? 1 : ((restoredAt = machine.now), 0)) };
      }
      faultAt = Math.min(faultAt, machine.now + world.injectMs * world.landsAt);
      const { clockStep } = world;
      if (clockStep) machine.after(clockStep.at, () => (machine.wallOffsetMs += clockStep.ms));
      return { takesMs: world.injectMs, end: () => 0 };
    },
  };
  const smith = new Smith(
    {
      detect_sla_seconds: SLA_MS / 1000,
      alert_sla_seconds: SLA_MS / 1000,
      max_duration_seconds: 20,
      restore_timeout_seconds: 3,
      poll_interval_seconds: world.pollSeconds,
      service_poll_interval_seconds: world.servicePollSeconds,
      failover_tolerance_seconds: world.toleranceMs / 1000,
      min_hold_seconds: world.holdSeconds,
      must_deny: [{ type: 'http' }],
      ...(world.serviceMonitor && { service_probe: 'service' }),
      ...(world.hasCheck && { fault_check: action('check') }),
    },
    scene,
  );
  const { machine } = smith;
  machine.shortestSleepMs = 50;
  smith.startWorker();
  void smith.workflow(ANNOUNCEMENT_MS);
  await machine.runUntil(() => smith.isWorkflowDone || machine.now > 120_000);

  const record = smith.records[0]!;
  const liveMs = restoreBeganAt - faultAt;
  const outMs = (outages: World['outages']) =>
    new Set(
      outages.flatMap(({ from, length }) => Array.from({ length }, (_, ms) => from + ms).filter((ms) => ms < liveMs)),
    ).size;
  const contradictions = Object.entries({
    'the probe turned late': world.probeAfter > SLA_MS,
    'the alert came late': world.alertAfter > SLA_MS,
    'the fault caused nothing': world.diesEarly,
    'the outages add up to more than the tolerance':
      outMs(world.outages.filter((outage) => seenOutages.has(outage))) > world.toleranceMs + 10 * world.outages.length,
    'a long outage was missed': world.outages.some(
      (outage) => !seenOutages.has(outage) && outMs([outage]) > PAUSE_LIMIT_MS,
    ),
    'the control fails open': world.failsOpen,
    'the fault was gone before the restore': world.faultEndsAfter < liveMs - LAST_CHECK_MS,
    'nobody was told': world.inhibitedAfter < world.alertAfter + (world.groupWaitMs ?? 0),
  }).flatMap(([claim, isTrue]) => (isTrue && record.verdict === 'PASS' ? [`PASS, but ${claim}.`] : []));
  const isBlamed = !record.detection.within_sla || !record.alert.within_sla;
  if (record.verdict === 'FAIL' && isBlamed && world.faultEndsAfter < SLA_MS - LAST_CHECK_MS)
    contradictions.push('FAIL, but the fault was gone before the SLA had passed.');
  if (isFaulty() && record.restore_confirmed) contradictions.push('The restore is confirmed, but the fault is live.');
  return { record, exitCode: exitCodeOf(record), contradictions };
}

/** The first contradiction between a verdict and its world, described; undefined if there is none. */
export async function firstContradiction(count: number, onPlayed = (verdict: string) => void verdict) {
  for (const world of fc.sample(anyWorld, { seed: 2027, numRuns: count, unbiased: true })) {
    const { record, contradictions } = await playWorld(world);
    if (contradictions.length > 0) return `${contradictions.join(' ')} The world: ${JSON.stringify(world)}`;
    onPlayed(record.verdict);
  }
  return undefined;
}
