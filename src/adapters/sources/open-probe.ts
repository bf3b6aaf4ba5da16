// This module opens a target's two probes: it turns every failure into `unknown`, and lets no old sample count.

import { CLOCK_SKEW_MS, type Reference } from '../../domain/readings.js';
import type { ProbeSpec, Target } from '../../domain/target.js';
import { seconds } from '../../domain/text.js';
import type { Probe } from './contract.js';
import { type Context, findKind, type KnownSample, type ProbeKind, type ProbeRole, unsupported } from './kind.js';
import { MONITORING_PROBES, SERVICE_PROBES } from './kinds.js';
import { readSnapshotProbe } from './snapshot-probe.js';
import { unknownFrom, Unreadable } from './unreadable.js';

const FILE_POLL_SECONDS = 0.5;

export const describeSkew = (skewMs: number): string =>
  `${seconds(Math.abs(skewMs) / 1000)} ${skewMs < 0 ? 'behind' : 'ahead of'} Smith's`;

function fresh(sample: KnownSample, { max_sample_age_seconds }: Target): KnownSample {
  const ageMs = Date.now() - sample.sampledAt;
  const clock = sample.skewMs && `; its clock is ${describeSkew(sample.skewMs)}`;
  if (ageMs < -CLOCK_SKEW_MS) {
    throw new Unreadable(
      `gave a sample dated ${seconds(-ageMs / 1000)} in the future${clock || '; check both clocks'}`,
    );
  }
  if (ageMs <= max_sample_age_seconds * 1000) return sample;
  throw new Unreadable(
    `gave a sample ${seconds(ageMs / 1000)} old, past max_sample_age_seconds${clock || ''}`,
    'stale',
  );
}

/** Whether a probe reads the monitoring's samples, as opposed to making a check of its own. */
export const readsMonitoring = (spec: ProbeSpec): boolean =>
  typeof spec === 'string' || findKind(MONITORING_PROBES, spec) !== undefined;

const kindOf = (role: ProbeRole, spec: ProbeSpec): ProbeKind | undefined =>
  typeof spec === 'string' ? undefined : findKind(role === 'probe' ? MONITORING_PROBES : SERVICE_PROBES, spec);

function openProbe(role: ProbeRole, context: Context): Probe {
  const { target } = context;
  const spec = target[role];
  const kind = kindOf(role, spec);
  async function read(baseline: Reference | undefined): Promise<KnownSample> {
    const sample = await (typeof spec === 'string'
      ? readSnapshotProbe(spec, context)
      : (kind ?? unsupported()).read(spec, context, baseline));
    // A direct check that took long to time out is still news.
    return readsMonitoring(spec) ? fresh(sample, target) : sample;
  }
  const isFile = typeof spec === 'string' && target.snapshot_source?.type === 'file';
  const ownPoll = role === 'probe' ? target.poll_interval_seconds : target.service_poll_interval_seconds;
  return {
    fastestPollSeconds: Math.min(ownPoll, isFile ? FILE_POLL_SECONDS : (kind?.fastestPollSeconds ?? ownPoll)),
    get caveats(): string[] {
      return typeof spec === 'string' ? [] : (kind?.caveats?.(spec, target, role) ?? []);
    },
    read: (baseline) => read(baseline).catch(unknownFrom),
  };
}

export const openMonitoringProbe = (context: Context): Probe => openProbe('probe', context);
export const openServiceProbe = (context: Context): Probe => openProbe('service_probe', context);

/** Why a probe, though it can be read, may not show what it should. A failure to find out is the read's to report. */
export async function probeWarnings(role: ProbeRole, context: Context): Promise<string[]> {
  const spec = context.target[role];
  if (typeof spec === 'string') return [];
  return (
    (await kindOf(role, spec)
      ?.warnings?.(spec, context)
      .catch(() => [])) ?? []
  );
}
