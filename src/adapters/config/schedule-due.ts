// This module says whether a target's schedule has just come due.
// A workflow's input can claim to come from a schedule, so the worker checks the claim against the registry.
import { DateTime } from 'luxon';
import type { Target } from '../../domain/target.js';
import { type CronFields, readCron } from './cron.js';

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
