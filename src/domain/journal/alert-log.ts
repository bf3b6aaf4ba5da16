// This module folds one alert source's reads into its trace. An alert counts only if it is firing and began under the fault.

import { type AlertReading, CLOCK_SKEW_MS, type SeenAlert } from '../readings.js';
import type { AlertTrace, Dismissal } from '../timeline.js';
import { LOST_AFTER_READS } from '../verdict/spans.js';
import type { AlertSourceFacts, Read } from './entries.js';

export const emptyTrace = ({ name, showsDelivery, shows }: AlertSourceFacts): AlertTrace => ({
  source: name,
  shows_delivery: showsDelivery,
  seen_at: null,
  began_at: null,
  last_quiet_at: null,
  dismissed: [],
  lost: null,
  name: null,
  pages_nobody: false,
  ended_at: null,
  ...(shows === 'notices' && { shows_notices: true }),
});

function dismissalOf(alert: SeenAlert, injectAt: number, now: number): Dismissal | undefined {
  if (alert.state !== 'firing') return alert.state;
  if (alert.beganAt === null) return 'undated';
  if (alert.beganAt < injectAt - CLOCK_SKEW_MS) return 'began_before_inject';
  return alert.beganAt > now + CLOCK_SKEW_MS ? 'began_in_future' : undefined;
}

export class AlertLog {
  readonly trace: AlertTrace;
  private unreadable = 0;

  constructor(
    private readonly source: AlertSourceFacts,
    private readonly injectAt: number,
  ) {
    this.trace = emptyTrace(source);
  }

  add({ value, startedAt, endedAt }: Read<AlertReading>): void {
    const { trace } = this;
    if (value.status === 'unknown') {
      this.unreadable += 1;
      if (this.unreadable >= LOST_AFTER_READS) trace.lost = { cause: value.cause, detail: value.detail };
      return;
    }
    this.unreadable = 0;
    // What was resolved before the inject is the end of some earlier trouble.
    const alerts = value.alerts.filter(
      ({ state, beganAt }) => state !== 'resolved' || (beganAt ?? Infinity) >= this.injectAt,
    );
    if (trace.seen_at === null) this.lookFor(alerts, startedAt, endedAt);
    if (trace.seen_at !== null && this.hasEnded(alerts)) trace.ended_at ??= endedAt;
  }

  /** Folds in a read from after the restore began. */
  addAfter({ value, startedAt, endedAt }: Read<AlertReading>): void {
    if (value.status === 'unknown' || this.trace.cleared_at !== undefined) return;
    if (this.hasEnded(value.alerts)) this.trace.cleared_at = endedAt;
    else this.trace.still_open_at = startedAt;
  }

  private lookFor(alerts: SeenAlert[], startedAt: number, endedAt: number): void {
    const { trace } = this;
    const dismissals = alerts.map((alert) => dismissalOf(alert, this.injectAt, endedAt));
    trace.dismissed = [...new Set([...trace.dismissed, ...dismissals.filter((why) => why !== undefined)])];
    const counting = alerts
      .filter((_, index) => !dismissals[index])
      .sort((a, b) => (a.beganAt ?? 0) - (b.beganAt ?? 0));
    const [first] = counting;
    if (!first) return void (trace.last_quiet_at = startedAt);
    trace.seen_at = endedAt;
    trace.began_at = first.beganAt;
    trace.name = first.name ?? null;
    trace.pages_nobody = counting.every((alert) => alert.pagesNobody);
  }

  /** A source of states drops an alert that ends. A source of notices adds one that says so. */
  private hasEnded(alerts: SeenAlert[]): boolean {
    if (this.source.shows === 'states') return alerts.every(({ state }) => state === 'resolved' || state === 'pending');
    const { began_at, name: counted } = this.trace;
    return alerts.some(
      ({ state, beganAt, name = counted }) =>
        state === 'resolved' && (beganAt ?? 0) > (began_at ?? 0) && name === (counted ?? name),
    );
  }
}
