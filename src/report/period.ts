// This module turns `--since`, `--until` and `--quarter` into the period that a report covers.
import { DateTime } from 'luxon';
import { instantOf, readDate } from '../shared/dates.js';
import { misuse, type SmithError } from '../shared/errors.js';
import { oneLine } from '../shared/text.js';

/** The time that a report covers, in epoch milliseconds. Both ends are included, and null leaves one open. */
export interface Period {
  label: string;
  sinceMs: number | null;
  untilMs: number | null;
}

export interface PeriodFlags {
  since?: string;
  until?: string;
  quarter?: string;
}

const refusal = (flag: string, typed: string, cause: string): SmithError =>
  misuse(`${flag} "${oneLine(typed, 40)}" ${cause}`);

function quarterOf(typed: string): Period {
  const text = typed.trim().replace(/^(q\d)[- /]?(\d{4})$/i, '$2-$1');
  const [, year, quarter] = /^(\d{4})[- /]?q([1-4])$/i.exec(text) ?? [];
  if (!year) throw refusal('--quarter', typed, 'is not a quarter. Write a year and Q1 to Q4, such as 2027-Q1.');
  const start = DateTime.utc(Number(year), Number(quarter) * 3 - 2);
  return { label: `${year}-Q${quarter}`, sinceMs: start.toMillis(), untilMs: start.endOf('quarter').toMillis() };
}

function boundOf(flag: '--since' | '--until', typed: string): { ms: number; label: string } {
  const date = readDate(typed);
  if (date === 'ambiguous') throw refusal(flag, typed, 'has more than one meaning. Write year-month-day: 2027-01-31.');
  if (date === 'unreadable')
    throw refusal(flag, typed, 'is no real date or time. Write it like 2027-01-31 or 2027-01-31T09:00Z.');
  const time = DateTime.fromMillis(instantOf(date), { zone: 'utc' });
  if (!date.dateOnly) return { ms: time.toMillis(), label: time.toFormat('yyyy-MM-dd HH:mm') };
  return { ms: (flag === '--until' ? time.endOf('day') : time).toMillis(), label: time.toFormat('yyyy-MM-dd') };
}

/** Dates are in UTC, as the records' names are. An `until` that is only a date covers that whole day. */
export function periodOf({ since, until, quarter }: PeriodFlags): Period {
  if (quarter !== undefined) {
    if (since === undefined && until === undefined) return quarterOf(quarter);
    throw misuse('--quarter sets both dates. Leave out either it, or --since and --until.');
  }
  const from = since === undefined ? undefined : boundOf('--since', since);
  const to = until === undefined ? undefined : boundOf('--until', until);
  if (from && to && from.ms > to.ms) {
    throw misuse(`--since ${from.label} is after --until ${to.label}. Swap them.`);
  }
  const label = from && to ? `${from.label} to ${to.label}` : from ? `Since ${from.label}` : to && `Until ${to.label}`;
  return { label: label ?? 'All runs', sinceMs: from?.ms ?? null, untilMs: to?.ms ?? null };
}
