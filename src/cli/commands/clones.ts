// This module is `smith clones`, which lists the living clones.
import type { Command } from 'commander';
import { readCloneStatus } from '../../clones/clone-files.js';
import { quotaReplyJson, quotaReplyText } from '../../clones/clone-screens.js';
import type { QuotaReply } from '../../clones/quota-state.js';
import { printResult } from '../../platform/output.js';
import { findRoot } from '../../platform/root.js';
import { findEngine } from '../../platform/temporal/locate.js';
import { EXIT, type ExitCode } from '../../shared/errors.js';
import { action, type GlobalOptions, requireRoot } from '../context.js';

export default async function clones(options: GlobalOptions): Promise<ExitCode> {
  const root = findRoot(options.root);
  // With no engine there are no clones, which is an answer and no error.
  const reply: QuotaReply = (await findEngine(root))
    ? await (await import('../ask-quota.js')).askQuotaOf(root, { request: 'list' })
    : { outcome: 'listed', clones: [], requests: readCloneStatus(requireRoot(options)).requests };
  printResult(options, quotaReplyJson(reply), () => quotaReplyText(reply));
  return EXIT.ok;
}

export function declare(command: Command): void {
  command
    .summary('list the living clones')
    .description('Lists the living clones, and the requests for a higher cap that await a decision.')
    .addHelpText('after', '\nExample:\n  smith clones --json')
    .action(action(clones));
}
