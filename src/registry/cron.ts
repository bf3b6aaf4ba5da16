// This module parses a schedule's cron expression, and accepts only what a Temporal Schedule can follow.
import { createRequire } from 'node:module';
import type * as CronParser from 'cron-parser';

/** The values that each field of a cron expression allows. Sunday is 0. */
export interface CronFields {
  second: number[];
  minute: number[];
  hour: number[];
  dayOfMonth: number[];
  month: number[];
  dayOfWeek: number[];
}

/** Numbers, names, ranges, lists and steps. L, W, # and H have no meaning in a Temporal Schedule. */
const FIELD = /^([\d*?,/-]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)+$/;
const NICKNAME = /^@(yearly|annually|monthly|weekly|daily|hourly)$/;

function parse(expression: string): CronFields | undefined {
  const parts = expression.split(' ');
  const plain = (parts.length === 5 || parts.length === 6) && parts.every((part) => FIELD.test(part));
  if (!plain && !NICKNAME.test(expression)) return undefined;
  // Loaded here, so that only a registry with a schedule pays for it.
  const { CronExpressionParser } = createRequire(import.meta.url)('cron-parser') as typeof CronParser;
  try {
    const { fields } = CronExpressionParser.parse(expression, { tz: 'UTC' });
    const numbers = (name: keyof CronFields): number[] => fields[name].values.map(Number);
    return {
      second: numbers('second'),
      minute: numbers('minute'),
      hour: numbers('hour'),
      dayOfMonth: numbers('dayOfMonth'),
      month: numbers('month'),
      dayOfWeek: [...new Set(numbers('dayOfWeek').map((day) => day % 7))].sort(),
    };
  } catch {
    return undefined;
  }
}

const hasADay = ({ dayOfMonth, month, dayOfWeek }: CronFields): boolean =>
  dayOfWeek.length < 7 || month.some((number) => Math.min(...dayOfMonth) <= new Date(2000, number, 0).getDate());

const known = new Map<string, CronFields | undefined>();

/** Five fields, six with seconds first, or a nickname such as @daily. Undefined if it is none, or never comes due. */
export function readCron(expression: string): CronFields | undefined {
  if (!known.has(expression)) {
    const fields = parse(expression);
    known.set(expression, fields && hasADay(fields) ? fields : undefined);
  }
  return known.get(expression);
}
