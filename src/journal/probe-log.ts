// This module folds a probe's reads into spans, latencies and clock skew, in room that grows with changes and not with
// time.

import type { Skew, Span, Traffic } from '../claims/timeline.js';
import { type AlertReading, CLOCK_SKEW_MS, type Sample } from '../shared/readings.js';
import type { Read } from './entries.js';

export class SpanLog {
  readonly spans: Span[] = [];
  private newest: { sampledAt: number; firstReadAt: number } | undefined;

  constructor(
    private readonly injectAt: number,
    private readonly signal: 'probe' | 'service' | 'must_deny',
  ) {}

  add(read: Read<Sample>): void {
    const sample = read.value;
    const sampledAt = sample.status === 'unknown' ? null : sample.sampledAt;
    const last = this.spans.at(-1);
    const isSame = last?.status === sample.status && this.isFresh(last.sampled_from) === this.isFresh(sampledAt);
    const span = isSame ? last : this.begin(read, sampledAt);

    // Waiting for the service's `up` is time in which Smith saw nothing.
    const blindUntil = this.signal === 'service' && sample.status === 'up' ? read.endedAt : read.startedAt;
    span.longest_pause_ms = Math.max(span.longest_pause_ms, blindUntil - (isSame ? span.to : read.startedAt));
    // A slow answer from the probe shows only how things stood when it was asked.
    span.to = this.signal === 'probe' ? read.startedAt : read.endedAt;
    span.sampled_to = sampledAt;
    span.reads += 1;
    if (sample.status === 'unknown') span.unknown = { cause: sample.cause, detail: sample.detail };
    else span.longest_repeat_ms = Math.max(span.longest_repeat_ms, this.repeatedFor(sample.sampledAt, read.endedAt));
  }

  private begin({ value, startedAt, endedAt }: Read<Sample>, sampledAt: number | null): Span {
    // A signal counts from the answer, and an outage from the question: each is the worse for a PASS.
    const from = this.signal === 'probe' ? endedAt : Math.max(startedAt, Math.min(sampledAt ?? endedAt, endedAt));
    const span = {
      status: value.status,
      from,
      to: from,
      sampled_from: sampledAt,
      sampled_to: sampledAt,
      reads: 0,
      longest_pause_ms: 0,
      longest_repeat_ms: 0,
      ...(value.status !== 'unknown' && value.why && { why: value.why }),
    };
    this.spans.push(span);
    return span;
  }

  private isFresh(sampledAt: number | null): boolean {
    return sampledAt !== null && sampledAt >= this.injectAt;
  }

  private repeatedFor(sampledAt: number, now: number): number {
    if (!this.newest || sampledAt > this.newest.sampledAt) this.newest = { sampledAt, firstReadAt: now };
    return now - this.newest.firstReadAt;
  }
}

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

export class SkewLog {
  private readonly found = new Map<string, Skew>();
  private readonly last = new Map<string, { askedAt: number; sampledAt: number }>();

  add(source: string, { value, startedAt }: Read<Sample | AlertReading>): void {
    if (value.status === 'unknown') return;
    if (value.skewMs !== undefined) this.found.set(source, { source, ms: value.skewMs, inferred: false });
    if (value.status === 'read') return;

    // A sample that was not there at the last read, and is dated well before it, comes from a clock that is behind.
    const last = this.last.get(source);
    const lagMs = last && value.sampledAt > last.sampledAt ? last.askedAt - value.sampledAt : 0;
    if (lagMs > CLOCK_SKEW_MS && !this.found.has(source))
      this.found.set(source, { source, ms: -lagMs, inferred: true });
    this.last.set(source, { askedAt: startedAt, sampledAt: value.sampledAt });
  }

  get skews(): Skew[] {
    return [...this.found.values()];
  }
}
