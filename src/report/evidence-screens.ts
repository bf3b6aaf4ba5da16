// This module words the results of `smith due`, `report`, `verify` and `merge`, and the damage that any of them finds.

import { basename } from 'node:path';
import { type Join, joinWords } from '../evidence/audit-graph.js';
import { type Damage, placeOfDamage } from '../evidence/audit-lines.js';
import type { Dropped } from '../evidence/lost-lines.js';
import type { UnrecordedRun } from '../evidence/unrecovered.js';
import type { Merged } from '../merge/merge-files.js';
import { fields, mark, paint, screen, table, warning, wrap } from '../platform/screen.js';
import { minuteOf, oneLine, plural } from '../shared/text.js';
import type { Report } from './model.js';
import { answerOf } from './report-words.js';

export interface DueTarget {
  id: string;
  env: string | null;
  owner: string | null;
  last_pass: string | null;
  reason: string;
}

export interface DueList {
  due: DueTarget[];
  checked: number;
  damage: Damage[];
}

const damageLines = (damage: Damage[]): string[] =>
  damage.map((found) => `${mark(false)} ${oneLine(placeOfDamage(found))}\n    ${wrap(found.problem, 4)}`);

export function renderDue({ due, checked, damage }: DueList, readme: string): string {
  const [first] = due;
  const calm =
    checked === 0
      ? `No targets are enrolled. See ${readme}.`
      : `${mark(true)} Nothing is due: every enabled target (${checked}) has a fresh PASS of its present definition.`;
  const rows = due.map(({ id, env, owner, reason }) => [id, env ?? '', owner ?? '', reason]);
  return screen(
    'Due',
    first ? table(['TARGET', 'ENV', 'OWNER', 'WHY'], rows) : [calm],
    damageLines(damage),
    first ? [`${due.length} of ${plural(checked, 'target')} due. Start with: smith dry-run ${oneLine(first.id)}`] : [],
  );
}

export function renderReportWritten(report: Report, path: string, format: string): string {
  const { headline, detail } = answerOf(report);
  const isEmpty = format === 'csv' && report.controls.length === 0;
  return screen('Report', [paint.bold(headline), wrap(detail, 0)], damageLines(report.damage), [
    ...(isEmpty ? [warning('The file has no rows, since no target has an attested_control.')] : []),
    `Written to ${oneLine(path)}`,
  ]);
}

export interface Verification {
  ok: boolean;
  head: string | null;
  /** When the line that `--head` names was written. */
  given_head_at: string | null;
  /** How many lines it vouches for: itself, and those that it follows. */
  given_head_covers: number | null;
  audit_lines: number;
  /** How many count as evidence, the unchained among them. */
  records: number;
  unchained: string[];
  /** How many have signatures, all of them sound. */
  signed_records: number;
  unrecorded: UnrecordedRun[];
  joins: Join[];
  elsewhere: { ref: string; lines: number }[];
  dropped: Dropped[];
  damage: Damage[];
}

const historyLines = ({ joins, elsewhere, dropped }: Verification): string[] => [
  ...joins.map((join) => warning(joinWords(join))),
  ...elsewhere.map(({ ref, lines }) =>
    warning(`This checkout wrote evidence that is on ${ref} and not in this log: ${plural(lines, 'audit line')}.`),
  ),
  ...dropped.map(({ commit, lines }) =>
    warning(
      `The commit ${commit} took ${plural(lines, 'line')} out of the log. If that was true evidence, bring it back with "smith merge --from ${commit}".`,
    ),
  ),
];

function unrecordedLines(runs: UnrecordedRun[]): string[] {
  if (runs.length === 0) return [];
  const causes =
    'Either this copy was made during the run, its host was lost, or its record was cut from the log. Check that the fault is gone.';
  return [
    warning(`${plural(runs.length, 'run')} injected a fault and left no record:`),
    ...runs.map(
      ({ run_id, target, injected_at }) => `    ${oneLine(`${target}, ${minuteOf(injected_at)}, ${run_id}`)}`,
    ),
    `    ${wrap(causes, 4)}`,
  ];
}

export function renderVerification(result: Verification): string {
  const { ok, head, given_head_at, given_head_covers, audit_lines, records, unchained, unrecorded, damage } = result;
  const chained = records - unchained.length;
  const whole =
    audit_lines === 0
      ? [`${mark(true)} The audit log is empty: Smith has recorded nothing here yet.`]
      : [
          `${mark(true)} The audit chain is ${result.joins.length > 0 ? 'joined, and otherwise whole' : 'whole'}: ${plural(audit_lines, 'line')}.`,
          `${mark(true)} Every record in it is present and matches its hash: ${plural(chained, 'record')}.`,
          `${mark(true)} Every verdict in them follows from its timeline.`,
          ...(result.signed_records > 0
            ? [
                `${mark(true)} Every signature is sound and fits its run: ${plural(result.signed_records, 'signed record')}.`,
              ]
            : []),
        ];
  const anchored =
    given_head_at && given_head_covers
      ? [
          `${mark(true)} The given head is the line of ${minuteOf(given_head_at)}, and vouches for ${plural(given_head_covers, 'line')}.`,
        ]
      : [];
  const advice = `Damage in ${plural(damage.length, 'place')}, against ${plural(chained, 'sound record')}. A damaged record counts for nothing. Bring back the true files from version control.`;
  return screen(
    'Verify',
    [...(ok ? whole : damageLines(damage)), ...anchored],
    unchained.length === 0
      ? []
      : [
          warning(`${plural(unchained.length, 'unchained record')}, with only the base fields and no audit line:`),
          ...unchained.map((path) => `    ${oneLine(path)}`),
        ],
    unrecordedLines(unrecorded),
    historyLines(result),
    ok ? [] : [wrap(advice, 0)],
    fields([['Head', head]]),
  );
}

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
