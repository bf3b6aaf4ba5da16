// This module is `smith schedule`, with its four verbs.
import { existsSync } from 'node:fs';
import { describeProblem } from '../../adapters/config/problem.js';
import { loadRegistry, type Registry } from '../../adapters/config/registry.js';
import { fromRoot, type Root } from '../../adapters/root/root.js';
import { connect, type Connected, explain } from '../../client.js';
import { EXIT, type ExitCode, SmithError } from '../../domain/errors.js';
import { listSchedules, type ScheduleState, setPaused, syncSchedules } from '../../temporal/schedules.js';
import { type GlobalOptions, osUser, requireRoot } from '../context.js';
import { printProgress, printResult } from '../output.js';
import { renderSchedules, renderSync } from '../render/schedule.js';

export type Verb = 'sync' | 'list' | 'pause' | 'resume';

async function withEngine(root: Root, work: (engine: Connected) => Promise<ScheduleState[]>): Promise<ScheduleState[]> {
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
  if (causes.length > 0) throw new SmithError(`No schedule was changed. ${causes.join(' ')}`, EXIT.usage);

  printProgress("Bringing Temporal's schedules in step with the registry…");
  const schedules = await withEngine(root, (engine) => syncSchedules(engine, registry));
  const problems = [
    ...registry.broken.flatMap((entry) => entry.problems),
    ...registry.notices.map((one) => one.problem),
  ];
  printResult(options, { schedules, problems }, () => renderSync(schedules, problems));
  return problems.length > 0 || schedules.some((state) => state.sync === 'taken') ? EXIT.usage : EXIT.ok;
}

export default async function schedule(options: GlobalOptions, verb: Verb, target?: string): Promise<ExitCode> {
  const root = requireRoot(options);
  const registry = loadRegistry(root);
  if (verb === 'sync') return sync(options, root, registry);

  const paused = verb === 'pause';
  const note = `${paused ? 'Paused' : 'Resumed'} by ${osUser()}`;
  const schedules = await withEngine(root, (engine) =>
    verb === 'list' ? listSchedules(engine, registry) : setPaused(engine, registry, { paused, target, note }),
  );
  printResult(options, schedules, () => renderSchedules(schedules));
  return EXIT.ok;
}
