// This module draws the screens of `validate` and `init`.
import { placeOf, type Problem } from '../../adapters/config/problem.js';
import type { Scaffold } from '../../adapters/config/scaffold.js';
import type { Validation } from '../../adapters/config/validation.js';
import { fromRoot, type Root } from '../../adapters/root/root.js';
import { oneLine, plural } from '../../domain/text.js';
import { fields, mark, paint, screen, wrap } from './screen.js';

const linesOf = (sign: string, problem: Problem): string[] => [
  `${sign} ${oneLine(placeOf(problem))}  ${paint.bold(oneLine(problem.key))}`.trimEnd(),
  `    ${wrap(`${problem.message} ${problem.fix}`, 4)}`,
];

export const problemLines = (problem: Problem): string[] => linesOf(mark(false), problem);

export function renderValidation({ targets, windows, problems, warnings }: Validation, readme: string): string {
  const warned = warnings.flatMap((warning) => linesOf(paint.yellow('[!]'), warning));
  const andWarnings = warnings.length > 0 ? `, and ${plural(warnings.length, 'warning')}` : '';
  if (problems.length > 0) {
    const summary = `${plural(problems.length, 'problem')}${andWarnings}. "smith manual registry" describes every key.`;
    return screen('Validate', problems.flatMap(problemLines), warned, [summary]);
  }
  const checked = `${plural(targets, 'target')} and ${plural(windows, 'blackout window')}`;
  return screen(
    'Validate',
    warned,
    [`${mark(true)} No problems in ${checked}${andWarnings}.`],
    [targets > 0 ? 'Next: "smith doctor" checks their sources.' : `No targets are enrolled. See ${readme}.`],
  );
}

export function renderScaffold(root: Root, { created, kept }: Scaffold): string {
  return screen(
    'Init',
    fields([
      ['Root', root.dir],
      ...created.map((path): [string, string] => ['Created', path]),
      ...kept.map((path): [string, string] => ['Kept', path]),
    ]),
    [
      paint.bold('Next'),
      '1. Run "smith enroll" to make a staging target from a Prometheus alerting rule.',
      `   For other monitoring, follow the checklist in ${fromRoot(root, root.readme)}.`,
      '2. Run "smith doctor" and "smith dry-run TARGET". Neither injects.',
      '3. Commit these files. "smith manual" has the rest.',
    ],
  );
}
