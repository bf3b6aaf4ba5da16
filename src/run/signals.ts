// This module reads the probe and the alert sources into the journal, from the inject's start until the fault ends.

import { giveUpAt } from '../domain/journal/due.js';
import type { Entry, Read } from '../domain/journal/entries.js';
import type { Evidence } from '../domain/journal/evidence.js';
import { CLOCK_SKEW_MS } from '../domain/readings.js';
import type { Stop } from '../domain/timeline.js';
import { detectionSpan } from '../domain/verdict/signals.js';
import { poll } from './polling.js';
import type { Run } from './run.js';

/** So that a signal which comes just inside its SLA is answered inside it. */
export const EARLY_READ_MS = 150;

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
}

async function watch<T extends { status: string }>(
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
    let wasRead = true;
    await poll(run, {
      read: () => signal.read(evidence),
      // Quickly only while it sharpens the timing. Three quick failures must not make a source count as lost.
      everySeconds: () =>
        wasRead && !isSeen() ? Math.min(poll_interval_seconds, signal.fastestPollSeconds) : poll_interval_seconds,
      alsoAt: () => {
        const deadline = evidence.earliestAt + signal.slaSeconds * 1000;
        return isSeen() ? [] : [deadline - EARLY_READ_MS, deadline, giveUpAt(run.state, evidence, signal.slaSeconds)];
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

export function pollProbe(run: Run, until: Until, isCancelled: () => boolean): Promise<Sighting> {
  const { sources } = run.outside;
  return watch(
    run,
    {
      slaSeconds: run.target.detect_sla_seconds,
      fastestPollSeconds: sources().probe.fastestPollSeconds,
      read: () => sources().probe.read(run.state.references.probe),
      entryOf: (read) => ({ type: 'probe', read }),
      seenAt: ({ probe, injectAt }) => detectionSpan(probe.spans, injectAt)?.from ?? null,
    },
    until,
    isCancelled,
  );
}

export function checkAlert(run: Run, index: number, until: Until, isCancelled: () => boolean): Promise<Sighting> {
  const source = run.outside.sources().alerts[index];
  if (!source) return Promise.resolve({ at: null, stop: { reason: 'interrupted' } });
  return watch(
    run,
    {
      slaSeconds: run.target.alert_sla_seconds,
      fastestPollSeconds: source.fastestPollSeconds,
      read: ({ injectAt }) => source.read(injectAt - CLOCK_SKEW_MS),
      entryOf: (read) => ({ type: 'alerts', source: index, read }),
      seenAt: ({ alerts }) => alerts[index]?.trace.seen_at ?? null,
    },
    until,
    isCancelled,
  );
}
