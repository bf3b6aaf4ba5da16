// This module holds what the detection and the alert share: each is a signal that is watched for, timed against its
// SLA, and worded in the same way.

import type { SignalResult } from '../evidence/record.js';
import type { Entry, Read } from '../journal/entries.js';
import type { Evidence } from '../journal/observations.js';
import type { Run } from '../run/open-run.js';
import type { Target } from '../shared/target.js';
import { seconds } from '../shared/text.js';
import { failed, type FaultWindow, type Live, type TestCase } from './claim.js';
import { poll } from './polling.js';
import type { Stop, Timeline } from './timeline.js';

/** So that a signal which comes just inside its SLA is answered inside it. */
export const EARLY_READ_MS = 150;
/** A quiet read this near the deadline shows that the signal had not come by then. */
export const DEADLINE_SLACK_MS = 500;

/** `answered`: return as soon as the signal has come, so that the workflow can show it. */
export type Until = 'answered' | 'restore';

/** When a signal came, if it did; and why the run has stopped, if it has. */
export interface Sighting {
  at: number | null;
  stop?: Stop;
}

interface Signal<T> {
  slaSeconds: number;
  fastestPollSeconds: number;
  read(evidence: Evidence): Promise<T>;
  entryOf(read: Read<T>): Entry;
  seenAt(evidence: Evidence): number | null;
  /** Of a signal that has come, when it is still to be read again. */
  dueAt?(evidence: Evidence): number | undefined;
}

/** From here on, a read that does not show a signal means that it never came. */
const giveUpAt = (target: Target, evidence: Evidence, slaSeconds: number): number =>
  evidence.earliestAt + (slaSeconds + target.late_grace_seconds) * 1000;

/** Reads a signal into the journal, from the inject's start until the fault ends. */
export async function watchSignal<T extends { status: string }>(
  run: Run,
  signal: Signal<T>,
  until: Until,
  isCancelled: () => boolean,
): Promise<Sighting> {
  const isOver = (): boolean => isCancelled() || run.state.stop !== undefined;
  await run.waitFor((state) => state.evidence ?? isOver(), Infinity, 10);
  const { evidence } = run.state;
  if (evidence) {
    const { poll_interval_seconds } = run.target;
    const isSeen = (): boolean => signal.seenAt(evidence) !== null;
    const dueAt = (): number | undefined => signal.dueAt?.(evidence);
    let wasRead = true;
    await poll(run, {
      read: () => signal.read(evidence),
      // Quickly only while it sharpens the timing. Three quick failures must not make a source count as lost.
      everySeconds: () =>
        wasRead && (!isSeen() || dueAt())
          ? Math.min(poll_interval_seconds, signal.fastestPollSeconds)
          : poll_interval_seconds,
      alsoAt: () => {
        if (isSeen()) return [dueAt() ?? Infinity];
        const deadline = evidence.earliestAt + signal.slaSeconds * 1000;
        return [deadline - EARLY_READ_MS, deadline, giveUpAt(run.target, evidence, signal.slaSeconds)];
      },
      isOver: () => isOver() || (until === 'answered' && isSeen()),
      onRead: async (read) => {
        wasRead = read.value.status !== 'unknown';
        await run.note(signal.entryOf(read));
        return false;
      },
    });
  }
  return { at: evidence ? signal.seenAt(evidence) : null, stop: run.state.stop?.stop };
}

/** When the signal came or ran out of grace. Infinity until then. */
export function signalAnsweredAt(run: Live, seenAt: number | null, quietAt: number | null, slaSeconds: number): number {
  const lastChance = giveUpAt(run.target, run.evidence, slaSeconds);
  return seenAt ?? (quietAt !== null && quietAt >= lastChance ? lastChance : Infinity);
}

export interface Timing {
  /** `open`: the evidence does not show whether the SLA was kept. */
  outcome: 'in_time' | 'late' | 'never' | 'open';
  elapsedMs: number | null;
  /** How much sooner the signal can have come. */
  resolutionMs?: number;
}

export const NOT_SEEN: Timing = { outcome: 'open', elapsedMs: null };

/** `quietAt` is the latest moment before `seenAt` at which the signal is known to have been absent. */
export function timingOf(seenAt: number | null, quietAt: number, window: FaultWindow, slaSeconds: number): Timing {
  const deadline = window.faultAt + slaSeconds * 1000;
  const missed = window.endAt >= deadline && quietAt >= deadline - DEADLINE_SLACK_MS;
  if (seenAt === null || seenAt > window.endAt) return { outcome: missed ? 'never' : 'open', elapsedMs: null };
  return {
    outcome: seenAt <= deadline ? 'in_time' : missed ? 'late' : 'open',
    elapsedMs: Math.max(0, seenAt - window.faultAt),
    resolutionMs: Math.max(0, seenAt - Math.max(quietAt, window.faultAt)),
  };
}

/** A signal is missed only under a fault that lasted for its whole SLA. */
export const missedAt = ({ outcome }: Timing, window: FaultWindow, slaSeconds: number): number =>
  outcome === 'late' || outcome === 'never' ? window.faultAt + slaSeconds * 1000 : 0;

export const inSeconds = (ms: number): number => Math.round(ms) / 1000;

export const signalResult = ({ outcome, elapsedMs, resolutionMs }: Timing): SignalResult => ({
  fired: elapsedMs !== null,
  within_sla: outcome === 'in_time',
  elapsed_s: elapsedMs === null ? null : inSeconds(elapsedMs),
  ...(resolutionMs !== undefined && { resolution_s: inSeconds(resolutionMs) }),
});

export const beforeFault = ({ injectAt, faultAt }: FaultWindow): string =>
  faultAt > injectAt ? 'while fault_check still saw no fault' : 'before the inject';

export function lateness({ elapsedMs }: Timing, slaSeconds: number): string {
  const elapsed = (elapsedMs ?? 0) / 1000;
  return `after ${seconds(elapsed)}, ${seconds(elapsed - slaSeconds)} past its SLA of ${seconds(slaSeconds)}`;
}

export const whileLive = (window: FaultWindow, slaSeconds: number): string =>
  `during the ${seconds((window.endAt - window.faultAt) / 1000)} that the fault was live (SLA ${seconds(slaSeconds)})`;

export const lateBy = ({ elapsed_s }: SignalResult, slaSeconds: number): string =>
  elapsed_s === null ? 'longer' : `${seconds(elapsed_s - slaSeconds)} longer`;

export function signalFact(
  { fired, within_sla, elapsed_s, resolution_s = 0 }: SignalResult,
  slaSeconds: number,
  { fault_at, restore }: Timeline,
): string {
  const sla = `SLA ${seconds(slaSeconds)}`;
  const isPastSla = fault_at !== null && restore !== null && restore.started_at >= fault_at + slaSeconds * 1000;
  if (!fired) return isPastSla ? `not seen (${sla})` : 'not judged: the run stopped first';
  const resolution = resolution_s >= 0.05 ? `, timed to within ${seconds(resolution_s)}` : '';
  return `${within_sla ? 'in time' : 'late'}, after ${seconds(elapsed_s ?? 0)} (${sla}${resolution})`;
}

/** A signal that came in time proves nothing in a run that was aborted, so `decided` outranks its own result. */
export function signalCase(
  name: string,
  { within_sla, elapsed_s }: SignalResult,
  decided: TestCase['result'],
): TestCase {
  const missed = elapsed_s === null ? 'It did not come in time.' : `It came late, after ${seconds(elapsed_s)}.`;
  return { name, seconds: elapsed_s, result: decided ?? (within_sla ? undefined : failed(missed)) };
}
