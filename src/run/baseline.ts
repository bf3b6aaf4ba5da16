import type { AlertSource } from '../adapters/sources/contract.js';
import { CLOCK_SKEW_MS, type Sample } from '../domain/readings.js';
import type { BaselineSample } from '../domain/record.js';
import { iso } from '../domain/text.js';
import type { Stop } from '../domain/timeline.js';
import { poll } from './polling.js';
import type { Run } from './run.js';

const unhealthy = (why: string): Stop => ({
  reason: 'unhealthy_baseline',
  detail: `The baseline was not healthy: ${why}.`,
});

/** What is wrong with a sample, in a clause; undefined if it is `up`. */
export function complaintOf(
  what: 'the probe' | 'the service' | 'must_deny',
  sample: Sample | undefined,
): string | undefined {
  if (!sample || sample.status === 'up') return undefined;
  if (sample.status === 'unknown') return `${what} ${sample.detail}`;
  return what === 'must_deny' ? 'the request that must be denied got through' : `${what} was ${sample.status}`;
}

async function alertObjection(source: AlertSource, sinceMs: number): Promise<Stop | undefined> {
  const reading = await source.read(sinceMs);
  if (reading.status === 'unknown') return unhealthy(`the alert source ${source.type} ${reading.detail}`);
  // A pending or silenced alert is trouble that the fault did not cause, and would pass for its effect later.
  const open = reading.alerts.find((alert) => alert.state !== 'resolved');
  const detail = `A matching alert was already ${open?.state} in ${source.type}, so this fault could not prove it. Wait until it resolves.`;
  return open && { reason: 'alert_already_firing', detail };
}

async function faultObjection(run: Run): Promise<Stop | undefined> {
  const fault = run.target.fault_check && (await run.checkFault(run.target.fault_check));
  if (fault === 'present') return unhealthy('fault_check saw the fault before it was injected');
  return fault === 'unknown' ? unhealthy('fault_check exited with neither 0 nor 1') : undefined;
}

async function sampleEverything(run: Run, sinceMs: number): Promise<{ sample: Sample; stop: Stop | undefined }> {
  const { probe, service, mustDeny, alerts } = run.sources;
  const [sample, serviceSample, denial, ...objections] = await Promise.all([
    probe.read(),
    service.read(),
    mustDeny?.read(),
    faultObjection(run),
    ...alerts.map((source) => alertObjection(source, sinceMs)),
  ]);
  const complaint =
    complaintOf('the probe', sample) ?? complaintOf('the service', serviceSample) ?? complaintOf('must_deny', denial);
  return { sample, stop: complaint ? unhealthy(complaint) : objections.find(Boolean) };
}

/** Null if everything was healthy in every sample. */
export async function takeBaseline(run: Run, isCancelled: () => boolean): Promise<Stop | null> {
  run.enter('baseline');
  const sinceMs = Date.now() - CLOCK_SKEW_MS;
  const samples: BaselineSample[] = [];
  let stop: Stop | undefined;
  await poll({
    read: () => sampleEverything(run, sinceMs),
    everySeconds: run.target.poll_interval_seconds,
    isOver: () => isCancelled() || run.folder.has('stop'),
    onRead: ({ value, startedAt }) => {
      const known = value.sample.status === 'unknown' ? undefined : value.sample;
      samples.push({
        status: value.sample.status,
        latency_ms: known?.latencyMs ?? null,
        checked_at: iso(known?.sampledAt ?? startedAt),
      });
      run.folder.write('baseline', samples);
      stop = value.stop;
      return stop !== undefined || samples.length >= run.target.baseline_samples;
    },
  });
  return stop ?? (samples.length >= run.target.baseline_samples ? null : { reason: 'interrupted' });
}
