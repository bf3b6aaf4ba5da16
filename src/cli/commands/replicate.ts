// This module is `smith replicate`, which turns its flags into one request to the quota.
import type { Command } from 'commander';
import { quotaReplyJson, quotaReplyText } from '../../clones/clone-screens.js';
import { parseQuotaRequest, type QuotaRequest } from '../../clones/quota-messages.js';
import { printResult } from '../../platform/output.js';
import { findRoot } from '../../platform/root.js';
import { EXIT, type ExitCode, misuse } from '../../shared/errors.js';
import { action, type GlobalOptions, osUser } from '../context.js';

interface Options extends GlobalOptions {
  scope?: string;
  role?: string;
  teardown?: boolean;
  clone?: string;
  cap?: string;
  reason?: string;
  by?: string;
}

function kindOfRequest({ scope, role, teardown, clone, cap }: Options): QuotaRequest['request'] {
  if (clone !== undefined && role !== undefined) {
    throw misuse('A role never changes in place. Tear the clone down with --teardown --clone, and spawn another.');
  }
  if ([role, teardown, cap].filter((flag) => flag !== undefined).length > 1) {
    throw misuse('Give only one of --role, --teardown and --cap.');
  }
  if (!teardown) {
    if (clone !== undefined) throw misuse('--clone goes with --teardown.');
    return cap === undefined ? 'spawn' : 'cap';
  }
  if ((scope === undefined) === (clone === undefined)) throw misuse('--teardown takes either --scope or --clone.');
  return clone === undefined ? 'teardown_scope' : 'teardown_clone';
}

export default async function replicate(options: Options): Promise<ExitCode> {
  const { scope, role, clone, reason, by = osUser() } = options;
  const cap = /^\d+$/.test(options.cap ?? '') ? Number(options.cap) : undefined;
  const request = parseQuotaRequest({ request: kindOfRequest(options), scope, role, clone, cap, reason, by });
  if (request.request === 'malformed') throw misuse(`${request.problem} "smith replicate --help" has examples.`);

  const { askQuotaOf } = await import('../ask-quota.js');
  const reply = await askQuotaOf(findRoot(options.root), request);
  printResult(options, quotaReplyJson(reply), () => quotaReplyText(reply));
  return reply.outcome === 'refused' ? EXIT.refused : EXIT.ok;
}

export function declare(command: Command): void {
  command
    .summary('spawn or tear down a clone, or change a cap')
    .description('A clone is a read-only watcher with one scope and one role. No clone injects.')
    .option('--scope <scope>', 'workflow:<run id>, squad:<owner> or project:<slug>')
    .option('--role <role>', 'spawn an observer, auditor or investigator')
    .option('--teardown', 'end the clones of --scope, or the one that --clone names')
    .option('--clone <id>', 'a clone, as "smith clones" lists it')
    .option('--cap <count>', "lower the scope's cap at once, or ask for a higher one")
    .option('--reason <text>', 'why the cap should change')
    .option('--by <name>', 'who is asking, for the audit log (default: the OS user)')
    .addHelpText(
      'after',
      `
Examples:
  smith replicate --scope squad:platform-team --role observer
  smith replicate --scope project:proxy --cap 6 --reason "load test week"
  smith replicate --teardown --scope squad:platform-team`,
    )
    .action(action(replicate));
}
