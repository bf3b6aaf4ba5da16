// This module is `smith replicate`, which turns its flags into one request to the quota.
import { findRoot } from '../../adapters/root/root.js';
import { parseQuotaRequest, type QuotaRequest } from '../../domain/clones/quota-commands.js';
import { EXIT, type ExitCode, SmithError } from '../../domain/errors.js';
import { askQuotaOf } from '../ask-quota.js';
import { type GlobalOptions, osUser } from '../context.js';
import { printResult } from '../output.js';
import { quotaReplyJson, quotaReplyText } from '../render/clones.js';

interface Options extends GlobalOptions {
  scope?: string;
  role?: string;
  teardown?: boolean;
  clone?: string;
  cap?: string;
  reason?: string;
  by?: string;
}

const misuse = (message: string): SmithError => new SmithError(message, EXIT.usage);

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

  const reply = await askQuotaOf(findRoot(options.root), request);
  printResult(options, quotaReplyJson(reply), () => quotaReplyText(reply));
  return reply.outcome === 'refused' ? EXIT.refused : EXIT.ok;
}
