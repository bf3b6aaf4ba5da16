// This module reads `blackout.yaml`, and decides whether a moment is inside a blackout or business hours, across time
// zones.

import { DateTime, IANAZone } from 'luxon';
import * as z from 'zod';
import type { Root } from '../platform/root.js';
import { oneOrMore, text } from '../platform/yaml/fields.js';
import { byLine, type Problem } from '../platform/yaml/problem.js';
import { check, type Checked, notAList, topLevel, withoutNulls } from '../platform/yaml/schema-check.js';
import { type YamlFile, yamlLoader } from '../platform/yaml/yaml-file.js';
import { readDate, type WrittenTime } from '../shared/dates.js';
import { isFields } from '../shared/json.js';
import type { TargetSettings, Weekday } from '../shared/target.js';
import { DAY_MS } from '../shared/text.js';
import { TARGET_ID } from './target-schema.js';
import { timeZone } from './time-fields.js';

const MINUTE_MS = 60_000;
const WEEK: Weekday[] = ['mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun'];

interface BlackoutWindow {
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
function endsAfterStart({ start, end, timezone }: BlackoutWindow): boolean {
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

export const EVERY_TARGET = ['all', '*'];
const DATE_ADVICE = {
  ambiguous: 'is ambiguous, since day and month could be either way round. Write it as YYYY-MM-DD',
  unreadable: 'must be a date that exists, such as 2027-01-05, 2027-01-05 15:00 or 2027-01-05T15:00+01:00',
};

export interface Blackouts {
  windows: BlackoutWindow[];
  /** With any, every run is refused. */
  problems: Problem[];
}

const writtenTime = (edge: 'start' | 'end'): z.ZodType<WrittenTime> =>
  z.transform((value: unknown, context) => {
    const date = readDate(typeof value === 'string' || typeof value === 'number' ? String(value) : '');
    if (typeof date === 'string') {
      context.issues.push({ code: 'custom', message: DATE_ADVICE[date], input: value });
      return z.NEVER;
    }
    return { wallMs: date.wallMs + (edge === 'end' && date.dateOnly ? DAY_MS : 0), offsetMinutes: date.offsetMinutes };
  });

export const windowSchema = z.strictObject({
  name: text({ max: 200 }).default('unnamed').describe('Shown in a refusal.'),
  start: writtenTime('start').describe('A date, with or without a time and an offset.'),
  end: writtenTime('end').describe('Like start. A date alone covers that whole day.'),
  timezone: timeZone().optional().describe("For times without an offset. Default: each target's."),
  targets: oneOrMore(
    text()
      .transform((id) => id.toLowerCase())
      .refine(
        (id) => TARGET_ID.test(id) || id === '*',
        'must be a list of whole target ids, such as [proxy-a, proxy-b]',
      ),
  )
    .optional()
    .describe('The ids that it covers. Default: all.'),
});

function readWindow(typed: unknown, index: number): Checked<BlackoutWindow> {
  const checked = check(windowSchema, isFields(typed) ? withoutNulls(typed) : typed, ['windows', index]);
  if (!checked.ok) return checked;
  const { targets, ...window } = checked.value;
  if (!endsAfterStart(window)) {
    const flaw = { message: 'The window does not end after it starts.', fix: 'Check both dates, and their years.' };
    return { ok: false, flaws: [{ path: ['windows', index, 'end'], ...flaw }] };
  }
  return { ok: true, value: !targets || targets.some((id) => EVERY_TARGET.includes(id)) ? window : checked.value };
}

function readBlackouts(file: YamlFile): Blackouts {
  const { top, problems } = topLevel(file, ['windows']);
  const { windows: listed = [] } = top;
  const readings = Array.isArray(listed) ? listed.map(readWindow) : [];
  const flaws = Array.isArray(listed) ? readings.flatMap((one) => (one.ok ? [] : one.flaws)) : [notAList('windows')];
  return {
    windows: readings.flatMap((one) => (one.ok ? [one.value] : [])),
    problems: problems
      .concat(
        file.flaws.map(({ problem }) => problem),
        flaws.map((flaw) => file.locate(flaw)),
      )
      .sort(byLine),
  };
}

export const loadBlackouts: (root: Root) => Blackouts = yamlLoader<Blackouts>({
  path: (root) => root.blackout,
  read: readBlackouts,
  unusable: (problem) => ({ windows: [], problems: [problem] }),
}).load;
