// This module confirms recovery: everything is healthy several times in a row, in samples made after the restore.

import type { FaultState } from '../domain/journal/entries.js';
import type { Sample } from '../domain/readings.js';
import type { Restoration } from '../domain/timeline.js';
import { isTurned } from '../domain/verdict/spans.js';
import { complaintOf, denialComplaint, faultComplaint } from './baseline.js';
import { poll } from './polling.js';
import type { Run } from './run.js';

export interface Confirmation extends Pick<Restoration, 'witnessed' | 'reads' | 'samples'> {
  /** Why recovery is not confirmed; undefined if it is. */
  complaint: string | undefined;
  /** `fault_check` has shown that it can tell this fault from none. */
  checkSawFault: boolean;
}

interface Health {
  probe: Sample;
  fault: FaultState | undefined;
  complaint: string | undefined;
}

/** `restoredAt` is on the wall clock, as samples' own times are. */
async function checkHealth(run: Run, restoredAt: number): Promise<Health> {
  const sources = run.outside.sources();
  const { references } = run.state;
  const [probe, service, fault, ...denials] = await Promise.all([
    sources.probe.read(references.probe),
    sources.service.read(references.service),
    run.target.fault_check && run.checkFault(),
    ...sources.mustDeny.map(async (check) => denialComplaint(check, await check.readBaseline())),
  ]);
  const isOld = (sample: Sample): boolean => sample.status !== 'unknown' && sample.sampledAt < restoredAt;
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
      probeTurned ||= probe.status === 'down' || probe.status === 'degraded';
      complaint = found ?? complaint;
      streak = found || probe.status === 'unknown' ? [] : [...streak, probe.sampledAt];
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
