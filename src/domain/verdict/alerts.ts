import { type AlertReading, CLOCK_SKEW_MS, type SeenAlert } from '../readings.js';
import type { AlertTrace, Dismissal } from '../timeline.js';
import { countsFrom, LOST_AFTER_READS, type Read } from './spans.js';

export const emptyTrace = (source: string, showsDelivery: boolean): AlertTrace => ({
  source,
  shows_delivery: showsDelivery,
  seen_at: null,
  began_at: null,
  last_quiet_at: null,
  dismissed: [],
  lost: null,
});

function dismissalOf(alert: SeenAlert, injectAt: number, now: number): Dismissal | undefined {
  if (alert.state !== 'firing') return alert.state;
  if (alert.beganAt === null) return 'undated';
  if (alert.beganAt < injectAt - CLOCK_SKEW_MS) return 'began_before_inject';
  return alert.beganAt > now + CLOCK_SKEW_MS ? 'began_in_future' : undefined;
}

/** Folds one alert source's reads into its trace. */
export class AlertLog {
  private unreadable = 0;

  constructor(
    readonly trace: AlertTrace,
    private readonly injectAt: number,
  ) {}

  add(read: Read<AlertReading>): void {
    const { trace } = this;
    if (read.value.status === 'unknown') {
      this.unreadable += 1;
      if (this.unreadable >= LOST_AFTER_READS) trace.lost = { cause: read.value.cause, detail: read.value.detail };
      return;
    }
    this.unreadable = 0;
    for (const alert of read.value.alerts) {
      const dismissal = dismissalOf(alert, this.injectAt, read.endedAt);
      if (dismissal) {
        if (!trace.dismissed.includes(dismissal)) trace.dismissed.push(dismissal);
      } else if (trace.began_at === null || (alert.beganAt ?? Infinity) < trace.began_at) {
        trace.began_at = alert.beganAt;
        trace.seen_at = countsFrom(read, alert.beganAt);
      }
    }
    if (trace.seen_at === null) trace.last_quiet_at = read.startedAt;
  }
}
