// This module is `smith status`.
import type { Command } from 'commander';
import { printResult } from '../../platform/output.js';
import { EXIT, type ExitCode } from '../../shared/errors.js';
import { statusScreen } from '../../status/status-screens.js';
import { ask } from '../ask.js';
import { action, type GlobalOptions } from '../context.js';

export default async function status(options: GlobalOptions): Promise<ExitCode> {
  const found = await ask(options, 'status', null);
  printResult(options, found, () => statusScreen(found));
  // The kill switch and the run in flight are shown all the same: they matter most when something is broken.
  return found.targets.length === 0 && found.problems.length > 0 ? EXIT.usage : EXIT.ok;
}

export function declare(command: Command): void {
  command
    .summary("the kill switch, the run in flight and each target's last verdict")
    .description(
      "Show the kill switch, the run in flight, each target's last verdict, and whatever needs a person. Needs no engine.",
    )
    .action(action(status));
}
