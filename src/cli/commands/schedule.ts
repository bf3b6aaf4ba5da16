// This module is `smith schedule`, with its four verbs.
import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import type { Connected } from '../../client.js';
import { printProgress, printResult } from '../../platform/output.js';
import { fromRoot, type Root } from '../../platform/root.js';
import { describeProblem } from '../../platform/yaml/problem.js';
import { loadRegistry, type Registry } from '../../registry/registry.js';
import { renderSchedules, renderSync } from '../../schedules/schedule-screens.js';
import type { ScheduleState } from '../../schedules/sync.js';
import { EXIT, type ExitCode, misuse } from '../../shared/errors.js';
import { action, type GlobalOptions, osUser, requireRoot } from '../context.js';

type Verb = 'sync' | 'list' | 'pause' | 'resume';

async function withEngine(root: Root, work: (engine: Connected) => Promise<ScheduleState[]>): Promise<ScheduleState[]> {
  const { connect, explain } = await import('../../client.js');
  const engine = await connect(root);
  try {
    return await work(engine);
  } catch (error) {
    throw explain(error);
  } finally {
    await engine.close();
  }
}

async function sync(options: GlobalOptions, root: Root, registry: Registry): Promise<ExitCode> {
  // The wrong folder, or a slip in the file, must not read as a wish to remove every schedule.
  const causes = existsSync(root.registry)
    ? registry.problems.map(describeProblem)
    : [`There is no ${fromRoot(root, root.registry)}. Check --root and SMITH_ROOT.`];
  if (causes.length > 0) throw misuse(`No schedule was changed. ${causes.join(' ')}`);

  printProgress("Bringing Temporal's schedules in step with the registry…");
  const { syncSchedules } = await import('../../schedules/sync.js');
  const schedules = await withEngine(root, (engine) => syncSchedules(engine, registry));
  const problems = [
    ...registry.broken.flatMap((entry) => entry.problems),
    ...registry.notices.map((one) => one.problem),
  ];
  printResult(options, { schedules, problems }, () => renderSync(schedules, problems));
  return problems.length > 0 || schedules.some((state) => state.sync === 'taken') ? EXIT.usage : EXIT.ok;
}

async function schedule(options: GlobalOptions, verb: Verb, target?: string): Promise<ExitCode> {
  const root = requireRoot(options);
  const registry = loadRegistry(root);
  if (verb === 'sync') return sync(options, root, registry);

  const { listSchedules, setPaused } = await import('../../schedules/sync.js');
  const paused = verb === 'pause';
  const note = `${paused ? 'Paused' : 'Resumed'} by ${osUser()}`;
  const schedules = await withEngine(root, (engine) =>
    verb === 'list' ? listSchedules(engine, registry) : setPaused(engine, registry, { paused, target, note }),
  );
  printResult(options, schedules, () => renderSchedules(schedules));
  return EXIT.ok;
}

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

export function declare(command: Command): void {
  command
    .summary('run targets unattended, on a schedule')
    .description('Keep Temporal Schedules in step with the registry. Needs "smith up" or TEMPORAL_ADDRESS.')
    .addHelpText('after', EXAMPLE);
  for (const [verb, argument, description] of VERBS) {
    command
      .command(`${verb} ${argument}`.trim())
      .description(description)
      .action(action((options: GlobalOptions, target?: string) => schedule(options, verb, target)));
  }
}
