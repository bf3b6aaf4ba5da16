// This module is `smith verify`.

import type { Command } from 'commander';
import { type VerifyOptions, verifyRoot } from '../../library/verify.js';
import { printResult } from '../../platform/output.js';
import { findRoot } from '../../platform/root.js';
import { renderVerification } from '../../report/evidence-screens.js';
import { EXIT, type ExitCode } from '../../shared/errors.js';
import { action, type GlobalOptions } from '../context.js';

export default function verify(options: GlobalOptions & VerifyOptions): ExitCode {
  const result = verifyRoot(findRoot(options.root), options);
  printResult(options, result, () => renderVerification(result));
  return result.ok ? EXIT.ok : EXIT.fail;
}

export function declare(command: Command): void {
  command
    .summary('check the audit chain and every record')
    .description(
      'Checks that the audit chain is whole, that every record matches its hash, that none is missing and that every ' +
        "verdict follows from its timeline. Prints the chain's head, and exits 3 on any damage.",
    )
    .option('--head <hash>', 'also check that a head kept elsewhere, such as in Slack, is in the chain')
    .addHelpText('after', '\nExample:\n  smith verify --head 3f9a1c07b2e4')
    .action(action(verify));
}
