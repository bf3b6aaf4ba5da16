// This module declares `smith doctor`.

import type { Command } from 'commander';
import { lazy } from '../lazy.js';

export function addDoctorCommands(program: Command): void {
  program
    .command('doctor')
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
    .action(lazy(() => import('../commands/doctor.js')));
}
