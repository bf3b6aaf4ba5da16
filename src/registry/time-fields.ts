// This module holds the schemas of time zones, times of day and weekdays, as people type them.
import type * as z from 'zod';
import { field } from '../platform/yaml/fields.js';
import { secondsOfDay } from '../shared/dates.js';
import type { Weekday } from '../shared/target.js';

export const DEFAULT_ZONE = 'America/New_York';

const DAY_NAMES = ['monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday'];
const WEEK = DAY_NAMES.map((name) => name.slice(0, 3) as Weekday);

/** By lower-case name. Asking the runtime about a zone costs tens of milliseconds at first, so answers are kept. */
const zones = new Map<string, string | undefined>([
  [DEFAULT_ZONE.toLowerCase(), DEFAULT_ZONE],
  ...['utc', 'gmt', 'z', 'etc/utc'].map((name) => [name, 'UTC'] as const),
]);

function lookUpZone(name: string): string | undefined {
  // An abbreviation is a guess: to the runtime, BST is Bangladesh and EST has no summer time.
  if (!name.includes('/')) return undefined;
  const listed = Intl.supportedValuesOf('timeZone').find((zone) => zone.toLowerCase() === name.toLowerCase());
  if (listed) return listed;
  try {
    const { timeZone } = new Intl.DateTimeFormat('en', { timeZone: name }).resolvedOptions();
    // The runtime answers with a city's former name, such as Calcutta. A well-spelt name is kept.
    return /^[A-Z][a-z]+([/_][A-Z][a-z]+)+$/.test(name) ? name : timeZone;
  } catch {
    return undefined;
  }
}

export function timeZone(): z.ZodType<string> {
  return field(
    'a time zone by its IANA name, such as Europe/Berlin or UTC, and no abbreviation or offset',
    (value) => {
      if (typeof value !== 'string') return undefined;
      const name = value.trim().replaceAll(' ', '_');
      if (!zones.has(name.toLowerCase())) zones.set(name.toLowerCase(), lookUpZone(name));
      return zones.get(name.toLowerCase());
    },
    { type: 'string' },
  );
}

/** HH:MM. */
export function timeOfDay(): z.ZodType<string> {
  return field(
    'a time of day, such as "09:00", "17:30" or 5pm',
    (value) => {
      const minutes =
        ((typeof value === 'string' && /\D/.test(value) ? secondsOfDay(value.trim()) : undefined) ?? NaN) / 60;
      if (!Number.isInteger(minutes)) return undefined;
      return [Math.floor(minutes / 60), minutes % 60].map((part) => String(part).padStart(2, '0')).join(':');
    },
    { type: 'string' },
  );
}

/** Monday is 0, and no day is -1. */
const weekdayIndex = (word: string): number =>
  word.length < 3 ? -1 : DAY_NAMES.findIndex((name) => name.startsWith(word.toLowerCase()));

/** The days of `wed` or `mon-fri`. None if it cannot be read. */
function daysOfRange(range: string): Weekday[] {
  const ends = range.split(/[-–]/).map((word) => weekdayIndex(word.trim()));
  const [first = -1, last = first] = ends;
  if (ends.length > 2 || ends.includes(-1)) return [];
  return [...WEEK, ...WEEK].slice(first, (last < first ? last + 7 : last) + 1);
}

export function weekdays(): z.ZodType<Weekday[]> {
  return field(
    'days of the week, such as [mon, wed, fri] or mon-fri',
    (value) => {
      const ranges = String(value).split(',').map(daysOfRange);
      if (ranges.some((days) => days.length === 0)) return undefined;
      return WEEK.filter((day) => ranges.flat().includes(day));
    },
    { type: ['array', 'string'], items: { type: 'string', examples: WEEK } },
  );
}
