// This module shows that everything is healthy: before the inject, as the baseline, and after the restore, to confirm
// recovery.

import { repeatLimitMs } from '../claims/failover.js';
import { awaitTurn, poll, timedRead } from '../claims/polling.js';
import { isTurned } from '../claims/spans.js';
import type { Restoration, Stop } from '../claims/timeline.js';
import type { FaultState, Read } from '../journal/entries.js';
import { CLOCK_SKEW_MS, type Denial, type Reference, type Sample } from '../shared/readings.js';
import { seconds } from '../shared/text.js';
import type { DenialCheck, Probe } from '../sources/source-kind.js';
import type { Run } from './open-run.js';

/** A process that stalls this often in a row can time nothing. */
const READ_ATTEMPTS = 5;

const unhealthy = (why: string): Stop => ({
  reason: 'unhealthy_baseline',
  detail: `The baseline was not healthy: ${why}.`,
});

/** What is wrong with a sample, in a clause; undefined if it is `up`. */
function complaintOf(what: 'the probe' | 'the service', sample: Sample | undefined): string | undefined {
  if (!sample) return undefined;
  if (sample.status === 'unknown') return `${what} ${sample.detail}`;
  return sample.status === 'up' ? undefined : `${what} was ${sample.status}${sample.why ? ` (it ${sample.why})` : ''}`;
}

function denialComplaint({ name }: DenialCheck, denial: Denial): string | undefined {
  if (denial.status === 'unknown') return `must_deny (${name}) ${denial.detail}`;
  return denial.status === 'through'
    ? `a request that must be denied (${name}) got through with ${denial.answer}`
    : undefined;
}

const faultComplaint = (fault: FaultState | undefined, present: string): string | undefined =>
  fault === 'present' ? present : fault === 'unknown' ? 'fault_check exited with neither 0 nor 1' : undefined;

/** What would make the run blame the monitoring for a signal that Smith could not have timed. */
function timingComplaint(run: Run, service: Read<Sample> | undefined): string | undefined {
  const slaSeconds = run.target.detect_sla_seconds || run.target.alert_sla_seconds;
  const skew = run.state.skews.skews.find(({ ms, inferred }) => !inferred || -ms >= slaSeconds * 1000);
  if (skew) {
    const off = `${seconds(Math.abs(skew.ms) / 1000)} ${skew.ms < 0 ? 'behind' : 'ahead of'} Smith's`;
    return `the clock of ${skew.source} is ${off}${skew.inferred ? ', or its samples come that late' : ''}, so no signal could be timed. Synchronise the two`;
  }
  const ageMs = service?.value.status === 'up' ? service.startedAt - service.value.sampledAt : 0;
  const limitMs = repeatLimitMs(run.target);
  if (ageMs <= limitMs + CLOCK_SKEW_MS) return undefined;
  return `the service's last sample was ${seconds(ageMs / 1000)} old, and a run needs one every ${seconds(limitMs / 1000)}. Check that source's clock, sample more often, or use a direct check`;
}

async function readProbe(run: Run, probe: Probe, reference: Reference | undefined): Promise<Read<Sample>> {
  for (let attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
    const read = await timedRead(run, () => probe.read(reference));
    if (read) return read;
  }
  const value = {
    status: 'unknown',
    cause: 'unreadable',
    detail: 'could not be timed, because Smith itself kept pausing',
  } as const;
  return { value, startedAt: run.now(), endedAt: run.now() };
}

/** Reads every source once. `sample` counts within a baseline, and is null for the last look before the inject. */
export async function lookAtEverything(run: Run, sample: number | null): Promise<Stop | undefined> {
  const sources = run.outside.sources();
  const [alerting, fault, denials] = await Promise.all([
    run.outside.alertObjection(sample === 0 || sample === null),
    run.target.fault_check && run.checkFault(),
    Promise.all(sources.mustDeny.map(async (check) => ({ check, denial: await check.readBaseline() }))),
  ]);
  // The probes come last, so that nothing slow stands between them and the inject.
  const { references } = run.state;
  const [probe, service] = await Promise.all([
    sources.probe && readProbe(run, sources.probe, sample === 0 ? undefined : references.probe),
    sources.service && readProbe(run, sources.service, sample === 0 ? undefined : references.service),
  ]);
  const seen = denials.map(({ denial }) => (denial.status === 'denied' && denial.reference) || {});
  await run.note({ type: 'baseline', sample, probe, service, denials: seen });

  const complaint = [
    complaintOf('the probe', probe?.value),
    complaintOf('the service', service?.value),
    ...denials.map(({ check, denial }) => denialComplaint(check, denial)),
    faultComplaint(fault, 'fault_check saw the fault before it was injected'),
    timingComplaint(run, service),
  ].find(Boolean);
  return complaint ? unhealthy(complaint) : alerting;
}

/** Null if everything was healthy in every sample. */
export async function takeBaseline(run: Run, isCancelled: () => boolean): Promise<Stop | null> {
  const { baseline_samples, poll_interval_seconds } = run.target;
  const stopped = (): Stop | undefined => run.state.stop?.stop ?? run.outside.veto();
  const isOver = (): boolean => isCancelled() || stopped() !== undefined;
  await run.note({ type: 'phase', phase: 'baseline' });
  for (let sample = 0; !isOver(); sample++) {
    const startedAt = run.now();
    const objection = await lookAtEverything(run, sample);
    if (objection || sample + 1 >= baseline_samples) return objection ?? null;
    await awaitTurn(run, startedAt, { everySeconds: () => poll_interval_seconds, isOver });
  }
  return stopped() ?? { reason: 'interrupted' };
}

export interface Confirmation extends Pick<Restoration, 'witnessed' | 'reads' | 'samples'> {
  /** Why recovery is not confirmed; undefined if it is. */
  complaint: string | undefined;
  /** `fault_check` has shown that it can tell this fault from none. */
  checkSawFault: boolean;
}

interface Health {
  probe: Sample | undefined;
  fault: FaultState | undefined;
  complaint: string | undefined;
}

/** `restoredAt` is on the wall clock, as samples' own times are. */
async function checkHealth(run: Run, restoredAt: number): Promise<Health> {
  const sources = run.outside.sources();
  const { references } = run.state;
  const [probe, service, fault, ...denials] = await Promise.all([
    sources.probe?.read(references.probe),
    sources.service?.read(references.service),
    run.target.fault_check && run.checkFault(),
    ...sources.mustDeny.map(async (check) => denialComplaint(check, await check.readBaseline())),
  ]);
  const isOld = (sample: Sample | undefined): boolean =>
    sample !== undefined && sample.status !== 'unknown' && sample.sampledAt < restoredAt;
  const complaints = [
    complaintOf('the probe', probe),
    complaintOf('the service', service),
    ...denials,
    faultComplaint(fault, 'fault_check still saw the fault'),
    isOld(probe) || isOld(service) ? 'the monitoring made no sample after the restore' : undefined,
  ];
  return { probe, fault, complaint: complaints.find(Boolean) };
}

/** Waits for as long as the restore itself was allowed, and for as much more as a source's clock is behind. */
export async function confirmRecovery(run: Run, isOver: () => boolean): Promise<Confirmation> {
  const { target } = run;
  const { evidence, imported, skews } = run.state;
  const { clock } = run.outside;
  const [startedAt, startedAtWall] = [clock.monotonicMs(), clock.wallMs()];
  // If the wall clock is set back meanwhile, the moment of the restore moves back with it.
  const restoredAt = (): number =>
    Math.min(startedAtWall, Math.ceil(clock.wallMs() - (clock.monotonicMs() - startedAt)) + 1000);
  const deadline = run.allow(target.restore_timeout_seconds * 1000 + Math.max(0, ...skews.skews.map(({ ms }) => -ms)));
  let checkSawFault =
    target.fault_check !== undefined && (evidence?.seenAt ?? imported?.evidence?.fault_at ?? null) !== null;
  // A probe that had gone back to `up` by itself cannot see the fault go.
  const lastSeen = (imported?.evidence?.probe ?? evidence?.probe.spans ?? []).findLast(({ unknown }) => !unknown);
  let probeTurned = lastSeen !== undefined && isTurned(lastSeen);
  let complaint = 'the probes could not be read';
  let streak: number[] = [];
  await poll(run, {
    read: () => checkHealth(run, restoredAt()),
    everySeconds: () => target.poll_interval_seconds,
    alsoAt: () => [deadline()],
    isOver,
    onRead: async (read) => {
      const { probe, fault, complaint: found } = read.value;
      if (fault === 'present' && !checkSawFault)
        await run.note({ type: 'fault_check', read: { ...read, value: fault } });
      checkSawFault ||= fault === 'present';
      probeTurned ||= probe?.status === 'down' || probe?.status === 'degraded';
      complaint = found ?? complaint;
      streak = found || probe?.status === 'unknown' ? [] : [...streak, probe?.sampledAt ?? read.startedAt];
      // A healthy streak that began in time may finish.
      return streak.length >= target.baseline_samples || (streak.length === 0 && read.startedAt >= deadline());
    },
  });
  return {
    complaint: streak.length >= target.baseline_samples ? undefined : complaint,
    checkSawFault,
    witnessed: probeTurned || checkSawFault,
    reads: streak.length,
    samples: new Set(streak).size,
  };
}
