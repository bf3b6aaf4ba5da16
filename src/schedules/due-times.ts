// This module says when a target's schedule comes due.

import { DateTime } from 'luxon';
import type { Flaw } from '../platform/yaml/problem.js';
import { describeBusinessHours, withinBusinessHours } from '../registry/calendar.js';
import { type CronFields, readCron } from '../registry/cron.js';
import type { Target } from '../shared/target.js';

// A workflow's input can claim to come from a schedule, so the worker checks the claim against the registry.

/** Temporal starts a scheduled run within 10 s, or never. The rest is for a busy server. */
const WITHIN_SECONDS = 30;

function fits({ second, minute, hour, dayOfMonth, month, dayOfWeek }: CronFields, time: DateTime): boolean {
  const [byDate, byWeekday] = [dayOfMonth.includes(time.day), dayOfWeek.includes(time.weekday % 7)];
  // With both kinds of day restricted, cron fires on either.
  const isDay = dayOfMonth.length < 31 && dayOfWeek.length < 7 ? byDate || byWeekday : byDate && byWeekday;
  const isTime = second.includes(time.second) && minute.includes(time.minute) && hour.includes(time.hour);
  return isTime && isDay && month.includes(time.month);
}

export function cameDueAt({ schedule }: Pick<Target, 'schedule'>, startedAtMs: number): boolean {
  const fields = schedule && readCron(schedule.cron);
  if (!schedule || !fields) return false;
  const started = DateTime.fromMillis(startedAtMs, { zone: schedule.timezone });
  return Array.from({ length: WITHIN_SECONDS + 1 }).some((_, seconds) => fits(fields, started.minus({ seconds })));
}

// The gate refuses each run that comes due outside business hours, while the registry seems to promise a standing
// proof.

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
