// This module reads `registry.yaml`, the allow-list of targets, and keeps each problem with the entry that it blocks.
import { isFields } from '../../domain/json.js';
import type { Target } from '../../domain/target.js';
import type { Root } from '../root/root.js';
import { notAList, topLevel } from './check.js';
import { byLine, describeProblem, type Problem } from './problem.js';
import { checkDefaults, checkRelations, readEntry } from './registry-entry.js';
import { Unusable, type YamlFile, yamlLoader } from './yaml-file.js';

const MAX_TARGETS = 10_000;

export interface Registry {
  /** The valid entries, enabled or not, with defaults filled in. */
  targets: Target[];
  /** A bad entry blocks that target only. */
  broken: { id: string | null; problems: Problem[] }[];
  /** Problems of the whole file. With any, there are no targets. */
  problems: Problem[];
  /** Why an `enabled` or `owner_signoff` that is no boolean was read as false. */
  notices: { id: string; problem: Problem }[];
}

function refuseTooMany(count: number): void {
  if (count <= MAX_TARGETS) return;
  throw new Unusable('It holds more than the limit of 10,000 targets.', 'Divide them among several roots.');
}

/** Counts the dashes that start entries, since parsing that many would take seconds. */
function screen(text: string): void {
  const below = text.split(/^targets:.*/m)[1]?.split(/^[^\s#-]/m)[0] ?? '';
  const dash = /^ *-(?=\s)/m.exec(below)?.[0];
  if (dash) refuseTooMany(below.split(`\n${dash}`).length - 1);
}

export function readRegistry(file: YamlFile): Registry {
  const { top, problems } = topLevel(file, ['targets', 'defaults']);
  const { targets: listed = [], defaults = {} } = top;
  const typed: unknown[] = Array.isArray(listed) ? listed : [];
  refuseTooMany(typed.length);
  if (!Array.isArray(listed)) problems.push(file.locate(notAList('targets')));
  problems.push(...checkDefaults(defaults).map((flaw) => file.locate(flaw)));

  const entries = typed.map((entry, index) => readEntry(file, index, entry, isFields(defaults) ? defaults : {}));
  checkRelations(file, entries);
  for (const { path, problem } of file.flaws) {
    const owner = path[0] === 'targets' && typeof path[1] === 'number' ? entries[path[1]] : undefined;
    (owner?.problems ?? problems).push(problem);
  }

  const registry: Registry = { targets: [], broken: [], problems: problems.sort(byLine), notices: [] };
  for (const { id, target, problems: own, notices } of entries) {
    if (own.length > 0) {
      registry.broken.push({ id, problems: [...own, ...notices].sort(byLine) });
    } else if (target) {
      registry.notices.push(...notices.map((problem) => ({ id: target.id, problem })));
      if (problems.length === 0) registry.targets.push(target);
    }
  }
  return registry;
}

/** An absent or empty file is an empty registry. The result is shared between calls, so do not change it. */
export const loadRegistry: (root: Root) => Registry = yamlLoader<Registry>({
  path: (root) => root.registry,
  screen,
  read: readRegistry,
  unusable: (problem) => ({ targets: [], broken: [], problems: [problem], notices: [] }),
});

/** Every problem of the registry, a line each. */
export const describeProblems = ({ problems, broken, notices }: Registry): string[] =>
  [...problems, ...broken.flatMap((entry) => entry.problems), ...notices.map(({ problem }) => problem)].map(
    describeProblem,
  );
