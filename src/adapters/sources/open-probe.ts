import { CLOCK_SKEW_MS, type Denial } from '../../domain/readings.js';
import type { ProbeSpec, SourceSpec, Target } from '../../domain/target.js';
import { seconds } from '../../domain/text.js';
import type { DenialCheck, Probe } from './contract.js';
import { type Context, findKind, type KnownSample, type ProbeKind, unsupported } from './kind.js';
import { DENIAL_CHECKS, MONITORING_PROBES, SERVICE_PROBES } from './kinds.js';
import { readSnapshotProbe } from './snapshot-probe.js';
import { unknownFrom, Unreadable } from './unreadable.js';

function fresh(sample: KnownSample, { max_sample_age_seconds }: Target): KnownSample {
  const ageMs = Date.now() - sample.sampledAt;
  if (ageMs < -CLOCK_SKEW_MS) {
    throw new Unreadable(`gave a sample dated ${seconds(-ageMs / 1000)} in the future; check both clocks`);
  }
  if (ageMs <= max_sample_age_seconds * 1000) return sample;
  throw new Unreadable(`gave a sample ${seconds(ageMs / 1000)} old, past max_sample_age_seconds`, 'stale');
}

/** Whether a probe reads the monitoring's samples, as opposed to making a check of its own. */
export const readsMonitoring = (spec: ProbeSpec): boolean =>
  typeof spec === 'string' || findKind(MONITORING_PROBES, spec) !== undefined;

function openProbe(kinds: ProbeKind[], spec: ProbeSpec, context: Context): Probe {
  async function read(): Promise<KnownSample> {
    const sample = await (typeof spec === 'string'
      ? readSnapshotProbe(spec, context)
      : (findKind(kinds, spec) ?? unsupported()).read(spec, context));
    // A direct check that took long to time out is still news.
    return readsMonitoring(spec) ? fresh(sample, context.target) : sample;
  }
  return {
    fastestPollSeconds: context.target.poll_interval_seconds,
    caveats: [],
    read: () => read().catch(unknownFrom),
  };
}

export const openMonitoringProbe = (context: Context): Probe =>
  openProbe(MONITORING_PROBES, context.target.probe, context);
export const openServiceProbe = (context: Context): Probe =>
  openProbe(SERVICE_PROBES, context.target.service_probe, context);

export function openDenialCheck(spec: SourceSpec, context: Context): DenialCheck {
  const probe = openProbe(DENIAL_CHECKS, spec, context);
  async function read(): Promise<Denial> {
    const sample = await probe.read();
    if (sample.status === 'unknown') return sample;
    return sample.status === 'up'
      ? { status: 'denied', answer: 'a refusal' }
      : { status: 'through', answer: 'a success' };
  }
  return { name: spec.type, readBaseline: read, read };
}
