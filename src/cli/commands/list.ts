// This module is `smith list`, which shows every target's card.
import type { Command } from 'commander';
import { printProgress, printResult } from '../../platform/output.js';
import { EXIT, type ExitCode } from '../../shared/errors.js';
import { listScreen, troubleLines } from '../../status/status-screens.js';
import { ask } from '../ask.js';
import { action, type GlobalOptions } from '../context.js';

export default async function list(options: GlobalOptions): Promise<ExitCode> {
  const listing = await ask(options, 'list', null);
  if (options.json) troubleLines(listing).forEach(printProgress);
  printResult(options, listing.targets, () => listScreen(listing));
  return listing.targets.length === 0 && listing.problems.length > 0 ? EXIT.usage : EXIT.ok;
}

export function declare(command: Command): void {
  command
    .summary("every target's full card")
    .description(
      "Show every target's hypothesis, actions, blast radius, SLAs, owner and last verdict. Needs no engine.",
    )
    .action(action(list));
}
