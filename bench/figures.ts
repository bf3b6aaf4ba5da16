// This module holds the benchmark's arithmetic, and the rows of the table that it prints.
import { readFileSync } from 'node:fs';

export interface Row {
  measure: string;
  /** The earlier commit's result, if it was measured. */
  before?: string | undefined;
  result: string;
  target: string;
  met: boolean;
}

/** What a part gives. Rows that are yielded are printed at once. */
export type Rows = Promise<Row[]> | AsyncIterable<Row>;

/** One for this checkout, and one for the commit that it is measured against, if any. */
export interface Pair<T> {
  now: T;
  before?: T | undefined;
}

export const mapPair = <T, U>({ now, before }: Pair<T>, change: (side: T) => U): Pair<U> => ({
  now: change(now),
  before: before === undefined ? undefined : change(before),
});

/** Samples the two in turn, so that a change in the machine's load falls on both. They take turns to go first. */
export async function inTurns<T, U>(
  count: number,
  sides: Pair<T>,
  measure: (side: T, index: number) => U | Promise<U>,
): Promise<Pair<U[]>> {
  const samples = mapPair(sides, (): U[] => []);
  for (let index = 0; index < count; index++)
    for (const key of index % 2 === 0 ? (['now', 'before'] as const) : (['before', 'now'] as const)) {
      const side = sides[key];
      if (side !== undefined) samples[key]?.push(await measure(side, index));
    }
  return samples;
}

export function median(values: number[]): number {
  const [sorted, middle] = [values.toSorted((a, b) => a - b), (values.length - 1) / 2];
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

export async function medianOf(count: number, measure: (index: number) => number | Promise<number>): Promise<number> {
  const values: number[] = [];
  for (let index = 0; index < count; index++) values.push(await measure(index));
  return median(values);
}

export const ms = (value: number): string =>
  value < 1000 ? `${Math.round(value)} ms` : `${(value / 1000).toFixed(2)} s`;

export const within = (measure: string, valueMs: number, limitMs: number): Row => ({
  measure,
  result: ms(valueMs),
  target: ms(limitMs),
  met: valueMs <= limitMs,
});

export const relative = (measure: string, valueMs: number, baselineMs: number, times: number): Row => ({
  measure,
  result: `${ms(valueMs)}, ${(valueMs / baselineMs).toFixed(2)} × ${ms(baselineMs)}`,
  target: `${times} ×`,
  met: valueMs <= times * baselineMs,
});

/** Adds the earlier commit's time to a row. */
export const beside = (beforeMs: number | undefined, row: Row): Row => ({
  ...row,
  before: beforeMs === undefined ? undefined : ms(beforeMs),
});

/** A time whose target is a share of the earlier commit's. With no such commit, the target is `limitMs`. */
export const shareOfBefore = (measure: string, { now, before }: Pair<number>, share: number, limitMs: number): Row =>
  before === undefined ? within(measure, now, limitMs) : beside(before, relative(measure, now, before, share));

/** A process's resident memory now (VmRSS) or at its peak (VmHWM). Zero once it has ended. Linux only. */
export function megabytes(pid: number | undefined, field: 'VmRSS' | 'VmHWM'): number {
  try {
    return Math.round(
      Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0) / 1024,
    );
  } catch {
    return 0;
  }
}
