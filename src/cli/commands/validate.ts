// This module is `smith validate`. Only problems change its exit code, and warnings do not.
import type { Command } from 'commander';
import { undeclaredFiles, validateRoot } from '../../doctor/validation.js';
import { printResult } from '../../platform/output.js';
import { fromRoot } from '../../platform/root.js';
import { renderValidation } from '../../registry/registry-screens.js';
import { EXIT, type ExitCode } from '../../shared/errors.js';
import { action, type GlobalOptions, requireRoot } from '../context.js';

export default function validate(options: GlobalOptions): ExitCode {
  const root = requireRoot(options);
  const validation = validateRoot(root);
  const valid = validation.problems.length === 0;
  const undeclared = valid ? undeclaredFiles(root) : [];
  printResult(options, { valid, ...validation, ...(undeclared.length > 0 && { undeclared }) }, () =>
    renderValidation(validation, undeclared, fromRoot(root, root.readme)),
  );
  return valid ? EXIT.ok : EXIT.usage;
}

export function declare(command: Command): void {
  command
    .summary('list every problem in the YAML files')
    .description(
      'Check registry.yaml, blackout.yaml and config.yaml, and give each problem with its file, line, key and fix. ' +
        'Needs no engine and contacts nothing. Exits 2 if there is a problem, and 0 if there are only warnings.',
    )
    .addHelpText('after', '\nExample:\n  smith validate --json | jq .problems')
    .action(action(validate));
}
