// This module finds a schedule that only ever comes due outside its target's business hours.
// The gate would refuse each of its runs, while the registry seemed to promise a standing proof.
import { DateTime } from 'luxon';
import { describeBusinessHours, withinBusinessHours } from '../../domain/calendar.js';
import type { Target } from '../../domain/target.js';
import { type CronFields, readCron } from './cron.js';
import type { Flaw } from './problem.js';

const EVERY_DAY = [0, 1, 2, 3, 4, 5, 6];

/** By how many minutes clocks in `to` can be ahead of those in `from` in these months, daylight saving included. */
function clockDifferences(from: string, to: string, months: number[]): number[] {
  if (from === to) return [0];
  const { year } = DateTime.utc();
  const days = months.flatMap((month) => [1, 8, 15, 22, 28].map((day) => DateTime.utc(year, month, day)));
  return [...new Set(days.map((day) => day.setZone(to).offset - day.setZone(from).offset))];
}

function canRun(target: Target, { minute, hour, dayOfMonth, month, dayOfWeek }: CronFields, zone: string): boolean {
  // Over the years, a day of the month falls on every day of the week.
  const weekdays = dayOfMonth.length < 31 ? EVERY_DAY : dayOfWeek;
  const byWallClock = { ...target, timezone: 'UTC' };
  // Any week will do. This one starts on Sunday the 1st.
  const isOpen = (day: number, hours: number, minutes: number): boolean =>
    withinBusinessHours(byWallClock, Date.UTC(2023, 0, 1 + day, hours, minutes));
  return clockDifferences(zone, target.timezone, month).some((ahead) =>
    weekdays.some((day) => hour.some((hours) => minute.some((minutes) => isOpen(day, hours, minutes + ahead)))),
  );
}

/** Thousands of targets may share one schedule. */
const known = new Map<string, boolean>();

export function scheduleOutsideHours(target: Target): Flaw[] {
  const { schedule } = target;
  const fields = schedule && readCron(schedule.cron);
  if (!schedule || !fields) return [];
  const hours = describeBusinessHours(target);
  const key = `${schedule.cron} ${schedule.timezone} ${hours}`;
  if (!known.has(key)) known.set(key, canRun(target, fields, schedule.timezone));
  if (known.get(key)) return [];
  return [
    {
      path: ['schedule', 'cron'],
      message: `Every time of this schedule is outside business hours (${hours}), so each run would be refused.`,
      fix: 'Move the schedule, widen business_hours, or set business_hours_only: false.',
    },
  ];
}
