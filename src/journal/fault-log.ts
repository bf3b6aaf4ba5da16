// This module folds the reads of `fault_check` under a fault that was surely in effect, to show whether it lasted.

import { LOST_AFTER_READS } from '../claims/spans.js';
import type { FaultTrace } from '../claims/timeline.js';
import type { FaultState, Read } from './entries.js';

export class FaultLog {
  readonly trace: FaultTrace;
  private answeredAt: number;
  private unknown = 0;

  constructor(private readonly sureAt: number) {
    this.trace = { seen_until: sureAt, gone_at: null, longest_pause_ms: 0, lost: false };
    this.answeredAt = sureAt;
  }

  add({ value, startedAt, endedAt }: Read<FaultState>): void {
    const { trace } = this;
    if (startedAt < this.sureAt || trace.gone_at !== null) return;
    this.unknown = value === 'unknown' ? this.unknown + 1 : 0;
    trace.lost ||= this.unknown >= LOST_AFTER_READS;
    if (value === 'absent') trace.gone_at = endedAt;
    if (value !== 'present') return;
    trace.seen_until = Math.max(trace.seen_until, startedAt);
    trace.longest_pause_ms = Math.max(trace.longest_pause_ms, startedAt - this.answeredAt);
    this.answeredAt = Math.max(this.answeredAt, endedAt);
  }
}
