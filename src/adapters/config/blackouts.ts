// This module reads `blackout.yaml`, the windows in which no run may start or go on.
import * as z from 'zod';
import { type BlackoutWindow, endsAfterStart } from '../../domain/calendar.js';
import { readDate, type WrittenTime } from '../../domain/dates.js';
import { DAY_MS } from '../../domain/day.js';
import { isFields } from '../../domain/json.js';
import type { Root } from '../root/root.js';
import { check, type Checked, notAList, topLevel, withoutNulls } from './check.js';
import { oneOrMore, text } from './fields.js';
import { byLine, type Problem } from './problem.js';
import { TARGET_ID } from './target-schema.js';
import { timeZone } from './time-fields.js';
import { type YamlFile, yamlLoader } from './yaml-file.js';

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

const windowSchema = z.strictObject({
  name: text({ max: 200 }).default('unnamed'),
  start: writtenTime('start'),
  end: writtenTime('end'),
  timezone: timeZone().optional(),
  targets: oneOrMore(
    text()
      .transform((id) => id.toLowerCase())
      .refine(
        (id) => TARGET_ID.test(id) || id === '*',
        'must be a list of whole target ids, such as [proxy-a, proxy-b]',
      ),
  ).optional(),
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
});
