import type { Sample } from '../domain/readings.js';
import { isTurned } from '../domain/verdict/spans.js';
import { complaintOf } from './baseline.js';
import { poll } from './polling.js';
import type { Run } from './run.js';

export interface Confirmation {
  /** Why recovery is not confirmed; undefined if it is. */
  complaint: string | undefined;
  /** Something saw the fault, and so could see it go. */
  witnessed: boolean;
}

async function checkHealth(run: Run, restoredAt: number): Promise<{ probe: Sample; complaint: string | undefined }> {
  const { sources, target } = run;
  const [probe, service, denial, fault] = await Promise.all([
    sources.probe.read(),
    sources.service.read(),
    sources.mustDeny?.read(),
    target.fault_check && run.checkFault(target.fault_check),
  ]);
  const isOld = (sample: Sample): boolean => sample.status !== 'unknown' && sample.sampledAt < restoredAt;
  const complaints = [
    complaintOf('the probe', probe),
    complaintOf('the service', service),
    complaintOf('must_deny', denial),
    fault === 'present' ? 'fault_check still saw the fault' : undefined,
    fault === 'unknown' ? 'fault_check exited with neither 0 nor 1' : undefined,
    isOld(probe) || isOld(service) ? 'the monitoring made no sample after the restore' : undefined,
  ];
  return { probe, complaint: complaints.find(Boolean) };
}

/** Waits, for as long as the restore itself was allowed, until everything is healthy several times in a row. */
export async function confirmRecovery(run: Run, isOver: () => boolean): Promise<Confirmation> {
  const { target, folder } = run;
  const restoredAt = Date.now();
  const deadline = restoredAt + target.restore_timeout_seconds * 1000;
  let witnessed =
    (folder.read('probe') ?? []).some(isTurned) || (target.fault_check !== undefined && folder.has('fault_at'));
  let complaint = 'the probes could not be read';
  let streak = 0;
  await poll({
    read: () => checkHealth(run, restoredAt),
    everySeconds: target.poll_interval_seconds,
    alsoAt: () => [deadline],
    isOver,
    onRead: ({ value, startedAt }) => {
      witnessed ||= value.probe.status === 'down' || value.probe.status === 'degraded';
      complaint = value.complaint ?? complaint;
      streak = value.complaint ? 0 : streak + 1;
      // A healthy streak that began in time may finish.
      return streak >= target.baseline_samples || (streak === 0 && startedAt >= deadline);
    },
  });
  return { complaint: streak >= target.baseline_samples ? undefined : complaint, witnessed };
}
