// This module draws the screens of `smith schedule`.
import { type Cell, paint, screen, table } from '../platform/screen.js';
import type { Problem } from '../platform/yaml/problem.js';
import { problemLines } from '../registry/registry-screens.js';
import type { ScheduleState, SyncStep } from './sync.js';

const NONE = 'No schedules. Give an enabled target a schedule: {cron, timezone}, then run "smith schedule sync".';

const UNRESOLVED = { held: 'kept until the registry is mended', taken: 'its id belongs to another installation' };
const TO_DO: Record<SyncStep, string> = {
  add: 'to add',
  change: 'to change',
  remove: 'to remove',
  none: 'in step',
  ...UNRESOLVED,
};
const DONE: Record<SyncStep, string> = {
  add: 'added',
  change: 'changed',
  remove: 'removed',
  none: 'unchanged',
  ...UNRESOLVED,
};

function nextRun({ paused, next_run }: ScheduleState): Cell {
  return paused ? { text: 'paused', colour: paint.yellow } : (next_run?.slice(0, 19).replace('T', ' ') ?? '-');
}

function rows(schedules: ScheduleState[], words: Record<SyncStep, string>): string[] {
  if (schedules.length === 0) return [NONE];
  return table(
    ['TARGET', 'CRON', 'ZONE', 'NEXT RUN (UTC)', 'SYNC'],
    schedules.map((one) => [one.target, one.cron ?? '-', one.timezone ?? '-', nextRun(one), words[one.sync]]),
  );
}

export function renderSchedules(schedules: ScheduleState[]): string {
  const behind = schedules.some(({ sync }) => ['add', 'change', 'remove'].includes(sync));
  return screen(
    'Schedules',
    rows(schedules, TO_DO),
    behind ? ['The registry has changed. Run "smith schedule sync".'] : [],
  );
}

export const renderSync = (schedules: ScheduleState[], problems: Problem[]): string =>
  screen('Schedules', rows(schedules, DONE), problems.flatMap(problemLines));
