// This module is `smith due`, which lists the targets that need a run.

import type { Command } from 'commander';
import { type DueOptions, listDue } from '../../library/due.js';
import { printResult } from '../../platform/output.js';
import { fromRoot } from '../../platform/root.js';
import { renderDue } from '../../report/evidence-screens.js';
import { EXIT, type ExitCode } from '../../shared/errors.js';
import { action, type GlobalOptions, requireRoot } from '../context.js';

export default async function due(options: GlobalOptions & DueOptions): Promise<ExitCode> {
  const root = requireRoot(options);
  const result = await listDue(root, options);
  printResult(options, result, () => renderDue(result, fromRoot(root, root.readme)));
  return result.due.length > 0 ? EXIT.fail : EXIT.ok;
}

export function declare(command: Command): void {
  command
    .summary('list the targets that need a run')
    .description('Lists enabled targets with no PASS of their present definition within retest_days. Exits 3 if any.')
    .option('--live', "also scan the servers, and list targets whose rule's proof has gone stale")
    .addHelpText('after', "\nExample:\n  smith due --json | jq -r '.due[].id'")
    .action(action(due));
}
