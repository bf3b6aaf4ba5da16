// This module follows each signal's time against its SLA across a target's runs, and warns when the margin shrinks.

import { judge } from '../claims/judge.js';
import { pathOf } from '../evidence/alert-path-schema.js';
import { hasTimeline, type RunRecord, type StoredRecord } from '../evidence/record.js';
import { seconds } from '../shared/text.js';

type Signal = 'detection' | 'alert';

export interface TrendPoint {
  timestamp: string;
  /** Null where the signal never came. */
  elapsed_s: number | null;
  sla_s: number;
  /** How far the time can move only by where the fault falls between two samples. */
  resolution_s: number;
  definition_hash: string;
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

/** The time between the monitoring's last healthy sample and its first bad one. */
function sampleSpacing({ timeline, baseline }: RunRecord): number {
  const turn = timeline.probe.findIndex(({ status }) => status === 'down' || status === 'degraded');
  const healthyAt = timeline.probe[turn - 1]?.sampled_to ?? Date.parse(baseline.at(-1)?.checked_at ?? '');
  return Math.max(0, ((timeline.probe[turn]?.sampled_from ?? NaN) - healthyAt) / 1000 || 0);
}

function resolutionOf(record: RunRecord, signal: Signal): number {
  const settings = pathOf(record)?.rule?.settings;
  const scrape = settings?.scrape_s ?? sampleSpacing(record);
  // Where the rule is not known, it is taken to be evaluated as often as the probe is sampled.
  const evaluation = signal === 'alert' ? (settings?.evaluation_s ?? scrape) : 0;
  return scrape + evaluation + record.rules.poll_interval_seconds;
}

function pointOf(record: RunRecord, signal: Signal): TrendPoint[] {
  const { timestamp, definition_hash, rules } = record;
  const { elapsed_s } = record[signal];
  const settled =
    elapsed_s !== null || judge(record.timeline, rules).issues.some(({ kind }) => kind === `${signal}_missing`);
  const sla_s = signal === 'detection' ? rules.detect_sla_seconds : rules.alert_sla_seconds;
  return settled ? [{ timestamp, elapsed_s, sla_s, resolution_s: resolutionOf(record, signal), definition_hash }] : [];
}

const median = (values: number[]): number => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? 0;

/**
 * Only runs of one definition compare. The latest is held against the first runs as well as the ones before it, so
 * that a slow creep shows as a jump does.
 */
export function shrinkingMargin(points: TrendPoint[]): string | null {
  const latest = points.at(-1);
  if (!latest || latest.elapsed_s === null || latest.elapsed_s > latest.sla_s) return null;
  const alike = points
    .slice(0, -1)
    .filter(({ definition_hash, sla_s }) => definition_hash === latest.definition_hash && sla_s === latest.sla_s);
  const earlier = alike.flatMap(({ elapsed_s, sla_s }) => (elapsed_s === null ? [] : sla_s - elapsed_s));
  const firstRuns = earlier.slice(0, Math.min(RECENT_RUNS, Math.ceil(earlier.length / 2)));
  const before = Math.max(median(firstRuns), median(earlier.slice(-RECENT_RUNS)));
  const margin = latest.sla_s - latest.elapsed_s;
  // The earlier runs' resolution, since sampling that has become coarser is itself a loss.
  const jitter = median(alike.map(({ resolution_s }) => resolution_s));
  const loss = before - margin;
  const shrank = loss > jitter && loss >= Math.max(before * LOSS_OF_MARGIN, latest.sla_s * LOSS_OF_SLA);
  return shrank ? `The margin is shrinking: from ${seconds(before)} to ${seconds(margin)}.` : null;
}

export function trendsOf(records: StoredRecord[]): Trend[] {
  return (['detection', 'alert'] as const).flatMap((signal) => {
    const points = records.filter(hasTimeline).flatMap((record) => pointOf(record, signal));
    return points.length === 0 ? [] : { signal, points, warning: shrinkingMargin(points) };
  });
}
