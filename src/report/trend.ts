import { hasTimeline, type RunRecord, type StoredRecord } from '../domain/record.js';
import { seconds } from '../domain/text.js';
import { judge } from '../domain/verdict/judge.js';

type Signal = 'detection' | 'alert';

export interface TrendPoint {
  timestamp: string;
  /** Null where the signal never came. */
  elapsed_s: number | null;
  sla_s: number;
}

/** One signal's time against its SLA, over the runs that settled it. */
export interface Trend {
  signal: Signal;
  points: TrendPoint[];
  warning: string | null;
}

const RECENT_RUNS = 5;
/** A loss of margin is worth a warning when it is this much of the margin, and this much of the SLA. */
const LOSS_OF_MARGIN = 0.25;
const LOSS_OF_SLA = 0.1;

function pointOf(record: RunRecord, signal: Signal): TrendPoint[] {
  const { elapsed_s } = record[signal];
  const settled =
    elapsed_s !== null || judge(record.timeline, record.rules).issues.some(({ kind }) => kind === `${signal}_missing`);
  const sla_s = signal === 'detection' ? record.rules.detect_sla_seconds : record.rules.alert_sla_seconds;
  return settled ? [{ timestamp: record.timestamp, elapsed_s, sla_s }] : [];
}

const median = (values: number[]): number => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? 0;

/** Compares with the first runs as well as the latest ones, so that a slow creep shows as a jump does. */
export function shrinkingMargin(points: TrendPoint[]): string | null {
  const latest = points.at(-1);
  if (!latest || latest.elapsed_s === null || latest.elapsed_s > latest.sla_s) return null;
  const earlier = points.slice(0, -1).flatMap(({ elapsed_s, sla_s }) => (elapsed_s === null ? [] : sla_s - elapsed_s));
  const firstRuns = earlier.slice(0, Math.min(RECENT_RUNS, Math.ceil(earlier.length / 2)));
  const before = Math.max(median(firstRuns), median(earlier.slice(-RECENT_RUNS)));
  const margin = latest.sla_s - latest.elapsed_s;
  const shrank = before - margin >= Math.max(before * LOSS_OF_MARGIN, latest.sla_s * LOSS_OF_SLA);
  return shrank ? `The margin is shrinking: from ${seconds(before)} to ${seconds(margin)}.` : null;
}

export function trendsOf(records: StoredRecord[]): Trend[] {
  return (['detection', 'alert'] as const).flatMap((signal) => {
    const points = records.filter(hasTimeline).flatMap((record) => pointOf(record, signal));
    return points.length === 0 ? [] : { signal, points, warning: shrinkingMargin(points) };
  });
}
