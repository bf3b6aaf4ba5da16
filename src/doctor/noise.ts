// This module is the control experiment of `smith doctor --watch`: it reads every source with no fault. A signal is
// then a false alarm, and a failed request is one that a run would blame on its fault.

import { setTimeout as sleep } from 'node:timers/promises';
import { sourcesAtRest } from '../drills/steps.js';
import type { AlertReading, Denial, Sample, Unknown } from '../shared/readings.js';
import type { Target, TargetSettings } from '../shared/target.js';
import { plural, seconds } from '../shared/text.js';
import { readsMonitoring } from '../sources/open-sources.js';
import type { Probe } from '../sources/source-kind.js';
import { type Check, type CheckResult, checksOf, ok, warn } from './check.js';

interface Timed<Value> {
  /** When the read began, in ms on a clock that never steps. */
  at: number;
  value: Value;
}

type Known = Exclude<Sample, { status: 'unknown' }>;
type Settings = Pick<
  TargetSettings,
  'max_duration_seconds' | 'service_poll_interval_seconds' | 'failover_tolerance_seconds'
>;

/** A watch is only a sample of the noise, so the tolerance that it suggests is this many times what it saw. */
const HEADROOM = 2;

const isUnknown = (value: { status: string }): value is { status: 'unknown' } & Unknown => value.status === 'unknown';
const isTurned = ({ status }: Sample): boolean => status === 'down' || status === 'degraded';
const knownIn = (reads: Timed<Sample>[]): Known[] =>
  reads.flatMap(({ value }) => (value.status === 'unknown' ? [] : value));
const quantile = (values: number[], share: number): number | undefined =>
  values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];

/** Reads that got no answer, and the source's clock. */
function sourceNoise(reads: Timed<{ status: string; skewMs?: number }>[]): CheckResult[] {
  const lost = reads.map(({ value }) => value).filter(isUnknown);
  const skewMs = quantile(
    reads.flatMap(({ value }) => value.skewMs ?? []),
    0.5,
  );
  return [
    lost[0] && `${lost.length} of ${plural(reads.length, 'read')} gave no answer: the source ${lost[0].detail}.`,
    skewMs !== undefined &&
      `Its clock is ${seconds(Math.abs(skewMs) / 1000)} ${skewMs > 0 ? 'ahead of' : 'behind'} this host's. Synchronise them.`,
  ].flatMap((warning) => (warning ? warn(warning) : []));
}

function spacing(samples: Known[]): string {
  const times = [...new Set(samples.map(({ sampledAt }) => sampledAt))].sort((a, b) => a - b);
  const gaps = times.slice(1).map((time, index) => (time - (times[index] ?? time)) / 1000);
  const [usual, longest] = [quantile(gaps, 0.5), quantile(gaps, 1)];
  if (usual === undefined || longest === undefined) return 'No new sample came in that time.';
  return `New samples came every ${seconds(usual)}, and at most ${seconds(longest)} apart.`;
}

export function probeNoise(reads: Timed<Sample>[]): CheckResult[] {
  const known = knownIn(reads);
  if (known.length === 0) return sourceNoise(reads);
  const turns = known.filter((sample, index) => isTurned(sample) && known[index - 1]?.status !== sample.status).length;
  const clock = known.some(({ skewMs }) => skewMs !== undefined) ? '' : ' No clock skew was seen.';
  const found =
    turns > 0
      ? warn(`It turned ${plural(turns, 'time')} by itself, which a run could take for detection. ${spacing(known)}`)
      : ok(`It stayed up through ${plural(known.length, 'read')}. ${spacing(known)}${clock}`);
  return [found, ...sourceNoise(reads)];
}

/** The outage that noise alone can add up to in one fault. A failed read counts until the next, as it does in a run. */
function outageSeconds(reads: Timed<Sample>[], settings: Settings): number {
  const [pollMs, faultMs] = [settings.service_poll_interval_seconds * 1000, settings.max_duration_seconds * 1000];
  const outages = reads.flatMap(({ at, value }, index) =>
    isTurned(value) ? { at, ms: (reads[index + 1]?.at ?? at + pollMs) - at } : [],
  );
  let [oldest, inWindow, worst] = [0, 0, 0];
  for (const { at, ms } of outages) {
    inWindow += ms;
    for (; (outages[oldest]?.at ?? at) <= at - faultMs; oldest++) inWindow -= outages[oldest]?.ms ?? 0;
    worst = Math.max(worst, inWindow);
  }
  const watchedMs = (reads.at(-1)?.at ?? 0) - (reads[0]?.at ?? 0) + pollMs;
  return (worst * Math.max(1, faultMs / watchedMs)) / 1000;
}

function toleranceFor(reads: Timed<Sample>[], settings: Settings): { fits: boolean; advice: string } {
  const outage = outageSeconds(reads, settings);
  const { failover_tolerance_seconds: tolerance, max_duration_seconds: longest } = settings;
  const suggested = Math.ceil(Math.round(outage * HEADROOM * 1000) / 100) / 10;
  const sum = `That adds up to ${seconds(outage)} in a fault of ${seconds(longest)}`;
  if (outage < tolerance) return { fits: true, advice: `${sum}, within failover_tolerance_seconds: ${tolerance}.` };
  const fix =
    suggested < longest / 2
      ? `failover_tolerance_seconds: ${suggested} would fit, and would hide as much real outage.`
      : 'No failover_tolerance_seconds would fit: mend the service or its check first.';
  return { fits: false, advice: `${sum}, so a run could abort for no fault of its own. ${fix}` };
}

export function serviceNoise(reads: Timed<Sample>[], settings: Settings, isMonitored: boolean): CheckResult[] {
  const known = knownIn(reads);
  if (known.length === 0) return sourceNoise(reads);
  const failed = known.filter(isTurned);
  const latencies = known.flatMap(({ latencyMs }) => latencyMs ?? []);
  const [p50, p95] = [quantile(latencies, 0.5), quantile(latencies, 0.95)];
  const rate = Number(((failed.length * 100) / known.length).toFixed(1));
  const tolerance = failed.length > 0 ? toleranceFor(reads, settings) : undefined;
  const sentences = [
    `${failed.length} of ${plural(known.length, 'read')} failed (${rate}%)${failed[0]?.why ? `: it ${failed[0].why}` : ''}.`,
    tolerance?.advice,
    p50 !== undefined && p95 !== undefined && `Latency: p50 ${Math.round(p50)} ms, p95 ${Math.round(p95)} ms.`,
    isMonitored && spacing(known),
  ];
  return [(tolerance?.fits === false ? warn : ok)(sentences.filter(Boolean).join(' ')), ...sourceNoise(reads)];
}

function denialNoise(reads: Timed<Denial>[]): CheckResult[] {
  const count = (status: Denial['status']): number => reads.filter(({ value }) => value.status === status).length;
  const found =
    count('through') > 0
      ? [warn(`${count('through')} of ${plural(reads.length, 'request')} got through with no fault at all.`)]
      : count('denied') > 0
        ? [ok(`It was denied ${plural(count('denied'), 'time')}, and never got through.`)]
        : [];
  return [...found, ...sourceNoise(reads)];
}

function alertNoise(reads: Timed<AlertReading>[]): CheckResult[] {
  const answered = reads.flatMap(({ value }) => (value.status === 'read' ? value : []));
  if (answered.length === 0) return sourceNoise(reads);
  const alert = answered
    .flatMap(({ alerts }) => alerts)
    .find(({ state }) => !['resolved', 'unrecognised'].includes(state));
  const found = alert
    ? warn(`${alert.name ?? 'A matching alert'} came by itself (${alert.state}), which a run could take for its own.`)
    : ok(`No matching alert came in ${plural(answered.length, 'read')}.`);
  return [found, ...sourceNoise(reads)];
}

async function readUntil<Value>(
  endsAt: number,
  everySeconds: number,
  read: () => Promise<Value>,
): Promise<Timed<Value>[]> {
  const reads: Timed<Value>[] = [];
  for (;;) {
    const at = performance.now();
    reads.push({ at, value: await read() });
    const next = Math.max(at + everySeconds * 1000, performance.now());
    if (next > endsAt) return reads;
    await sleep(Math.max(0, next - performance.now()));
  }
}

/** Holds each read against the first good one, as a run holds its reads against the baseline. */
function againstTheFirst(probe: Probe): () => Promise<Sample> {
  let first: Parameters<Probe['read']>[0];
  return async () => {
    const sample = await probe.read(first);
    if (sample.status === 'up') first ??= sample.reference;
    return sample;
  };
}

export async function watchTarget(target: Target, home: string, forSeconds: number): Promise<Check[]> {
  const { probe, service, mustDeny, alerts } = sourcesAtRest(target, home);
  const [startedAt, endsAt] = [Date.now(), performance.now() + forSeconds * 1000];
  const servicePoll = target.service_poll_interval_seconds;
  const parts = [
    probe &&
      readUntil(endsAt, probe.fastestPollSeconds, againstTheFirst(probe)).then((reads) =>
        checksOf(target.id, 'watch: probe', probeNoise(reads)),
      ),
    service &&
      readUntil(endsAt, servicePoll, againstTheFirst(service)).then((reads) =>
        checksOf(target.id, 'watch: service', serviceNoise(reads, target, readsMonitoring(target.service_probe))),
      ),
    ...mustDeny.map(async (check) => {
      const reads = await readUntil(endsAt, servicePoll, () => check.readBaseline());
      return checksOf(target.id, 'watch: must_deny', denialNoise(reads));
    }),
    ...alerts.map(async (source) => {
      const reads = await readUntil(endsAt, source.fastestPollSeconds, () => source.read(startedAt));
      return checksOf(target.id, `watch: ${source.name}`, alertNoise(reads));
    }),
  ];
  return (await Promise.all(parts.filter((part) => part !== undefined))).flat();
}
