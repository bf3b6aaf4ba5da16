// This module words the result of `smith merge`, and what is left for the person to do.

import { basename } from 'node:path';
import type { Merged } from '../../adapters/merge/merge.js';
import type { Damage } from '../../domain/audit.js';
import { oneLine, plural } from '../../domain/text.js';
import { damageLines } from './evidence.js';
import { fields, mark, screen, warning, wrap } from './screen.js';

export interface MergeResult extends Merged {
  ok: boolean;
  kill_switch_engaged: boolean;
  head: string | null;
  audit_lines: number;
  records: number;
  damage: Damage[];
}

const listed = (heading: string, paths: string[]): string[] =>
  paths.length === 0 ? [] : [warning(heading), ...paths.map((path) => `    ${oneLine(path)}`)];

function nextStep({ changed, staged, breaks, damage, unresolved, other_conflicts }: MergeResult): string {
  if (breaks > 0) {
    return 'git does not have the missing lines. Fetch the branch that does, with its history, and run this again. If they are gone for good, run "smith merge --reason TEXT": the break then shows in every verify and report, with your name and reason.';
  }
  if (damage.length > 0)
    return 'A merge cannot mend this damage. Fetch or bring back the true files, and run this again.';
  if (unresolved.length + other_conflicts.length > 0) return 'Settle those files, add them, and carry on in git.';
  if (changed.length === 0) return 'There was nothing to merge.';
  return staged
    ? 'The changes are staged. Carry on in git, as with "git commit" or "git rebase --continue".'
    : 'Commit the changes.';
}

export function renderMerge(result: MergeResult): string {
  const { renamed, fetched, joined, damage, audit_lines, records } = result;
  const whole = `The evidence is whole: ${plural(audit_lines, 'audit line')} and ${plural(records, 'record')}.`;
  return screen(
    'Merge',
    [
      ...renamed.map(({ from, to }) => `${mark(true)} The other ${basename(from)} is now ${basename(to)}.`),
      ...fetched.map((path) => `${mark(true)} ${basename(path)} is back, from git's history.`),
      ...(joined > 0 ? [warning(`Joined the chain over ${plural(joined, 'break')}, in your name.`)] : []),
      ...(damage.length === 0 ? [`${mark(true)} ${whole}`] : damageLines(damage)),
      ...(result.kill_switch_engaged ? [warning('The kill switch is engaged.')] : []),
    ],
    listed('The two sides give different values for a field of these findings, so choose one:', result.unresolved),
    listed("These conflicts are not Smith's to resolve:", result.other_conflicts),
    [wrap(nextStep(result), 0)],
    fields([['Head', result.head]]),
  );
}
