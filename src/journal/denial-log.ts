// This module folds one `must_deny` check's requests into its trace. Silence is no denial, so a request vouches for
// its moment only once it, and every request before it, has been answered.

import { LOST_AFTER_READS } from '../claims/spans.js';
import type { DenialTrace } from '../claims/timeline.js';
import type { Denial } from '../shared/readings.js';

const KEPT_ANSWERS = 5;

export class DenialLog {
  readonly trace: DenialTrace;
  /** In the order of sending, from the oldest that has no answer. */
  private waiting: { sentAt: number; status?: Denial['status'] }[] = [];
  private unknowns = 0;

  constructor(
    name: string,
    private readonly injectAt: number,
  ) {
    this.trace = {
      name,
      sent: 0,
      denied: 0,
      answers: [],
      denied_until: null,
      open_since: null,
      last_sent_at: null,
      longest_pause_ms: 0,
      through: null,
      lost: null,
    };
  }

  send(sentAt: number): void {
    this.trace.sent += 1;
    this.trace.last_sent_at = sentAt;
    this.waiting.push({ sentAt });
    this.advance();
  }

  answer(sentAt: number, answeredAt: number, denial: Denial): void {
    const { trace } = this;
    const request = this.waiting.find((open) => open.sentAt === sentAt && !open.status);
    if (request) request.status = denial.status;
    this.unknowns = denial.status === 'unknown' ? this.unknowns + 1 : 0;
    if (denial.status === 'unknown') {
      if (this.unknowns >= LOST_AFTER_READS) trace.lost = { cause: denial.cause, detail: denial.detail };
    } else if (denial.status === 'through') {
      trace.through ??= { sent_at: sentAt, answered_at: answeredAt, answer: denial.answer };
    } else {
      trace.denied += 1;
      trace.answers = [...new Set([...trace.answers, denial.answer])].slice(0, KEPT_ANSWERS);
    }
    this.advance();
  }

  /** Their sender is gone, so the open requests leave a pause. */
  abandon(): void {
    for (const request of this.waiting) request.status ??= 'unknown';
    this.advance();
  }

  private advance(): void {
    const { trace } = this;
    const firstOpen = this.waiting.findIndex(({ status }) => !status);
    for (const { sentAt, status } of this.waiting.splice(0, firstOpen < 0 ? Infinity : firstOpen)) {
      if (status !== 'denied') continue;
      trace.longest_pause_ms = Math.max(trace.longest_pause_ms, sentAt - (trace.denied_until ?? this.injectAt));
      trace.denied_until = sentAt;
    }
    trace.open_since = this.waiting[0]?.sentAt ?? null;
  }
}
