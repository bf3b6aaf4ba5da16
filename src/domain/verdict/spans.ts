import type { Sample, Unknown } from '../readings.js';
import type { Span, Stop } from '../timeline.js';

/** This many unknown or unreadable answers in a row, and the source counts as lost. */
export const LOST_AFTER_READS = 3;

/** Keeps a record, and the history that carries it, small however long the fault lasts. */
export const MAX_SPANS = 500;
export const TOO_MANY_CHANGES: Stop = {
  reason: 'interrupted',
  detail: `A probe changed its status over ${MAX_SPANS} times, which is more than a run records.`,
};

/** One answer from a source, and when it was asked for and given. */
export interface Read<T> {
  value: T;
  startedAt: number;
  endedAt: number;
}

/** Evidence counts from when Smith asked for it, and never from before it existed. */
export const countsFrom = (read: Read<unknown>, ownTime: number | null): number =>
  Math.max(read.startedAt, Math.min(ownTime ?? read.endedAt, read.endedAt));

export const isTurned = (span: Span): boolean => span.status === 'degraded' || span.status === 'down';

export const lostOracle = (spans: Span[]): Unknown | undefined =>
  spans.find((span) => span.reads >= LOST_AFTER_READS && span.unknown)?.unknown;

/** Folds one probe's reads into spans, so that a timeline grows with changes and not with time. */
export class SpanLog {
  private newest: { sampledAt: number; firstReadAt: number } | undefined;

  constructor(
    readonly spans: Span[],
    private readonly injectAt: number,
    private readonly signal: 'probe' | 'service' | 'must_deny',
  ) {}

  add(read: Read<Sample>): void {
    const sample = read.value;
    const sampledAt = sample.status === 'unknown' ? null : sample.sampledAt;
    const last = this.spans.at(-1);
    const isSame = last?.status === sample.status && this.isFresh(last.sampled_from) === this.isFresh(sampledAt);
    const span = isSame ? last : this.begin(sample.status, countsFrom(read, sampledAt), sampledAt);

    // Waiting for the service's `up` is time in which Smith saw nothing. Waiting out a denial is not.
    const blindUntil = this.signal === 'service' && sample.status === 'up' ? read.endedAt : read.startedAt;
    span.longest_pause_ms = Math.max(span.longest_pause_ms, blindUntil - (isSame ? span.to : read.startedAt));
    // A slow answer from the probe shows only how things stood when it was asked.
    span.to = this.signal === 'probe' ? Math.max(span.from, read.startedAt) : read.endedAt;
    span.sampled_to = sampledAt;
    span.reads += 1;
    if (sample.status === 'unknown') span.unknown = { cause: sample.cause, detail: sample.detail };
    else span.longest_repeat_ms = Math.max(span.longest_repeat_ms, this.repeatedFor(sample.sampledAt, read.endedAt));
  }

  private begin(status: Span['status'], from: number, sampledAt: number | null): Span {
    const span = {
      status,
      from,
      to: from,
      sampled_from: sampledAt,
      sampled_to: sampledAt,
      reads: 0,
      longest_pause_ms: 0,
      longest_repeat_ms: 0,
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
