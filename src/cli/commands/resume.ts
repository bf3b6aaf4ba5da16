// This module is `smith resume`, which lifts the kill switch.
import type { Command } from 'commander';
import { printProgress, printResult } from '../../platform/output.js';
import { EXIT, type ExitCode, misuse } from '../../shared/errors.js';
import { urgentLines } from '../../status/status-screens.js';
import { ask } from '../ask.js';
import { action, type GlobalOptions, osUser } from '../context.js';

interface ResumeOptions extends GlobalOptions {
  reason: string;
  by?: string;
}

export default async function resume(options: ResumeOptions): Promise<ExitCode> {
  const { reason, by = osUser() } = options;
  if (reason.trim() === '') throw misuse('--reason is empty. Say why it is safe to run again.');
  const lifted = await ask(options, 'resume', { by, reason });
  urgentLines(await ask(options, 'status', null)).forEach(printProgress);
  printResult(options, { kill_switch: { engaged: false, reason: null }, lifted }, () =>
    lifted ? 'The kill switch is lifted.' : 'The kill switch was not engaged.',
  );
  return EXIT.ok;
}

export function declare(command: Command): void {
  command
    .summary('lift the kill switch')
    .description('Lift the kill switch, with a line in the audit log.')
    .requiredOption('--reason <text>', 'why it is safe to run again')
    .option('--by <name>', 'who, for the audit log (default: the OS user)')
    .addHelpText('after', '\nExample:\n  smith resume --reason "incident closed"')
    .action(action(resume));
}
