// This module is `smith clones`, which lists the living clones.
import { readCloneStatus } from '../../adapters/clones/status.js';
import { findRoot } from '../../adapters/root/root.js';
import type { QuotaReply } from '../../domain/clones/quota-state.js';
import { EXIT, type ExitCode } from '../../domain/errors.js';
import { findEngine } from '../../temporal/locate.js';
import { type GlobalOptions, requireRoot } from '../context.js';
import { printResult } from '../output.js';
import { quotaReplyJson, quotaReplyText } from '../render/clones.js';

export default async function clones(options: GlobalOptions): Promise<ExitCode> {
  const root = findRoot(options.root);
  // With no engine there are no clones, which is an answer and no error.
  const reply: QuotaReply = (await findEngine(root))
    ? await (await import('../ask-quota.js')).askQuotaOf(root, { request: 'list' })
    : { outcome: 'listed', clones: [], requests: readCloneStatus(requireRoot(options)).requests };
  printResult(options, quotaReplyJson(reply), () => quotaReplyText(reply));
  return EXIT.ok;
}
