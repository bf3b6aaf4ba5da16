// This module declares the commands that set up a root and explain it.
import type { Command } from 'commander';
import { lazy } from '../lazy.js';

export function addSetupCommands(program: Command): void {
  program
    .command('init')
    .summary('scaffold a root, with an empty registry')
    .description(
      'Create review-resilience/smith in --root, SMITH_ROOT or the current folder: the enrollment guide, an empty ' +
        'registry, its JSON Schema, a blackout file and ignore rules. Never overwrites a file.',
    )
    .addHelpText('after', '\nExample:\n  smith init --root ~/src/security')
    .action(lazy(() => import('../commands/init.js')));

  program
    .command('validate')
    .summary('list every problem in the YAML files')
    .description(
      'Check registry.yaml, blackout.yaml and config.yaml, and give each problem with its file, line, key and fix. ' +
        'Needs no engine and contacts nothing. Exits 2 if there is a problem, and 0 if there are only warnings.',
    )
    .addHelpText('after', '\nExample:\n  smith validate --json | jq .problems')
    .action(lazy(() => import('../commands/validate.js')));

  program
    .command('faults')
    .summary('list the built-in faults and their keys')
    .addHelpText('after', '\nExample:\n  smith faults --json | jq ".[].type"')
    .action(lazy(() => import('../commands/faults.js')));

  program
    .command('manual')
    .argument('[page]', 'the page to print')
    .summary('list the pages of the manual, or print one')
    .addHelpText('after', '\nExample:\n  smith manual registry | less')
    .action(lazy(() => import('../commands/manual.js')));
}
