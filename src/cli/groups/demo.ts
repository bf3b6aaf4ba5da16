// This module declares `smith demo`.
import type { Command } from 'commander';
import { lazy } from '../lazy.js';

export function addDemoCommands(program: Command): void {
  program
    .command('demo')
    .summary('watch two real experiments on a throwaway service')
    .description(
      'Starts a two-node service and its monitor in a scratch folder, and runs two real experiments on them: a PASS, ' +
        'and a FAIL that finds a blind spot in the alert rule. It uses none of your settings, and leaves only a report.',
    )
    .option('--out <file>', 'where to write the report', 'smith-demo-report.html')
    .addHelpText('after', '\nExample:\n  smith demo --out first-report.html')
    .action(lazy(() => import('../commands/demo.js')));
}
