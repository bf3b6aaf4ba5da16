// This module words the result of `smith verify`: the damage, and then what is no damage but worth knowing.

import type { Dropped } from '../../adapters/evidence/dropped.js';
import type { Damage } from '../../domain/audit.js';
import { minuteOf } from '../../domain/day.js';
import { type Join, joinWords } from '../../domain/evidence/audit-graph.js';
import type { UnrecordedRun } from '../../domain/evidence/unrecorded.js';
import { oneLine, plural } from '../../domain/text.js';
import { damageLines } from './evidence.js';
import { fields, mark, screen, warning, wrap } from './screen.js';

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
