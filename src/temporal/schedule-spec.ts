// This module turns a target's `schedule` into a Temporal Schedule, and compares the two.
import { isDeepStrictEqual } from 'node:util';
import {
  type CalendarSpecDescription,
  DAYS_OF_WEEK,
  MONTHS,
  type Range,
  type ScheduleDescription,
  type ScheduleOptions,
} from '@temporalio/client';
import { type CronFields, readCron } from '../adapters/config/cron.js';
import { EXPERIMENT, WORKFLOW_TASK_TIMEOUT } from '../domain/protocol.js';
import type { RunRequest } from '../domain/run.js';
import type { Target } from '../domain/target.js';

export type ScheduleTiming = NonNullable<Target['schedule']>;

/** Temporal's minimum. A run that is missed by more than this is never made up. */
const CATCH_UP_MS = 10_000;

export const schedulePrefix = (queue: string): string => `${queue}-schedule-`;

const requestFor = (target: string): [RunRequest] => [{ target, requested_by: 'schedule', scheduled: true }];

function ranges<Unit>(values: number[], unit: (value: number) => Unit): Range<Unit>[] {
  const ends = values.filter((value) => !values.includes(value + 1));
  return values
    .filter((value) => !values.includes(value - 1))
    .map((start, index) => ({ start: unit(start), end: unit(ends[index] ?? start), step: 1 }));
}

/** With both kinds of day restricted, cron fires on either and a Temporal calendar only on both, so it takes two. */
function alternatives(fields: CronFields): CronFields[] {
  if (fields.dayOfMonth.length === 31 || fields.dayOfWeek.length === 7) return [fields];
  return [
    { ...fields, dayOfWeek: [0, 1, 2, 3, 4, 5, 6] },
    { ...fields, dayOfMonth: Array.from({ length: 31 }, (_, index) => index + 1) },
  ];
}

/** In the form in which the server describes them, so that the two can be compared. */
function calendarsOf(cron: string): CalendarSpecDescription[] {
  const fields = readCron(cron);
  return (fields ? alternatives(fields) : []).map(({ second, minute, hour, dayOfMonth, month, dayOfWeek }) => ({
    second: ranges(second, Number),
    minute: ranges(minute, Number),
    hour: ranges(hour, Number),
    dayOfMonth: ranges(dayOfMonth, Number),
    month: ranges(month, (number) => MONTHS[number - 1] as (typeof MONTHS)[number]),
    year: [],
    dayOfWeek: ranges(dayOfWeek, (number) => DAYS_OF_WEEK[number] as (typeof DAYS_OF_WEEK)[number]),
    comment: cron,
  }));
}

export function scheduleFor(
  queue: string,
  target: string,
  { cron, timezone }: ScheduleTiming,
): Pick<ScheduleOptions, 'spec' | 'action' | 'policies'> {
  return {
    spec: { calendars: calendarsOf(cron), timezone },
    action: {
      type: 'startWorkflow',
      workflowType: EXPERIMENT.type,
      // Temporal appends the time at which the run was due.
      workflowId: `${queue}-${target}`,
      taskQueue: queue,
      args: requestFor(target),
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
    },
    policies: { overlap: 'SKIP', catchupWindow: CATCH_UP_MS, pauseOnFailure: false },
  };
}

/** An id proves little, since one queue's name can begin with another's. */
export const belongsTo = (queue: string, { action }: ScheduleDescription): boolean =>
  action.taskQueue === queue && action.workflowType === EXPERIMENT.type;

/** Compares what the server holds, so that an edit made in Temporal's UI shows too. */
export function isInStep(found: ScheduleDescription, queue: string, target: string, timing: ScheduleTiming): boolean {
  const { spec, action, policies } = scheduleFor(queue, target, timing);
  const { calendars, timezone, intervals = [], skip = [], startAt, endAt, jitter } = found.spec;
  return (
    isDeepStrictEqual([{ calendars, timezone }, found.action.args, found.policies], [spec, action.args, policies]) &&
    ![intervals.length, skip.length, startAt, endAt, jitter].some(Boolean)
  );
}
