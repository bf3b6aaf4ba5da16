// This module declares `smith schedule`.
import type { Command } from 'commander';
import type { Verb } from '../commands/schedule.js';
import type { GlobalOptions } from '../context.js';
import { lazy } from '../lazy.js';

const VERBS: [verb: Verb, argument: string, description: string][] = [
  ['sync', '', 'add, change and remove schedules to match the registry; keeps a pause, and is safe to repeat'],
  ['list', '', 'show each schedule, its next run, and whether it matches the registry'],
  ['pause', '[target]', "stop a target's schedule, or all of them, from starting runs; a live run goes on"],
  ['resume', '[target]', 'let a paused schedule, or all of them, start runs again; missed runs are not made up'],
];

const EXAMPLE = `
Example:
  # in the target's entry:  schedule: { cron: "0 10 * * tue", timezone: Europe/Berlin }
  smith schedule sync
  smith schedule pause staging-proxy`;

export function addScheduleCommands(program: Command): void {
  const group = program
    .command('schedule')
    .summary('run targets unattended, on a schedule')
    .description('Keep Temporal Schedules in step with the registry. Needs "smith up" or TEMPORAL_ADDRESS.')
    .addHelpText('after', EXAMPLE);

  for (const [verb, argument, description] of VERBS) {
    const load = lazy(async () => {
      const { default: schedule } = await import('../commands/schedule.js');
      return { default: (options: GlobalOptions, target?: string) => schedule(options, verb, target) };
    });
    group.command(`${verb} ${argument}`.trim()).description(description).action(load);
  }
}
