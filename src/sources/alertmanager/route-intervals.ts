// This module says whether a moment lies in one of Alertmanager's time intervals.
// Older servers never report that an interval mutes a route, and newer ones only once the first notice was due.

import { DateTime } from 'luxon';
import * as z from 'zod';

const WEEKDAYS = ['sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday'];

const ranges = z.array(z.string()).nullish();
const periodShape = z.object({
  times: z.array(z.object({ start_time: z.string(), end_time: z.string() })).nullish(),
  weekdays: ranges,
  days_of_month: ranges,
  months: ranges,
  years: ranges,
  location: z.string().nullish(),
});

export const intervalShape = z.object({ name: z.string(), time_intervals: z.array(periodShape).nullish() });

export type Interval = z.output<typeof intervalShape>;

/** Each range is `first:last` or one member. With no ranges, every value is in. */
function inRanges(value: number, written: string[] | null | undefined, numberOf: (member: string) => number): boolean {
  const holds = (range: string): boolean => {
    const [first = NaN, last = first] = range.split(':').map(numberOf);
    if (Number.isNaN(first + last)) throw new SyntaxError('not a range');
    return first <= value && value <= last;
  };
  return written?.some(holds) ?? true;
}

function inPeriod(period: z.output<typeof periodShape>, atMs: number): boolean {
  const at = DateTime.fromMillis(atMs, { zone: period.location ?? 'UTC' });
  // "Local" is the server's own zone, which it does not tell.
  if (!at.isValid || period.location === 'Local') throw new RangeError('not a known time zone');
  const clock = at.toISOTime().slice(0, 5);
  const dayOfMonth = (day: string): number => (Number(day) < 0 ? at.daysInMonth + 1 + Number(day) : Number(day));
  return (
    (period.times?.some(({ start_time, end_time }) => start_time <= clock && clock < end_time) ?? true) &&
    inRanges(at.weekday % 7, period.weekdays, (day) => (WEEKDAYS.includes(day) ? WEEKDAYS.indexOf(day) : NaN)) &&
    inRanges(at.day, period.days_of_month, dayOfMonth) &&
    inRanges(at.month, period.months, Number) &&
    inRanges(at.year, period.years, Number)
  );
}

/** Throws where it cannot tell. */
export const inInterval = ({ time_intervals }: Interval, atMs: number): boolean =>
  time_intervals?.some((period) => inPeriod(period, atMs)) ?? false;
