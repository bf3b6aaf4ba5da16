import { CLOCK_SKEW_MS } from '../domain/readings.js';
import type { Stop } from '../domain/timeline.js';
import { AlertLog, emptyTrace } from '../domain/verdict/alerts.js';
import { detectionSpan } from '../domain/verdict/signals.js';
import { lostOracle, MAX_SPANS, SpanLog, TOO_MANY_CHANGES } from '../domain/verdict/spans.js';
import { aroundDeadline, poll, type Poll } from './polling.js';
import type { Run } from './run.js';

/** When a signal came, if it did; or why the run cannot go on. */
export interface Sighting {
  at: number | null;
  stop?: Stop;
}

interface Watch {
  injectAt: number;
  /** From here on, a read that shows nothing means never. */
  giveUpAt: number;
  pace: Pick<Poll<unknown>, 'everySeconds' | 'alsoAt' | 'isOver'>;
}

function watchOf(run: Run, slaSeconds: number, isCancelled: () => boolean): Watch {
  const deadline = (run.folder.read('fault_at') ?? 0) + slaSeconds * 1000;
  const giveUpAt = deadline + run.target.late_grace_seconds * 1000;
  const moments = [...aroundDeadline(deadline), giveUpAt];
  return {
    injectAt: run.folder.read('injection')?.at ?? Infinity,
    giveUpAt,
    pace: {
      everySeconds: run.target.poll_interval_seconds,
      alsoAt: () => moments,
      isOver: () => isCancelled() || run.isWindowClosed(),
    },
  };
}

/** Polls the probe until it turns or its grace has passed, or else for as long as the fault is live. */
export async function pollProbe(
  run: Run,
  until: 'answered' | 'restore',
  isCancelled: () => boolean,
): Promise<Sighting> {
  const { injectAt, giveUpAt, pace } = watchOf(run, run.target.detect_sla_seconds, isCancelled);
  const log = new SpanLog(run.folder.read('probe') ?? [], injectAt, 'probe');
  const sighting = (): Sighting => ({
    at: detectionSpan(log.spans, injectAt)?.from ?? null,
    ...(log.spans.length > MAX_SPANS && { stop: TOO_MANY_CHANGES }),
    ...(lostOracle(log.spans) && { stop: { reason: 'oracle_lost' } }),
  });
  await poll({
    ...pace,
    read: () => run.sources.probe.read(),
    onRead: (read) => {
      // Once the restore has begun, an answer may show its effect and not the fault's.
      if (run.isWindowClosed()) return true;
      log.add(read);
      run.folder.write('probe', log.spans);
      const { at, stop } = sighting();
      const isAnswered = at !== null || (read.value.status !== 'unknown' && read.startedAt >= giveUpAt);
      return stop !== undefined || (until === 'answered' && isAnswered);
    },
  });
  return sighting();
}

/** Polls one alert source until an alert counts or its grace has passed. */
export async function checkAlert(run: Run, index: number, isCancelled: () => boolean): Promise<Sighting> {
  const source = run.sources.alerts[index];
  if (!source) return { at: null, stop: { reason: 'interrupted' } };
  const { injectAt, giveUpAt, pace } = watchOf(run, run.target.alert_sla_seconds, isCancelled);
  const trace = run.folder.read(`alert-${index}`) ?? emptyTrace(source.type, source.showsDelivery);
  const log = new AlertLog(trace, injectAt);
  await poll({
    ...pace,
    isOver: () => pace.isOver() || trace.seen_at !== null,
    read: () => source.read(injectAt - CLOCK_SKEW_MS),
    onRead: (read) => {
      if (run.isWindowClosed()) return true;
      log.add(read);
      run.folder.write(`alert-${index}`, trace);
      return trace.lost !== null || (trace.last_quiet_at ?? 0) >= giveUpAt;
    },
  });
  return { at: trace.seen_at, ...(trace.lost && { stop: { reason: 'oracle_lost' } }) };
}
