// This module keeps Temporal's schedules in step with the registry, and pauses and resumes them.
import {
  type Client,
  ScheduleAlreadyRunning,
  type ScheduleDescription,
  ScheduleNotFoundError,
} from '@temporalio/client';
import type { Registry } from '../adapters/config/registry.js';
import { EXIT, SmithError } from '../domain/errors.js';
import { belongsTo, isInStep, scheduleFor, schedulePrefix, type ScheduleTiming } from './schedule-spec.js';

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
  wanted: ScheduleTiming | undefined;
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
const isInDoubt = ({ problems, broken, notices, targets }: Registry, target: string): boolean =>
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
    const wanted = timings.get(target);
    const found = await describe(engine, target);
    if (found && belongsTo(engine.queue, found)) {
      const unwanted = isInDoubt(registry, target) ? 'held' : 'remove';
      const step = !wanted ? unwanted : isInStep(found, engine.queue, target, wanted) ? 'none' : 'change';
      pairs.push({ target, wanted, found, step });
    } else if (wanted) {
      pairs.push({ target, wanted, found: undefined, step: found ? 'taken' : 'add' });
    }
  }
  return pairs;
}

function stateOf(queue: string, { target, wanted, found, step }: Pair): ScheduleState {
  const timing = found ? { cron: found.spec.calendars?.[0]?.comment, timezone: found.spec.timezone } : wanted;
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

async function apply({ client, queue }: Engine, { target, wanted, step }: Pair): Promise<void> {
  const scheduleId = schedulePrefix(queue) + target;
  const handle = client.schedule.getHandle(scheduleId);
  const options = wanted && scheduleFor(queue, target, wanted);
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
    throw new SmithError(
      'That target has no schedule. "smith schedule list" shows those that do, and "smith schedule sync" adds new ones.',
      EXIT.usage,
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
