// This module turns each target's `schedule` into a Temporal Schedule, keeps the two in step, and pauses and resumes
// them.

import { isDeepStrictEqual } from 'node:util';
import {
  type CalendarSpecDescription,
  type Client,
  DAYS_OF_WEEK,
  MONTHS,
  type Range,
  ScheduleAlreadyRunning,
  type ScheduleDescription,
  ScheduleNotFoundError,
  type ScheduleOptions,
} from '@temporalio/client';
import { type CronFields, readCron } from '../registry/cron.js';
import type { Registry } from '../registry/registry.js';
import type { RunRequest } from '../run/run-request.js';
import { misuse } from '../shared/errors.js';
import { EXPERIMENT, WORKFLOW_TASK_TIMEOUT } from '../shared/protocol.js';
import type { Target } from '../shared/target.js';

type ScheduleTiming = NonNullable<Target['schedule']>;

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

function scheduleFor(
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
const belongsTo = (queue: string, { action }: ScheduleDescription): boolean =>
  action.taskQueue === queue && action.workflowType === EXPERIMENT.type;

/** Compares what the server holds, so that an edit made in Temporal's UI shows too. */
function isInStep(found: ScheduleDescription, queue: string, target: string, timing: ScheduleTiming): boolean {
  const { spec, action, policies } = scheduleFor(queue, target, timing);
  const { calendars, timezone, intervals = [], skip = [], startAt, endAt, jitter } = found.spec;
  return (
    isDeepStrictEqual([{ calendars, timezone }, found.action.args, found.policies], [spec, action.args, policies]) &&
    ![intervals.length, skip.length, startAt, endAt, jitter].some(Boolean)
  );
}

interface Engine {
  client: Client;
  queue: string;
}

/** What `sync` would do. A schedule is `held` while its entry cannot be read, and its id is `taken` by another's. */
export type SyncStep = 'add' | 'change' | 'remove' | 'none' | 'held' | 'taken';

export interface ScheduleState {
  target: string;
  schedule_id: string;
  cron: string | null;
  timezone: string | null;
  paused: boolean;
  next_run: string | null;
  sync: SyncStep;
}

interface Pair {
  target: string;
  declared: ScheduleTiming | undefined;
  found: ScheduleDescription | undefined;
  step: SyncStep;
}

async function describe({ client, queue }: Engine, target: string): Promise<ScheduleDescription | undefined> {
  try {
    return await client.schedule.getHandle(schedulePrefix(queue) + target).describe();
  } catch (error) {
    if (error instanceof ScheduleNotFoundError) return undefined;
    throw error;
  }
}

async function listedTargets({ client, queue }: Engine): Promise<string[]> {
  const prefix = schedulePrefix(queue);
  const targets: string[] = [];
  for await (const { scheduleId } of client.schedule.list()) {
    if (scheduleId.startsWith(prefix)) targets.push(scheduleId.slice(prefix.length));
  }
  return targets;
}

/** Whether the registry might want a schedule for this target, and cannot be read well enough to say. */
const hasUnreadableEntry = ({ problems, broken, notices, targets }: Registry, target: string): boolean =>
  problems.length > 0 ||
  broken.some(({ id }) => id === target || (id === null && !targets.some((valid) => valid.id === target))) ||
  notices.some(({ id }) => id === target);

/** Each target that has a schedule in the registry or on the server, with what is to be done about it. */
async function compare(engine: Engine, registry: Registry): Promise<Pair[]> {
  const timings = new Map(
    registry.targets.flatMap(({ id, enabled, schedule }) => (enabled && schedule ? [[id, schedule]] : [])),
  );
  const pairs: Pair[] = [];
  // The server's list lags a moment behind, so each schedule is asked for by its id.
  for (const target of [...new Set([...timings.keys(), ...(await listedTargets(engine))])].sort()) {
    const declared = timings.get(target);
    const found = await describe(engine, target);
    if (found && belongsTo(engine.queue, found)) {
      const ifUndeclared = hasUnreadableEntry(registry, target) ? 'held' : 'remove';
      const step = !declared ? ifUndeclared : isInStep(found, engine.queue, target, declared) ? 'none' : 'change';
      pairs.push({ target, declared, found, step });
    } else if (declared) {
      pairs.push({ target, declared, found: undefined, step: found ? 'taken' : 'add' });
    }
  }
  return pairs;
}

function stateOf(queue: string, { target, declared, found, step }: Pair): ScheduleState {
  const timing = found ? { cron: found.spec.calendars?.[0]?.comment, timezone: found.spec.timezone } : declared;
  const paused = found?.state.paused ?? false;
  return {
    target,
    schedule_id: schedulePrefix(queue) + target,
    cron: timing?.cron || null,
    timezone: timing?.timezone || null,
    paused,
    next_run: (paused ? undefined : found?.info.nextActionTimes[0]?.toISOString()) ?? null,
    sync: step,
  };
}

export async function listSchedules(engine: Engine, registry: Registry): Promise<ScheduleState[]> {
  return (await compare(engine, registry)).map((pair) => stateOf(engine.queue, pair));
}

async function apply({ client, queue }: Engine, { target, declared, step }: Pair): Promise<void> {
  const scheduleId = schedulePrefix(queue) + target;
  const handle = client.schedule.getHandle(scheduleId);
  const options = declared && scheduleFor(queue, target, declared);
  try {
    if (step === 'remove') await handle.delete();
    if (step === 'add' && options) await client.schedule.create({ scheduleId, ...options });
    if (step === 'change' && options) await handle.update(({ state }) => ({ ...options, state }));
  } catch (error) {
    // Another sync got there first.
    const isDone =
      error instanceof ScheduleAlreadyRunning || (step === 'remove' && error instanceof ScheduleNotFoundError);
    if (!isDone) throw error;
  }
}

/** Brings this installation's schedules in step with the registry. In the result, `sync` is what was done. */
export async function syncSchedules(engine: Engine, registry: Registry): Promise<ScheduleState[]> {
  const states: ScheduleState[] = [];
  for (const pair of await compare(engine, registry)) {
    await apply(engine, pair);
    const isNew = pair.step === 'add' || pair.step === 'change';
    const found = isNew ? await describe(engine, pair.target) : pair.found;
    const state = stateOf(engine.queue, { ...pair, found });
    states.push(pair.step === 'remove' ? { ...state, next_run: null } : state);
  }
  return states;
}

export interface Pausing {
  paused: boolean;
  /** Absent means every schedule. */
  target: string | undefined;
  /** Shown with the schedule in Temporal's UI. */
  note: string;
}

export async function setPaused(engine: Engine, registry: Registry, change: Pausing): Promise<ScheduleState[]> {
  const existing = (await compare(engine, registry)).filter(({ found }) => found);
  const chosen = existing.filter(({ target }) => target === (change.target ?? target));
  if (change.target !== undefined && chosen.length === 0) {
    throw misuse(
      'That target has no schedule. "smith schedule list" shows those that do, and "smith schedule sync" adds new ones.',
    );
  }
  const states: ScheduleState[] = [];
  for (const pair of chosen) {
    const handle = engine.client.schedule.getHandle(schedulePrefix(engine.queue) + pair.target);
    if (pair.found?.state.paused !== change.paused) await handle[change.paused ? 'pause' : 'unpause'](change.note);
    states.push(stateOf(engine.queue, { ...pair, found: await handle.describe() }));
  }
  return states;
}
