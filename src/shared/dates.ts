// This module reads every date and time of day that a person types or a source sends. It accepts each spelling that
// has one meaning, and guesses at none: a blackout on the wrong day would veto nothing.
import { DateTime, Info } from 'luxon';

/** A time as it was written. Without an offset it is no instant until it has a zone. */
export interface WrittenTime {
  /** What the clock on the wall shows, counted as if it were UTC. */
  wallMs: number;
  offsetMinutes: number | null;
}

export type DateReading = (WrittenTime & { dateOnly: boolean }) | 'ambiguous' | 'unreadable';

const OPTIONS = { zone: 'utc', setZone: true, locale: 'en-US' };
const MAX_OFFSET_MINUTES = 14 * 60;

/** Punctuation is turned into spaces first, and month and weekday are cut to three letters. */
const DAY_FORMATS = ['yyyy M d', 'yyyyMMdd', 'yyyy MMM d', 'd MMM yyyy', 'MMM d yyyy', 'd M yyyy', 'M d yyyy'];
const CLOCK_FORMATS = ['H:mm', 'H:mm:ss', 'H:mm:ss.u', 'HHmmss'];
const HALF_DAY_FORMATS = ['ha', 'h:mma', 'h:mm:ssa', 'h:mm:ss.ua'];

const ISO = /^\d{4}-\d\d-\d\dt[\d:.,]+(?<offset>z|[+-]\d\d(:?[0-5]\d)?)?$/;
const DAY_CLOCK_OFFSET =
  /^(?<day>.+?)(?:(?:t|,? (?:at )?)(?<clock>\d\d?:[\d:.,]+ ?(?:[ap]\.?m\.?)?|\d\d? ?[ap]\.?m\.?|\d{6}) ?(?<utc>z|utc|gmt)?(?<offset>[+-]\d\d?(?::?[0-5]\d)?)?)?$/;

/** Each different time that the text can be in these formats. */
function meanings(text: string, formats: string[]): DateTime[] {
  const times = formats.map((format) => DateTime.fromFormat(text, format, OPTIONS)).filter(({ isValid }) => isValid);
  return [...new Map(times.map((time) => [time.toMillis(), time])).values()];
}

/** Seconds since midnight, from `9:00`, `17:30:15.5`, `9am` or `5:30 PM`. `24:00` is the end of the day. */
export function secondsOfDay(typed: string): number | undefined {
  const text = typed
    .toLowerCase()
    .replace(',', '.')
    .replace(/\s?([ap])\.?m\.?$/, '$1m');
  // Luxon would take 15am for 15:00.
  const formats = /^(0?[1-9]|1[0-2])(:.*)?[ap]m$/.test(text) ? HALF_DAY_FORMATS : CLOCK_FORMATS;
  const [time] = meanings(
    `1970 ${text}`,
    formats.map((format) => `yyyy ${format}`),
  );
  return time && time.toMillis() / 1000;
}

/** `sept` and `tues` are as good as `september` and `tue`. */
function shortName(word: string): string {
  const names = [...Info.months('long', OPTIONS), ...Info.weekdays('long', OPTIONS)];
  return names.some((name) => name.toLowerCase().startsWith(word)) ? word.slice(0, 3) : word;
}

function midnightOf(day: string): number | 'ambiguous' | 'unreadable' {
  const words = day
    .replace(/(?<=\d)(st|nd|rd|th)\b/, '')
    .replace(/[-/., ]+/g, ' ')
    .replace(/[a-z]{4,}/g, shortName);
  const formats = DAY_FORMATS.map((format) =>
    /^(mon|tue|wed|thu|fri|sat|sun) /.test(words) ? `EEE ${format}` : format,
  );
  const [first, second] = meanings(words, formats);
  if (second || /^\d\d? \d\d? \d\d$/.test(words)) return 'ambiguous';
  return first?.toMillis() ?? 'unreadable';
}

function fromIso(text: string): DateReading | undefined {
  const match = ISO.exec(text);
  const time = match && DateTime.fromISO(text.toUpperCase(), OPTIONS);
  if (!time?.isValid) return undefined;
  const offsetMinutes = match?.groups?.offset ? time.offset : null;
  return { wallMs: time.toMillis() + time.offset * 60_000, offsetMinutes, dateOnly: false };
}

function fromWords(text: string): DateReading {
  const { day = '', clock, utc, offset } = DAY_CLOCK_OFFSET.exec(text)?.groups ?? {};
  const midnightMs = midnightOf(day);
  if (typeof midnightMs === 'string') return midnightMs;
  if (!clock) return { wallMs: midnightMs, offsetMinutes: null, dateOnly: true };
  const seconds = secondsOfDay(clock.trim());
  if (seconds === undefined) return 'unreadable';
  const offsetMinutes = (offset ? meanings(offset, ['Z', 'ZZZ'])[0]?.offset : undefined) ?? (utc ? 0 : null);
  return { wallMs: midnightMs + Math.round(seconds * 1000), offsetMinutes, dateOnly: false };
}

/** Reads a date, with or without a time and an offset. */
export function readDate(typed: string): DateReading {
  if (typed.length > 100) return 'unreadable';
  const text = typed.trim().toLowerCase().replace(/\s+/g, ' ');
  const date = fromIso(text) ?? fromWords(text);
  return typeof date === 'object' && Math.abs(date.offsetMinutes ?? 0) > MAX_OFFSET_MINUTES ? 'unreadable' : date;
}

/** In epoch milliseconds. A time with no offset is taken to be in UTC. */
export const instantOf = ({ wallMs, offsetMinutes }: WrittenTime): number => wallMs - (offsetMinutes ?? 0) * 60_000;
