// This module is the control experiment of `smith doctor --watch`: it reads every source of a target as a run would,
// with no fault, so that whatever it sees is noise.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Probe } from '../adapters/sources/contract.js';
import { openSources } from '../adapters/sources/index.js';
import { readsMonitoring } from '../adapters/sources/open-probe.js';
import type { Sample } from '../domain/readings.js';
import type { Target } from '../domain/target.js';
import { checksOf, type Check } from './check.js';
import { alertNoise, denialNoise, probeNoise, serviceNoise, type Timed } from './noise.js';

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
  const { probe, service, mustDeny, alerts } = openSources(target, home);
  const [startedAt, endsAt] = [Date.now(), performance.now() + forSeconds * 1000];
  const servicePoll = target.service_poll_interval_seconds;
  const parts = [
    readUntil(endsAt, probe.fastestPollSeconds, againstTheFirst(probe)).then((reads) =>
      checksOf(target.id, 'watch: probe', probeNoise(reads)),
    ),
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
  return (await Promise.all(parts)).flat();
}
