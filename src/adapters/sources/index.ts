import { CLOCK_SKEW_MS } from '../../domain/readings.js';
import type { ProbeSpec, SourceSpec, Target } from '../../domain/target.js';
import { seconds } from '../../domain/text.js';
import { unknownFrom, Unreadable } from '../unreadable.js';
import type { AlertSource, Probe, Sources } from './contract.js';
import type { Context, KindSchema, KnownSample, ProbeKind } from './kind.js';
import { ALERT_SOURCES, DENIAL_CHECKS, MONITORING_PROBES, SERVICE_PROBES } from './kinds.js';
import { readSnapshotProbe } from './snapshot-probe.js';

const findKind = <Kind extends { schema: KindSchema }>(kinds: Kind[], spec: SourceSpec): Kind | undefined =>
  kinds.find((kind) => kind.schema.shape.type.value === spec.type);

/** A pinned definition can be read by another release than the one that checked it. */
function unsupported(): never {
  throw new Unreadable('is of a type that this release of Smith does not know');
}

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
  return { read: () => read().catch(unknownFrom) };
}

function openAlertSource(spec: SourceSpec, context: Context): AlertSource {
  const kind = findKind(ALERT_SOURCES, spec);
  return {
    type: spec.type,
    showsDelivery: kind?.showsDelivery ?? false,
    async read(sinceMs) {
      try {
        return { status: 'read', alerts: await (kind ?? unsupported()).read(spec, context, sinceMs) };
      } catch (error) {
        return unknownFrom(error);
      }
    },
  };
}

/** Opens nothing yet: each read makes its own connection and closes it. */
export function openSources(target: Target, home: string): Sources {
  const context = { target, home };
  return {
    probe: openProbe(MONITORING_PROBES, target.probe, context),
    service: openProbe(SERVICE_PROBES, target.service_probe, context),
    mustDeny: target.must_deny && openProbe(DENIAL_CHECKS, target.must_deny, context),
    alerts: target.alert_source.map((spec) => openAlertSource(spec, context)),
  };
}

/** Why one of a target's alert sources, though it can be read, cannot work for it. */
export async function alertSourceWarnings(target: Target, index: number, home: string): Promise<string[]> {
  const spec = target.alert_source[index];
  try {
    return (spec && (await findKind(ALERT_SOURCES, spec)?.warnings?.(spec, { target, home }))) ?? [];
  } catch (error) {
    return [`Its own settings could not be checked: it ${unknownFrom(error).detail}.`];
  }
}
