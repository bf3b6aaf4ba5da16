// This module declares the commands that stop runs and recover from them.
import type { Command } from 'commander';
import { lazy } from '../lazy.js';

const BY = ['--by <name>', 'who, for the audit log (default: the OS user)'] as const;

export function addSafetyCommands(program: Command): void {
  program
    .command('abort')
    .summary('engage the kill switch: restore now, and refuse every run')
    .description(
      'Write KILL_SWITCH, then tell every experiment and clone to stop. Works with broken YAML and with Temporal down.',
    )
    .option('--reason <text>', 'why, for the status and the audit log')
    .option(...BY)
    .addHelpText('after', '\nExample:\n  smith abort --reason "incident in progress"')
    .action(lazy(() => import('../commands/abort.js')));

  program
    .command('resume')
    .summary('lift the kill switch')
    .description('Lift the kill switch, with a line in the audit log.')
    .requiredOption('--reason <text>', 'why it is safe to run again')
    .option(...BY)
    .addHelpText('after', '\nExample:\n  smith resume --reason "incident closed"')
    .action(lazy(() => import('../commands/resume.js')));

  program
    .command('recover')
    .summary('restore a stranded or unconfirmed run, without Temporal')
    .description(
      "Run a stranded run's pinned restore, confirm health, record it and free the lock. Exits 6 if recovery is not confirmed.",
    )
    .option('--mended', 'take your word that the fault was undone by hand')
    .option('--reason <text>', 'with --mended: what was done, for the audit log')
    .option(...BY)
    .action(lazy(() => import('../commands/recover.js')));
}
