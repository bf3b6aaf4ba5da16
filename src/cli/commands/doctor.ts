// This module is `smith doctor`, which finds what would stop or spoil a run before anything is injected.

import { suggestion } from '../../adapters/config/check.js';
import { duration } from '../../adapters/config/fields.js';
import { loadRegistry } from '../../adapters/config/registry.js';
import { earlierFaults } from '../../adapters/evidence/earlier-faults.js';
import type { Root } from '../../adapters/root/root.js';
import { checksOf, doctorExitCode, warn, type Check } from '../../doctor/check.js';
import { checkFault } from '../../doctor/fault.js';
import { checkForecast } from '../../doctor/forecast.js';
import { checkInstallation } from '../../doctor/installation.js';
import { pinningWarnings } from '../../doctor/pinning.js';
import { checkTarget } from '../../doctor/target.js';
import { watchTarget } from '../../doctor/watch.js';
import { EXIT, SmithError, type ExitCode } from '../../domain/errors.js';
import type { Target } from '../../domain/target.js';
import { oneLine, seconds } from '../../domain/text.js';
import { requireRoot, type GlobalOptions } from '../context.js';
import { printProgress, printResult } from '../output.js';
import { renderDoctor } from '../render/doctor.js';

/** Few enough that the checks cannot trip a source's rate limit by themselves. */
const TARGETS_AT_ONCE = 8;

function targetsToCheck(root: Root, id: string | undefined): Target[] {
  const { targets, broken, problems } = loadRegistry(root);
  if (id === undefined) return targets.filter(({ enabled }) => enabled);
  const named = targets.filter((target) => target.id === id);
  // An entry that cannot be read is reported with the files.
  if (named.length > 0 || problems.length > 0 || broken.some((entry) => entry.id === id)) return named;
  const meant = suggestion(
    id,
    targets.map((target) => target.id),
  );
  const fix = meant ? `Did you mean ${meant}?` : '"smith list" shows the targets.';
  throw new SmithError(`The registry has no target ${oneLine(id, 60)}. ${fix}`, EXIT.usage);
}

const checkWithFiles = async (target: Target, root: Root): Promise<Check[]> => [
  ...checksOf(target.id, 'pinned scripts', pinningWarnings(target, root).map(warn)),
  ...checksOf(target.id, 'fault', await checkFault(target, root.home)),
  ...(await checkTarget(target, root.home, () => earlierFaults(root, target.id))),
  ...checksOf(target.id, 'forecast', await checkForecast(target, root.home)),
];

function watchSeconds(typed: string, id: string | undefined): number {
  if (id === undefined) throw new SmithError('--watch needs one target: smith doctor TARGET --watch 2m', EXIT.usage);
  const { data } = duration({ min: 1, max: 3600 }).safeParse(typed);
  if (data !== undefined) return data;
  throw new SmithError(`--watch "${oneLine(typed, 40)}" is not a time from 1s to 1h, such as 2m.`, EXIT.usage);
}

export default async function doctor(
  options: GlobalOptions & { watch?: string },
  id: string | undefined,
): Promise<ExitCode> {
  const watchFor = options.watch === undefined ? undefined : watchSeconds(options.watch, id);
  const root = requireRoot(options);
  const targets = targetsToCheck(root, id);
  printProgress('Checking the files, the engine and Slack…');
  const checks = await checkInstallation(root, printProgress);
  for (let start = 0; start < targets.length; start += TARGETS_AT_ONCE) {
    const batch = targets.slice(start, start + TARGETS_AT_ONCE);
    printProgress(`Reading the sources of ${batch.map((target) => target.id).join(', ')}, and timing their samples…`);
    checks.push(...(await Promise.all(batch.map((target) => checkWithFiles(target, root)))).flat());
  }
  if (watchFor !== undefined && targets[0]) {
    printProgress(`Watching every source of ${targets[0].id} for ${seconds(watchFor)}, with no fault…`);
    checks.push(...(await watchTarget(targets[0], root.home, watchFor)));
  }
  const exitCode = doctorExitCode(checks);
  printResult(options, { ok: exitCode === EXIT.ok, checks }, () => renderDoctor(checks));
  return exitCode;
}
