// This module is `smith abort`. Like the library's part, it imports only what the writing of KILL_SWITCH needs.
import type { Command } from 'commander';
import { abortAll, type AbortOptions } from '../../library/abort.js';
import { printProgress, printResult } from '../../platform/output.js';
import { findRoot, fromRoot } from '../../platform/root.js';
import { EXIT, type ExitCode } from '../../shared/errors.js';
import { action, type GlobalOptions } from '../context.js';

export default async function abort(options: GlobalOptions & AbortOptions): Promise<ExitCode> {
  const root = findRoot(options.root);
  const { result, isRestored } = await abortAll(root, options, printProgress);
  const { broadcast, recovered } = result;
  if (root && recovered) {
    const { recoveryLine } = await import('../../run/rescue.js');
    const told = broadcast
      ? 'Every experiment and clone has been told.'
      : 'No engine was reached; workers and the failsafe read the file themselves.';
    printResult(options, result, () =>
      [
        `The kill switch is engaged. ${told}`,
        ...recovered.map(recoveryLine),
        `Commit and push ${fromRoot(root, root.killSwitch)} with the audit log, so that it holds in every clone and in CI.`,
        '"smith status" shows the restore. To run again: smith resume --reason TEXT',
      ].join('\n'),
    );
  } else printResult(options, result, () => 'The kill signal was sent, and a worker is answering it.');
  return isRestored ? EXIT.ok : EXIT.unrecovered;
}

export function declare(command: Command): void {
  command
    .summary('engage the kill switch: restore now, and refuse every run')
    .description(
      'Write KILL_SWITCH, then tell every experiment and clone to stop. Works with broken YAML and with Temporal down.',
    )
    .option('--reason <text>', 'why, for the status and the audit log')
    .option('--by <name>', 'who, for the audit log (default: the OS user)')
    .addHelpText('after', '\nExample:\n  smith abort --reason "incident in progress"')
    .action(action(abort));
}
