// This module decides whether a moment is inside business hours or a blackout, across time zones and daylight saving.
import { DateTime, IANAZone } from 'luxon';
import type { WrittenTime } from './dates.js';
import { DAY_MS } from './day.js';
import type { TargetSettings, Weekday } from './target.js';

const MINUTE_MS = 60_000;
const WEEK: Weekday[] = ['mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun'];

export interface BlackoutWindow {
  name: string;
  start: WrittenTime;
  /** The first moment that is no longer covered. */
  end: WrittenTime;
  /** Absent means each target's own zone. */
  timezone?: string;
  /** Absent means every target. */
  targets?: string[];
}

export interface Blackout {
  name: string;
  startMs: number;
  endMs: number;
}

/** Hours that end before they start run overnight, and belong to the day on which they start. */
export function withinBusinessHours(target: TargetSettings, nowMs: number): boolean {
  if (!target.business_hours_only) return true;
  const { days, start, end } = target.business_hours;
  const now = DateTime.fromMillis(nowMs, { zone: target.timezone });
  if (!now.isValid) return false;
  const time = now.toISOTime().slice(0, 5);
  const opensOn = (daysAgo: number): boolean => days.some((day) => day === WEEK.at(now.weekday - 1 - daysAgo));
  if (start < end) return opensOn(0) && time >= start && time < end;
  return (opensOn(0) && time >= start) || (opensOn(1) && time < end);
}

/** "Mon–Fri 09:00–17:00 Europe/Berlin". */
export function describeBusinessHours(target: TargetSettings): string {
  if (!target.business_hours_only) return 'any time';
  const { days, start, end } = target.business_hours;
  const stretches: string[][] = [[]];
  for (const day of WEEK) {
    if (days.includes(day)) stretches.at(-1)?.push(day.charAt(0).toUpperCase() + day.slice(1));
    else stretches.push([]);
  }
  const names = stretches.flatMap((names) => (names.length > 2 ? `${names[0]}–${names.at(-1)}` : names));
  return `${names.join(', ')} ${start}–${end}${end < start ? ' (next day)' : ''} ${target.timezone}`;
}

/** Every instant that a written time can mean: two where the clocks repeat that time, or skip it. */
function instantsOf({ wallMs, offsetMinutes }: WrittenTime, timezone: string): number[] {
  if (offsetMinutes !== null) return [wallMs - offsetMinutes * MINUTE_MS];
  const zone = IANAZone.create(timezone);
  const guesses = [wallMs - DAY_MS, wallMs + DAY_MS].map((nearMs) => wallMs - zone.offset(nearMs) * MINUTE_MS);
  const shown = guesses.filter((ms) => ms + zone.offset(ms) * MINUTE_MS === wallMs);
  return shown.length > 0 ? shown : guesses;
}

/** Whether a window ends after it starts. With no zone, a time without an offset is compared by the wall clock. */
export function endsAfterStart({ start, end, timezone }: BlackoutWindow): boolean {
  const zone = timezone ?? (start.offsetMinutes !== null && end.offsetMinutes !== null ? 'UTC' : undefined);
  if (zone === undefined) return end.wallMs > start.wallMs;
  return Math.max(...instantsOf(end, zone)) > Math.min(...instantsOf(start, zone));
}

/** The first blackout of this target that touches the span. Any doubt about a time widens the window. */
export function blackoutDuring(
  windows: BlackoutWindow[],
  target: TargetSettings,
  fromMs: number,
  toMs: number,
): Blackout | undefined {
  // No zone is two days from UTC, so most windows need no look-up of one.
  const isNear = ({ start, end }: BlackoutWindow): boolean =>
    start.wallMs - 2 * DAY_MS <= toMs && end.wallMs + 2 * DAY_MS >= fromMs;
  return windows
    .filter((window) => isNear(window) && (window.targets?.includes(target.id) ?? true))
    .map(({ name, start, end, timezone = target.timezone }) => {
      const instants = [...instantsOf(start, timezone), ...instantsOf(end, timezone)];
      return { name, startMs: Math.min(...instants), endMs: Math.max(...instants) };
    })
    .filter(({ startMs, endMs }) => startMs <= toMs && endMs > fromMs)
    .sort((a, b) => a.startMs - b.startMs)[0];
}
