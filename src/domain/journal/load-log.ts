// This module counts a service probe's samples and their latencies, in room that does not grow with their number.

import type { Sample } from '../readings.js';
import type { Traffic } from '../timeline.js';

export class LoadLog {
  private requests = 0;
  private failures = 0;
  private lastSampledAt: number | undefined;
  /** How often each latency was seen, to three digits. */
  private readonly latencies = new Map<number, number>();

  add(sample: Sample): void {
    if (sample.status === 'unknown' || sample.sampledAt === this.lastSampledAt) return;
    this.lastSampledAt = sample.sampledAt;
    this.requests += 1;
    if (sample.status !== 'up') this.failures += 1;
    if (sample.status === 'down' || sample.latencyMs === null) return;
    const latencyMs = Number(sample.latencyMs.toPrecision(3));
    this.latencies.set(latencyMs, (this.latencies.get(latencyMs) ?? 0) + 1);
  }

  summary(): Traffic['fault'] {
    const { requests, failures } = this;
    return { requests, failures, p50_ms: this.percentile(0.5), p95_ms: this.percentile(0.95) };
  }

  private percentile(share: number): number | null {
    const counts = [...this.latencies].sort(([a], [b]) => a - b);
    let rank = Math.ceil(share * counts.reduce((sum, [, count]) => sum + count, 0));
    return counts.find(([, count]) => (rank -= count) <= 0)?.[0] ?? null;
  }
}
