import type { WrittenTime } from '../../domain/calendar.js';
import { secondsOfDay, weekdayIndex } from './time-fields.js';

const MONTHS = 'january february march april may june july august september october november december'.split(' ');

const DATE_FORMS = [
  /^(?<year>\d{4})[-/.](?<month>\d\d?|[a-z]+)[-/.](?<day>\d\d?)(?!\d)/,
  /^(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)(?!\d)/,
  /^(?<day>\d\d?)(?:st|nd|rd|th|\.)?[ -](?<month>[a-z]+)[.,]?[ -](?<year>\d{4})(?!\d)/,
  /^(?<month>[a-z]+)\.? (?<day>\d\d?)(?:st|nd|rd|th)?,? (?<year>\d{4})(?!\d)/,
  /^(?<first>\d\d?)[-/.](?<second>\d\d?)[-/.](?<year>\d{4})(?!\d)/,
];
const TIME_AND_OFFSET =
  /^(?:t|,? (?:at )?)(?<time>.+?) ?(?<utc>z|utc|gmt)?(?:(?<sign>[+-])(?<hours>[01]?\d)(?::?(?<minutes>[0-5]\d))?)?$/;

export type DateReading = (WrittenTime & { dateOnly: boolean }) | 'ambiguous' | 'unreadable';

function monthNumber(month: string): number {
  if (/^\d/.test(month)) return Number(month);
  return month.length < 3 ? 0 : MONTHS.findIndex((name) => name.startsWith(month)) + 1;
}

/** The start of that day, counted as if in UTC. */
function midnightOf(parts: Record<string, string | undefined>): number | 'ambiguous' | 'unreadable' {
  const [first, second] = [Number(parts.first), Number(parts.second)];
  if (first <= 12 && second <= 12 && first !== second) return 'ambiguous';
  const month = parts.month ? monthNumber(parts.month) : Math.min(first, second);
  const day = parts.day ? Number(parts.day) : Math.max(first, second);
  const date = new Date(Date.UTC(Number(parts.year), month - 1, day));
  const exists = date.getUTCFullYear() === Number(parts.year) && date.getUTCMonth() === month - 1;
  return exists ? date.getTime() : 'unreadable';
}

function withTime(midnightMs: number, rest: string): DateReading {
  if (rest === '') return { wallMs: midnightMs, offsetMinutes: null, dateOnly: true };
  const { time = '', utc, sign, hours, minutes = '0' } = TIME_AND_OFFSET.exec(rest)?.groups ?? {};
  const seconds = secondsOfDay(time.replace(/^(\d\d)(\d\d)(\d\d)$/, '$1:$2:$3'));
  const offset = sign ? Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes)) : null;
  if (seconds === undefined || Math.abs(offset ?? 0) > 14 * 60) return 'unreadable';
  return {
    wallMs: midnightMs + Math.round(seconds * 1000),
    offsetMinutes: offset ?? (utc ? 0 : null),
    dateOnly: false,
  };
}

/** Reads a date, with or without a time and an offset, in any spelling that has only one meaning. */
export function readDate(typed: string): DateReading {
  if (typed.length > 100) return 'unreadable';
  const whole = typed.trim().toLowerCase().replace(/\s+/g, ' ');
  const [prefix = '', word = ''] = /^([a-z]+)[.,]? /.exec(whole) ?? [];
  const weekday = weekdayIndex(word);
  const text = weekday === -1 ? whole : whole.slice(prefix.length);
  const match = DATE_FORMS.map((form) => form.exec(text)).find(Boolean);
  if (!match?.groups) return /^\d\d?[-/.]\d\d?[-/.]\d\d(?!\d)/.test(text) ? 'ambiguous' : 'unreadable';
  const midnightMs = midnightOf(match.groups);
  if (typeof midnightMs === 'string') return midnightMs;
  if (weekday !== -1 && (weekday + 1) % 7 !== new Date(midnightMs).getUTCDay()) return 'unreadable';
  return withTime(midnightMs, text.slice(match[0].length));
}
