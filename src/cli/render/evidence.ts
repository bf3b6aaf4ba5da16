// This module words the results of `smith due` and `smith report`, and the damage that any reader of evidence finds.

import { type Damage, placeOfDamage } from '../../domain/audit.js';
import { oneLine, plural } from '../../domain/text.js';
import type { Report } from '../../report/model.js';
import { answerOf } from '../../report/words.js';
import { mark, paint, screen, table, wrap } from './screen.js';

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

export const damageLines = (damage: Damage[]): string[] =>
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

export function renderReportWritten(report: Report, path: string): string {
  const { headline, detail } = answerOf(report);
  return screen('Report', [paint.bold(headline), wrap(detail, 0)], damageLines(report.damage), [
    `Written to ${oneLine(path)}`,
  ]);
}
