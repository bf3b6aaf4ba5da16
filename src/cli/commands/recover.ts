// This module is the command `smith recover`.

import type { Command } from 'commander';
import { printProgress, printResult } from '../../platform/output.js';
import { markMended, recover, recoveryExitCode, recoveryLine } from '../../run/rescue.js';
import { type ExitCode, misuse } from '../../shared/errors.js';
import { oneLine } from '../../shared/text.js';
import { action, type GlobalOptions, osUser, requireRoot } from '../context.js';

interface RecoverOptions extends GlobalOptions {
  mended?: boolean;
  reason?: string;
  by?: string;
}

export default async function recoverCommand(options: RecoverOptions): Promise<ExitCode> {
  const { mended = false, reason = '', by = osUser() } = options;
  if (mended !== (reason.trim() !== ''))
    throw misuse('--mended and --reason go together. Say how the fault was undone, for the audit log.');
  const [root, who] = [requireRoot(options), oneLine(by, 100)];
  const say = (line: string): void => printProgress(oneLine(line));
  const recovered = await (mended ? markMended(root, who, reason, say) : recover(root, who, say));
  printResult(
    options,
    { recovered },
    () => recovered.map(recoveryLine).join('\n') || 'Nothing is stranded, and every recovery is confirmed.',
  );
  return recoveryExitCode(recovered);
}

export function declare(command: Command): void {
  command
    .summary('restore a stranded or unconfirmed run, without Temporal')
    .description(
      "Run a stranded run's pinned restore, confirm health, record it and free the lock. Exits 6 if recovery is not confirmed.",
    )
    .option('--mended', 'take your word that the fault was undone by hand')
    .option('--reason <text>', 'with --mended: what was done, for the audit log')
    .option('--by <name>', 'who, for the audit log (default: the OS user)')
    .action(action(recoverCommand));
}
