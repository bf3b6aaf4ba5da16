// This module is `smith doctor`, which finds what would stop or spoil a run before anything is injected.

import type { Command } from 'commander';
import { doctorExitCode, renderDoctor } from '../../doctor/check.js';
import { examine } from '../../doctor/examine.js';
import { checkInstallation, checkPassedOver } from '../../doctor/installation.js';
import { printProgress, printResult } from '../../platform/output.js';
import { duration } from '../../platform/yaml/fields.js';
import { suggestion } from '../../platform/yaml/schema-check.js';
import { loadRegistry, type Registry } from '../../registry/registry.js';
import { EXIT, type ExitCode, misuse } from '../../shared/errors.js';
import type { Target } from '../../shared/target.js';
import { oneLine, seconds } from '../../shared/text.js';
import { action, requireRoot, type GlobalOptions } from '../context.js';

/** Few enough that the checks cannot trip a source's rate limit by themselves. */
const TARGETS_AT_ONCE = 8;

function targetsToCheck({ targets, broken, problems }: Registry, id: string | undefined): Target[] {
  if (id === undefined) return targets.filter(({ enabled }) => enabled);
  const named = targets.filter((target) => target.id === id);
  // An entry that cannot be read is reported with the files.
  if (named.length > 0 || problems.length > 0 || broken.some((entry) => entry.id === id)) return named;
  const meant = suggestion(
    id,
    targets.map((target) => target.id),
  );
  const fix = meant ? `Did you mean ${meant}?` : '"smith list" shows the targets.';
  throw misuse(`The registry has no target ${oneLine(id, 60)}. ${fix}`);
}

function watchSeconds(typed: string, id: string | undefined): number {
  if (id === undefined) throw misuse('--watch needs one target: smith doctor TARGET --watch 2m');
  const { data } = duration({ min: 1, max: 3600 }).safeParse(typed);
  if (data !== undefined) return data;
  throw misuse(`--watch "${oneLine(typed, 40)}" is not a time from 1s to 1h, such as 2m.`);
}

export default async function doctor(
  options: GlobalOptions & { watch?: string },
  id: string | undefined,
): Promise<ExitCode> {
  const watchFor = options.watch === undefined ? undefined : watchSeconds(options.watch, id);
  const root = requireRoot(options);
  const registry = loadRegistry(root);
  const targets = targetsToCheck(registry, id);
  printProgress('Checking the files, the engine and Slack…');
  const checks = await checkInstallation(root, printProgress);
  if (id === undefined) checks.push(...checkPassedOver(targets.length, registry.targets.length - targets.length));
  for (let start = 0; start < targets.length; start += TARGETS_AT_ONCE) {
    const batch = targets.slice(start, start + TARGETS_AT_ONCE);
    printProgress(`Reading the sources of ${batch.map((target) => target.id).join(', ')}, and timing their samples…`);
    checks.push(...(await Promise.all(batch.map((target) => examine(root, target)))).flat());
  }
  if (watchFor !== undefined && targets[0]) {
    printProgress(`Watching every source of ${targets[0].id} for ${seconds(watchFor)}, with no fault…`);
    checks.push(...(await examine(root, targets[0], watchFor)));
  }
  const exitCode = doctorExitCode(checks);
  printResult(options, { ok: exitCode === EXIT.ok, checks }, () => renderDoctor(checks));
  return exitCode;
}

export function declare(command: Command): void {
  command
    .summary('check every connection, source and action, without injecting')
    .description(
      "Checks the YAML files, the engine and its workers, Slack, and each enabled target's sources and programs, and " +
        'warns of settings that cannot work. For a Prometheus rule, it says when the alert will arrive. ' +
        'It runs no action and posts nothing. Run it on the host of a worker, with ' +
        'the same variables. Exits 0 with warnings only, 1 if something is unreachable, and 2 for bad configuration.',
    )
    .argument('[target]', 'check only this target, enabled or not')
    .option('--watch <time>', 'then watch its sources for this long with no fault, to measure their noise')
    .addHelpText(
      'after',
      '\nExamples:\n  smith doctor\n  smith doctor staging-proxy --json\n  smith doctor staging-proxy --watch 2m',
    )
    .action(action(doctor));
}
