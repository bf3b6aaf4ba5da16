import { type Damage, placeOf } from '../../domain/audit.js';
import { minuteOf } from '../../domain/day.js';
import type { UnrecordedRun } from '../../domain/evidence/unrecorded.js';
import { oneLine, plural } from '../../domain/text.js';
import type { Report } from '../../report/model.js';
import { answerOf } from '../../report/words.js';
import { fields, mark, paint, screen, table, warning, wrap } from './screen.js';

export interface Verification {
  ok: boolean;
  head: string | null;
  /** When the line that `--head` names was written. */
  given_head_at: string | null;
  audit_lines: number;
  /** How many count as evidence, the unchained among them. */
  records: number;
  unchained: string[];
  unrecorded: UnrecordedRun[];
  damage: Damage[];
}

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
  damage.map((found) => `${mark(false)} ${oneLine(placeOf(found))}\n    ${wrap(found.problem, 4)}`);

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
  const { ok, head, given_head_at, audit_lines, records, unchained, unrecorded, damage } = result;
  const chained = records - unchained.length;
  const whole =
    audit_lines === 0
      ? [`${mark(true)} The audit log is empty: Smith has recorded nothing here yet.`]
      : [
          `${mark(true)} The audit chain is whole: ${plural(audit_lines, 'line')}.`,
          `${mark(true)} Every record in it is present and matches its hash: ${plural(chained, 'record')}.`,
          `${mark(true)} Every verdict in them follows from its timeline.`,
        ];
  const anchored = given_head_at ? [`${mark(true)} The given head is the line of ${minuteOf(given_head_at)}.`] : [];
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
    ok ? [] : [wrap(advice, 0)],
    fields([['Head', head]]),
  );
}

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

export function renderReportWritten(report: Report, path: string): string {
  const { headline, detail } = answerOf(report);
  return screen('Report', [paint.bold(headline), wrap(detail, 0)], damageLines(report.damage), [
    `Written to ${oneLine(path)}`,
  ]);
}
