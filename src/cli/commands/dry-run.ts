// This module is `smith dry-run`, which shows the gates and the experiment, and changes nothing.
import type { Command } from 'commander';
import { dryRunTarget } from '../../library/dry-run.js';
import { printProgress, printResult } from '../../platform/output.js';
import { findRoot } from '../../platform/root.js';
import { preflightScreen } from '../../run/run-screens.js';
import { EXIT, type ExitCode } from '../../shared/errors.js';
import { action } from '../context.js';
import { printOutcome } from '../outcome.js';
import { type SelectionOptions, theOneNamed, withTargets } from '../selection.js';

export default async function dryRun(options: SelectionOptions, words: string[]): Promise<ExitCode> {
  const word = theOneNamed(options, words);
  if (word === undefined) return (await import('../game-day-run.js')).dryRunDay(options, words);
  const { result, preflight } = await dryRunTarget(findRoot(options.root), word, printProgress);
  if (!preflight) return printOutcome(options, result);
  if (result.outcome !== 'ready') return printOutcome(options, result, [preflight, 'DRY RUN']);
  printResult(options, result, () => preflightScreen(preflight, 'DRY RUN'));
  return EXIT.ok;
}

export function declare(command: Command): void {
  withTargets(command)
    .summary('check the gates and show what a run would do')
    .description(
      'Check the gates and show the experiment. Runs no action, sends nothing and writes nothing. Needs no engine.',
    )
    .addHelpText('after', '\nExamples:\n  smith dry-run staging-proxy\n  smith dry-run --due')
    .action(action(dryRun));
}
