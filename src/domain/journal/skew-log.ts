// This module notices sources whose clocks differ from Smith's, so that a result can name the clock and not blame the
// monitoring.

import { type AlertReading, CLOCK_SKEW_MS, type Sample } from '../readings.js';
import type { Skew } from '../timeline.js';
import type { Read } from './entries.js';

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
