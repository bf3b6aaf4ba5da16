// This module holds the benchmark's arithmetic, and the rows of the table that it prints.
import { readFileSync } from 'node:fs';

export interface Row {
  measure: string;
  result: string;
  target: string;
  met: boolean;
}

export const median = (values: number[]): number =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? NaN;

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
  result: `${ms(valueMs)}, ${(valueMs / baselineMs).toFixed(1)} × ${ms(baselineMs)}`,
  target: `${times} ×`,
  met: valueMs <= times * baselineMs,
});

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
