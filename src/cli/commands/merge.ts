// This module is the command `smith merge`. It ends by checking the evidence, so that exit 0 means that it is whole.

import type { Command } from 'commander';
import { trustedRecords } from '../../evidence/trust.js';
import { isKillSwitchEngaged } from '../../journal/kill-switch.js';
import { mergeEvidence } from '../../merge/merge-files.js';
import { printResult } from '../../platform/output.js';
import { type MergeResult, renderMerge } from '../../report/evidence-screens.js';
import { EXIT, type ExitCode, misuse } from '../../shared/errors.js';
import { oneLine } from '../../shared/text.js';
import { action, type GlobalOptions, osUser, requireRoot } from '../context.js';

interface MergeOptions extends GlobalOptions {
  reason?: string;
  by?: string;
  from?: string;
}

export default async function merge(options: MergeOptions): Promise<ExitCode> {
  const reason = options.reason === undefined ? undefined : oneLine(options.reason, 500);
  if (reason === '') throw misuse('--reason is empty. Say what became of the missing lines.');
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

export function declare(command: Command): void {
  command
    .summary("resolve git's conflicts in the evidence, and lose none of it")
    .description(
      'Run it when a merge, rebase, cherry-pick or stash stops at the audit log, a record, a finding or KILL_SWITCH. It ' +
        'keeps both sides, fetches from git whatever the log names and lacks, and stages the result. It never commits. ' +
        'Exits 3 if damage is left, and 5 if a person has to choose.',
    )
    .option('--from <commit>', 'also take in the evidence of this branch, commit or stash')
    .option('--reason <text>', 'join the chain over lines that are gone for good, and say why')
    .option('--by <name>', 'who is merging (default: the OS user)')
    .addHelpText('after', '\nExample:\n  git pull --no-rebase || { smith merge && git commit --no-edit; }')
    .action(action(merge));
}
