// This module folds one probe's reads into spans, so that a timeline grows with changes and not with time.

import type { Sample } from '../readings.js';
import type { Span } from '../timeline.js';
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
