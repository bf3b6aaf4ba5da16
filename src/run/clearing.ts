// This module reads the alert sources from the restore on, to see the alert clear. The restore waits for none of it.

import { isUndone } from '../domain/journal/questions.js';
import type { JournalState } from '../domain/journal/state.js';
import { CLOCK_SKEW_MS } from '../domain/readings.js';
import type { AlertTrace } from '../domain/timeline.js';
import { mustClear } from '../domain/verdict/resolve.js';
import { poll } from './polling.js';
import type { Run } from './run.js';
import { EARLY_READ_MS } from './signals.js';

export const tracesIn = ({ evidence }: JournalState): AlertTrace[] => evidence?.alerts.map(({ trace }) => trace) ?? [];

/** A run that was stopped, or whose fault may still be live, is to be recorded at once. */
export const isOrderly = ({ stop, restoration }: JournalState): boolean =>
  ['observed', 'max_duration'].includes(stop?.stop.reason ?? '') && restoration?.confirmed !== false;

/** Runs beside the restore, since confirming recovery can take longer than the alert is given to clear. */
export async function watchClearing(run: Run, isCancelled: () => boolean): Promise<void> {
  await run.waitFor((state) => state.restoreAt ?? (isUndone(state) || isCancelled()), Infinity, 50);
  const { restoreAt, evidence } = run.state;
  if (restoreAt === undefined || !evidence) return;
  const { resolve_sla_seconds: claim, late_grace_seconds, poll_interval_seconds } = run.target;
  const deadline = restoreAt + (claim ?? 0) * 1000;
  // With no claim, the last read is the first after recovery.
  const lastReadAt = (): number =>
    claim === undefined ? (run.state.restoration?.finished_at ?? Infinity) : deadline + late_grace_seconds * 1000;
  const isOver = (): boolean =>
    isCancelled() ||
    !isOrderly(run.state) ||
    run.state.ending !== undefined ||
    run.outside.veto()?.reason === 'kill_switch';

  const traces = tracesIn(run.state);
  const watch = async (trace: AlertTrace): Promise<void> => {
    const index = traces.indexOf(trace);
    const source = run.outside.sources().alerts[index];
    if (!source) return;
    await poll(run, {
      read: () => source.read(evidence.injectAt - CLOCK_SKEW_MS),
      everySeconds: () => Math.min(poll_interval_seconds, claim === undefined ? Infinity : source.fastestPollSeconds),
      alsoAt: () => [...(claim === undefined ? [] : [deadline - EARLY_READ_MS, deadline]), lastReadAt()],
      isOver: () => trace.cleared_at !== undefined || isOver(),
      onRead: async (read) => {
        await run.note({ type: 'alerts_after', source: index, read });
        return read.startedAt >= lastReadAt();
      },
    });
  };
  await Promise.all(mustClear(traces, claim !== undefined).map(watch));
}
