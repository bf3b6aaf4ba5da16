// This module is the command `smith merge`. It ends by checking the evidence, so that exit 0 means that it is whole.

import { trustedRecords } from '../../adapters/evidence/trust.js';
import { mergeEvidence } from '../../adapters/merge/merge.js';
import { isKillSwitchEngaged } from '../../adapters/root/kill-switch.js';
import { EXIT, type ExitCode, SmithError } from '../../domain/errors.js';
import { oneLine } from '../../domain/text.js';
import { type GlobalOptions, osUser, requireRoot } from '../context.js';
import { printResult } from '../output.js';
import { type MergeResult, renderMerge } from '../render/merge.js';

interface MergeOptions extends GlobalOptions {
  reason?: string;
  by?: string;
  from?: string;
}

export default async function merge(options: MergeOptions): Promise<ExitCode> {
  const reason = options.reason === undefined ? undefined : oneLine(options.reason, 500);
  if (reason === '') throw new SmithError('--reason is empty. Say what became of the missing lines.', EXIT.usage);
  const root = requireRoot(options);
  const merged = await mergeEvidence(root, { by: oneLine(options.by ?? osUser(), 100), reason, from: options.from });
  const { records, audit, damage } = trustedRecords(root);
  const result: MergeResult = {
    ok: damage.length === 0 && merged.unresolved.length === 0,
    ...merged,
    kill_switch_engaged: isKillSwitchEngaged(root),
    head: audit.head,
    audit_lines: audit.lines.length,
    records: records.length,
    damage,
  };
  printResult(options, result, () => renderMerge(result));
  if (merged.unresolved.length > 0) return EXIT.refused;
  return result.ok ? EXIT.ok : EXIT.fail;
}
