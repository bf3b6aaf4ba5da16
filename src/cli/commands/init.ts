// This module is `smith init`, which makes a root.
import type { Command } from 'commander';
import { printResult } from '../../platform/output.js';
import { rootAt } from '../../platform/root.js';
import { renderScaffold } from '../../registry/registry-screens.js';
import { scaffold } from '../../registry/scaffold.js';
import { EXIT, type ExitCode } from '../../shared/errors.js';
import { action, type GlobalOptions } from '../context.js';

export default function init(options: GlobalOptions): ExitCode {
  const root = rootAt(options.root || process.env.SMITH_ROOT || '.');
  const files = scaffold(root);
  printResult(options, { root: root.dir, ...files }, () => renderScaffold(root, files));
  return EXIT.ok;
}

export function declare(command: Command): void {
  command
    .summary('scaffold a root, with an empty registry')
    .description(
      'Create review-resilience/smith in --root, SMITH_ROOT or the current folder: the enrollment guide, an empty ' +
        'registry, its JSON Schema, a blackout file and ignore rules. Never overwrites a file.',
    )
    .addHelpText('after', '\nExample:\n  smith init --root ~/src/security')
    .action(action(init));
}
