// This module shows that everything is healthy and quiet before the inject, so that what follows is the fault's doing.

import type { DenialCheck, Probe } from '../adapters/sources/contract.js';
import type { FaultState, Read } from '../domain/journal/entries.js';
import { CLOCK_SKEW_MS, type Denial, type Reference, type Sample } from '../domain/readings.js';
import { seconds } from '../domain/text.js';
import type { Stop } from '../domain/timeline.js';
import { repeatLimitMs } from '../domain/verdict/service.js';
import { awaitTurn, timedRead } from './polling.js';
import type { Run } from './run.js';

/** A process that stalls this often in a row can time nothing. */
const READ_ATTEMPTS = 5;

const unhealthy = (why: string): Stop => ({
  reason: 'unhealthy_baseline',
  detail: `The baseline was not healthy: ${why}.`,
});

/** What is wrong with a sample, in a clause; undefined if it is `up`. */
export function complaintOf(what: 'the probe' | 'the service', sample: Sample): string | undefined {
  if (sample.status === 'unknown') return `${what} ${sample.detail}`;
  return sample.status === 'up' ? undefined : `${what} was ${sample.status}${sample.why ? ` (it ${sample.why})` : ''}`;
}

export function denialComplaint({ name }: DenialCheck, denial: Denial): string | undefined {
  if (denial.status === 'unknown') return `must_deny (${name}) ${denial.detail}`;
  return denial.status === 'through'
    ? `a request that must be denied (${name}) got through with ${denial.answer}`
    : undefined;
}

export const faultComplaint = (fault: FaultState | undefined, present: string): string | undefined =>
  fault === 'present' ? present : fault === 'unknown' ? 'fault_check exited with neither 0 nor 1' : undefined;

/** What would make the run blame the monitoring for a signal that Smith could not have timed. */
function timingComplaint(run: Run, service: Read<Sample>): string | undefined {
  const { detect_sla_seconds } = run.target;
  const skew = run.state.skews.skews.find(({ ms, inferred }) => !inferred || -ms >= detect_sla_seconds * 1000);
  if (skew) {
    const off = `${seconds(Math.abs(skew.ms) / 1000)} ${skew.ms < 0 ? 'behind' : 'ahead of'} Smith's`;
    return `the clock of ${skew.source} is ${off}${skew.inferred ? ', or its samples come that late' : ''}, so no signal could be timed. Synchronise the two`;
  }
  const ageMs = service.value.status === 'up' ? service.startedAt - service.value.sampledAt : 0;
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
    readProbe(run, sources.probe, sample === 0 ? undefined : references.probe),
    readProbe(run, sources.service, sample === 0 ? undefined : references.service),
  ]);
  const seen = denials.map(({ denial }) => (denial.status === 'denied' && denial.reference) || {});
  await run.note({ type: 'baseline', sample, probe, service, denials: seen });

  const complaint = [
    complaintOf('the probe', probe.value),
    complaintOf('the service', service.value),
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
