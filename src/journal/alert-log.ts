// This module folds one alert source's reads into its trace. An alert counts only if it began under the fault, and
// is firing until its notice is due.

import { LOST_AFTER_READS } from '../claims/spans.js';
import type { AlertTrace, Dismissal } from '../claims/timeline.js';
import { type AlertReading, type AttemptCounts, CLOCK_SKEW_MS, type SeenAlert } from '../shared/readings.js';
import type { AlertSourceFacts, Read } from './entries.js';

type Times = Pick<Read<unknown>, 'startedAt' | 'endedAt'>;

const MOST_NAMED = 5;
const MOST_LISTED = 1000;
/** How long after it is due a notice may take to be accepted. Alertmanager retries one for at least this long. */
const RETRIES_MS = 10_000;
/** A notice that is not begun this long after it was due is one that the source does not mean to send. */
const BEGIN_MS = 1000;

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

/** Alerts of one evaluation share their start. */
const keyOf = ({ beganAt, labelsHash = '' }: SeenAlert): string => `${beganAt} ${labelsHash}`;

const hasUnclearSince = (alerts: SeenAlert[], at: number): boolean =>
  alerts.some(({ isUnclear, beganAt }) => isUnclear && (beganAt ?? at) >= at);

export class AlertLog {
  readonly trace: AlertTrace;
  /** Every alert that would count, of those whose labels the source lists, and when each was first seen. */
  readonly listed: { labelsHash: string; name: string | null; at: number }[] = [];
  private unreadable = 0;
  /** When each matching alert was first listed in any state. */
  private readonly listedAt = new Map<string, number>();
  /** For each alert that would count now, the read since which it has. It takes over if the counted one stops counting. */
  private countsSince = new Map<string, Times>();
  /** The counted alert, and whether it waits for its group's next turn, which can come at any time. */
  private counted = { key: '', isInOpenGroup: false };
  /** The source's counts showed, at the last read, that no notice which could be the counted alert's had been begun. */
  private isUnsent = false;
  /** The end of the counted alert's `group_wait`. */
  private waitOverAt = 0;
  /** The source's counts at the last read that showed no alert. */
  private countsBefore: AttemptCounts | undefined;
  /** Of the counted alert, until it is known what became of its notices. */
  private outlets: SeenAlert['outlets'];
  /** Set while the fault must stay for that to be known: the latest that it will be. */
  attemptsKnownBy: number | undefined;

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
    for (const alert of alerts) {
      const { labelsHash, name = null } = alert;
      const isFirst = this.listed.length < MOST_LISTED && this.listed.every((other) => other.labelsHash !== labelsHash);
      if (labelsHash && isFirst && !dismissalOf(alert, this.injectAt, endedAt))
        this.listed.push({ labelsHash, name, at: endedAt });
    }
    if (trace.seen_at === null || trace.notice?.was_due === false) this.noteTimes(alerts, { startedAt, endedAt });
    if (trace.notice?.was_due === false) this.awaitNotice(trace.notice, alerts, startedAt);
    if (trace.seen_at === null) this.lookFor(alerts, startedAt, endedAt);
    if (trace.seen_at === null) this.countsBefore = value.attempts ?? this.countsBefore;
    else this.countAttempts(value.attempts, startedAt);
    this.notePeople(alerts);
    if (trace.seen_at !== null && this.hasEnded(alerts)) trace.ended_at ??= endedAt;
  }

  /** Folds in a read from after the restore began. */
  addAfter({ value, startedAt, endedAt }: Read<AlertReading>): void {
    if (value.status === 'unknown' || this.trace.cleared_at !== undefined) return;
    this.notePeople(value.alerts);
    if (this.hasEnded(value.alerts)) this.trace.cleared_at = endedAt;
    else this.trace.still_open_at = startedAt;
    if (hasUnclearSince(value.alerts, this.trace.seen_at ?? Infinity)) this.trace.unclear_end = true;
  }

  /** Another source has the notice, so the group's next interval need not be waited for. */
  knowDelivered(): void {
    const { notice } = this.trace;
    if (notice && !notice.was_due) notice.due_at = Math.min(notice.due_at, this.waitOverAt);
  }

  /** Who heard of the alert that counted. That can become known after the restore too. */
  private notePeople(alerts: SeenAlert[]): void {
    const { trace } = this;
    if (trace.seen_at === null) return;
    for (const { notified, acknowledged } of alerts.filter(({ beganAt }) => beganAt === trace.began_at)) {
      if (notified) trace.notified = [...new Set([...(trace.notified ?? []), ...notified])].slice(0, MOST_NAMED);
      if (acknowledged) trace.acknowledged ??= acknowledged;
    }
  }

  private noteTimes(alerts: SeenAlert[], read: Times): void {
    for (const key of alerts.map(keyOf)) if (!this.listedAt.has(key)) this.listedAt.set(key, read.endedAt);
    const counting = alerts.filter((alert) => !dismissalOf(alert, this.injectAt, read.endedAt)).map(keyOf);
    this.countsSince = new Map(counting.map((key) => [key, this.countsSince.get(key) ?? read]));
  }

  /** An alert that stops firing before its notice is due has told nobody, so it is as if it had not come. */
  private awaitNotice(notice: NonNullable<AlertTrace['notice']>, alerts: SeenAlert[], startedAt: number): void {
    const { trace } = this;
    const counted = alerts.filter((alert) => keyOf(alert) === this.counted.key);
    if (counted.some(({ state }) => state === 'firing')) return void (notice.was_due = startedAt >= notice.due_at);
    if (counted.length === 0) trace.dismissed = [...new Set([...trace.dismissed, 'ended_unsent' as const])];
    trace.withdrawn = { at: startedAt, may_be_sent: this.counted.isInOpenGroup && !this.isUnsent };
    Object.assign(trace, { seen_at: null, began_at: null, name: null });
    delete trace.notice;
    delete trace.attempts;
    this.outlets = this.attemptsKnownBy = undefined;
  }

  /** The counts are shared with other alerts, so a failure is surely this alert's only if nothing was accepted. */
  private countAttempts(now: AttemptCounts | undefined, at: number): void {
    const { trace, outlets, countsBefore: before } = this;
    this.isUnsent = false;
    if (!outlets || !trace.notice || !before || now?.startedAt !== before.startedAt) return;
    const total = ({ counts }: AttemptCounts, name: string): number =>
      counts
        .filter(({ counter, kind }) => counter === name && outlets.kinds.includes(kind))
        .filter(({ receiver }) => receiver === undefined || outlets.receivers.includes(receiver))
        .reduce((sum, { value }) => sum + value, 0);
    const rise = (name: string): number => total(now, name) - total(before, name);
    // A failure is counted a moment after its attempt.
    const [begun, failed, tried] = [rise('begun'), rise('failed'), Math.max(rise('tried'), rise('failed'))];
    const accepted = tried - failed;
    this.isUnsent = begun === 0 && !now.isClustered;
    const isRejected = failed > 0 && accepted === 0;
    const dueAt = trace.notice.due_at + (isRejected ? outlets.spreadMs : 0);
    const isUnderWay = isRejected || (failed === 0 && begun > accepted + rise('given_up'));
    const knownBy = dueAt + (isUnderWay ? RETRIES_MS : begun === 0 ? BEGIN_MS : 0);
    const isKnown = trace.notice.was_due && at >= knownBy;

    const is_complete = at >= dueAt && !now.isClustered;
    if (failed > 0 || (isKnown && isUnderWay && tried === 0))
      trace.attempts = { kinds: outlets.kinds, tried, failed, is_complete };
    this.attemptsKnownBy = isKnown ? undefined : knownBy;
    if (isKnown) this.outlets = undefined;
  }

  private lookFor(alerts: SeenAlert[], startedAt: number, endedAt: number): void {
    const { trace } = this;
    const heldBackBy = new Set([...(trace.held_back_by ?? []), ...alerts.flatMap((alert) => alert.heldBackBy ?? [])]);
    if (heldBackBy.size > 0) trace.held_back_by = [...heldBackBy].slice(0, MOST_NAMED);
    const dismissals = alerts.map((alert) => dismissalOf(alert, this.injectAt, endedAt));
    trace.dismissed = [...new Set([...trace.dismissed, ...dismissals.filter((why) => why !== undefined)])];
    if (hasUnclearSince(alerts, this.injectAt - CLOCK_SKEW_MS)) trace.unclear_start = true;
    const counting = alerts
      .filter((_, index) => !dismissals[index])
      .sort((a, b) => (a.beganAt ?? 0) - (b.beganAt ?? 0));
    const [first] = counting;
    if (!first) return void (trace.last_quiet_at = startedAt);
    const key = keyOf(first);
    const since = this.countsSince.get(key) ?? { startedAt, endedAt };
    trace.seen_at = since.endedAt;
    trace.began_at = first.beganAt;
    trace.name = first.name ?? null;
    trace.pages_nobody = counting.every((alert) => alert.pagesNobody);
    if (!first.grouping) return;
    // Both are the latest that it can be, on Smith's own clock. A first notice that passed the alert over opens the group.
    const { waitMs, intervalMs, isOpen } = first.grouping;
    this.waitOverAt = (this.listedAt.get(key) ?? endedAt) + waitMs;
    this.counted = { key, isInOpenGroup: isOpen || this.waitOverAt < since.startedAt };
    const due_at = this.counted.isInOpenGroup ? since.endedAt + intervalMs : this.waitOverAt;
    trace.notice = { due_at, was_due: false };
    this.outlets = first.outlets;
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
