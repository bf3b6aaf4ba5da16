// This module draws the screens of `validate` and `init`.
import type { Undeclared, Validation } from '../doctor/validation.js';
import { fromRoot, type Root } from '../platform/root.js';
import { fields, mark, paint, screen, wrap } from '../platform/screen.js';
import { placeOf, type Problem } from '../platform/yaml/problem.js';
import { groupBy } from '../shared/group.js';
import { oneLine, plural } from '../shared/text.js';
import type { Scaffold } from './scaffold.js';

const linesOf = (sign: string, problem: Problem): string[] => [
  `${sign} ${oneLine(placeOf(problem))}  ${paint.bold(oneLine(problem.key))}`.trimEnd(),
  `    ${wrap(`${problem.message} ${problem.fix}`, 4)}`,
];

export const problemLines = (problem: Problem): string[] => linesOf(mark(false), problem);

/** The line is never wrapped, so that it can be pasted. */
function undeclaredLines(undeclared: Undeclared[]): string[] {
  if (undeclared.length === 0) return [];
  const quoted = (path: string): string =>
    /^[\w./-]*\/[\w./-]*$|^[a-z][\w-]*\.\w+$/i.test(path) ? path : JSON.stringify(path);
  const byLine = groupBy(undeclared, ({ files }) => `files: [${files.map(quoted).join(', ')}]`);
  return [
    wrap(
      'Smith guesses which files these targets need. To declare them, give each its line, with only what its ' +
        'programs read. That edit makes the target due.',
      0,
    ),
    ...[...byLine].flatMap(([line, same]) => [
      `  ${wrap(same.map(({ target }) => target).join(', '), 2)}`,
      `    ${line}`,
    ]),
  ];
}

export function renderValidation(
  { targets, windows, problems, warnings }: Validation,
  undeclared: Undeclared[],
  readme: string,
): string {
  const warned = warnings.flatMap((warning) => linesOf(paint.yellow('[!]'), warning));
  const andWarnings = warnings.length > 0 ? `, and ${plural(warnings.length, 'warning')}` : '';
  if (problems.length > 0) {
    const summary = `${plural(problems.length, 'problem')}${andWarnings}. "smith manual keys" describes every key.`;
    return screen('Validate', problems.flatMap(problemLines), warned, [summary]);
  }
  const checked = `${plural(targets, 'target')} and ${plural(windows, 'blackout window')}`;
  return screen(
    'Validate',
    warned,
    undeclaredLines(undeclared),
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
      '   "smith enroll --drills" makes a drill for each route, which needs no fault.',
      `   For other monitoring, follow the checklist in ${fromRoot(root, root.readme)}.`,
      '2. Run "smith doctor" and "smith dry-run TARGET". Neither injects.',
      '3. Commit these files. "smith manual" has the rest.',
    ],
  );
}
