// This module gathers the problems and warnings of a root's three YAML files, for `validate` and `doctor`.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isFields } from '../../domain/json.js';
import { deniedKey } from '../faults/denied.js';
import { listFolder } from '../files/files.js';
import { fromRoot, type Root } from '../root/root.js';
import { EVERY_TARGET, loadBlackouts } from './blackouts.js';
import { suggestion } from './check.js';
import { byLine, type Flaw, type Problem } from './problem.js';
import { loadRegistry, type Registry } from './registry.js';
import { loadSettings } from './settings.js';
import { TARGET_ID } from './target-schema.js';
import { WARNING_RULES } from './warnings.js';
import { yamlLoader } from './yaml-file.js';

export interface Validation {
  targets: number;
  windows: number;
  problems: Problem[];
  /** Likely mistakes that block nothing. */
  warnings: Problem[];
}

type Inspection = (entry: Record<string, unknown>) => Flaw[];

/** Looks at each entry of a list as it was typed. The file's own loader has reported whatever cannot be read. */
function inspect(root: Root, path: string, list: string, flawsIn: Inspection): Problem[] {
  return yamlLoader<Problem[]>({
    path: () => path,
    unusable: () => [],
    read(file) {
      const entries = isFields(file.value) ? file.value[list] : [];
      return (Array.isArray(entries) ? entries : []).flatMap((entry, index) =>
        (isFields(entry) ? flawsIn(entry) : []).map((flaw) =>
          file.locate({ ...flaw, path: [list, index, ...flaw.path] }),
        ),
      );
    },
  })(root);
}

function secretsManagers(root: Root, { targets }: Registry): Problem[] {
  const denied = new Map(targets.map((target) => [target.id, deniedKey(target)]));
  if (![...denied.values()].some(Boolean)) return [];
  const message = 'This is a secrets manager, which is never a target. No setting lifts that.';
  return inspect(root, root.registry, 'targets', ({ id }) => {
    const path = denied.get(String(id).trim());
    return path ? [{ path, message, fix: 'Remove the entry.' }] : [];
  });
}

function targetWarnings(root: Root, { targets }: Registry): Problem[] {
  const context = { root, targets: new Map(targets.map((target) => [target.id, target])) };
  const flaws = new Map(targets.map((target) => [target.id, WARNING_RULES.flatMap((rule) => rule(target, context))]));
  // Finding their lines takes a second parse.
  if ([...flaws.values()].every(({ length }) => length === 0)) return [];
  return inspect(root, root.registry, 'targets', ({ id }) => flaws.get(String(id).trim()) ?? []).sort(byLine);
}

function unknownTargets(root: Root, { targets, broken, problems }: Registry): Problem[] {
  if (problems.length > 0) return [];
  const ids = new Set([...targets, ...broken].flatMap(({ id }) => id ?? []));
  return inspect(root, root.blackout, 'windows', (window) =>
    [window.targets ?? []].flat().flatMap((typed: unknown, index) => {
      const id = String(typed).trim().toLowerCase();
      if (ids.has(id) || EVERY_TARGET.includes(id) || !TARGET_ID.test(id)) return [];
      const meant = suggestion(id, [...ids]);
      const fix = meant ? `Did you mean ${meant}?` : 'Use an id that "smith list" shows, or remove it.';
      return { path: ['targets', index], message: 'This names no target in the registry, so it vetoes nothing.', fix };
    }),
  );
}

function misnamedFiles(root: Root): Problem[] {
  return listFolder(root.home).flatMap((name) => {
    const stem = /^(registry|blackout|config)s?\.ya?ml(\.txt)?$/.exec(name.toLowerCase())?.[1];
    const proper = `${stem}.yaml`;
    const saidByLoader = name === `${stem}.yml` && !existsSync(join(root.home, proper));
    if (!stem || name === proper || saidByLoader) return [];
    const file = fromRoot(root, join(root.home, name));
    return {
      file,
      line: null,
      key: '',
      message: 'Smith does not read this file.',
      fix: `Move its content to ${proper}.`,
    };
  });
}

/** Every problem of the three files, with those that block no run but are surely mistakes. */
export function validateRoot(root: Root): Validation {
  const registry = loadRegistry(root);
  const blackouts = loadBlackouts(root);
  const inRegistry = [
    registry.problems,
    registry.broken.flatMap(({ problems }) => problems),
    registry.notices.map(({ problem }) => problem),
    secretsManagers(root, registry),
  ];
  return {
    targets: registry.targets.length,
    windows: blackouts.windows.length,
    problems: [
      ...inRegistry.flat().sort(byLine),
      ...[...blackouts.problems, ...unknownTargets(root, registry)].sort(byLine),
      ...loadSettings(root).problems,
      ...misnamedFiles(root),
    ],
    warnings: targetWarnings(root, registry),
  };
}
