// This module gathers the problems and warnings of a root's three YAML files, for `validate` and `doctor`. A warning is
// for an entry that can run, but is probably a mistake. It blocks nothing and changes no exit code.

import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { Inference } from '../compat/inferred-files.js';
import { deniedKeyOf } from '../drills/drill-kinds.js';
import { weakTwin } from '../evidence/twin.js';
import { isUnset, namedVariables } from '../faults/program-check.js';
import { filesFlaws } from '../faults/scripts/pinned-scripts.js';
import { Survey } from '../faults/scripts/survey.js';
import { listFolder } from '../platform/files.js';
import { fromRoot, publicKeyPath, type Root } from '../platform/root.js';
import { byLine, type Flaw, type Path, type Problem } from '../platform/yaml/problem.js';
import { suggestion } from '../platform/yaml/schema-check.js';
import { yamlLoader } from '../platform/yaml/yaml-file.js';
import { EVERY_TARGET, loadBlackouts } from '../registry/calendar.js';
import { loadRegistry, type Registry } from '../registry/registry.js';
import { loadSettings } from '../registry/settings.js';
import { TARGET_ID } from '../registry/target-schema.js';
import { scheduleOutsideHours } from '../schedules/due-times.js';
import { isFields } from '../shared/json.js';
import { asWritten, type Target } from '../shared/target.js';
import { promqlMistakes } from '../sources/prometheus/advice.js';

// Smith uses no shell, so `${PWD}`, `$HOME` and `~/` arrive as typed, and `rm -f $HOME/fault` succeeds at doing
// nothing.

/** A bare lower-case name counts only as a whole word or a folder, since `?$filter=` is an ordinary part of a URL. */
const PLACEHOLDER = /\$\{[^}]+\}|\$\(.+\)|\$[A-Z_][A-Z0-9_]*(?![a-z])|(^|=)(\$[a-z_]\w*|~[\w-]*(?=\/)|~)(\/|$)/;
const LOCATION_KEY = /^(url|proxy|host|path|socket|\w+_file)$/;

/** These expand the one argument that follows a flag such as `-c`. */
const INTERPRETER = /^((ba|da|a|z|k|mk|fi|pw)?sh|su|runuser|flock|script|env|node|perl|ruby|php|python[\d.]*)$/;
const SCRIPT_FLAG = /^(-[a-z]*[cepS][a-z]*|-r|--eval|--command|-Command)$/;
/** These hand their arguments to a shell, or have a language in which `$` has a meaning. */
const EXPANDS_EVERYTHING = /^(ssh|scp|rsync|ansible|envsubst|[gm]?awk|sed|[jy]q)$/;

function isScript(run: string[], index: number): boolean {
  const before = run.slice(0, index).filter((word) => word !== '--');
  const follows = (program: RegExp): boolean => before.some((word) => program.test(basename(word)));
  return follows(EXPANDS_EVERYTHING) || (follows(INTERPRETER) && SCRIPT_FLAG.test(before.at(-1) ?? ''));
}

const inArgument = (path: Path): Flaw => ({
  path,
  message: 'This holds a variable or a ~, and no shell runs here to expand it, so the program gets it as typed.',
  fix: "Write the value out (paths start at the registry's folder), or use [sh, -c, SCRIPT] and name the variable in env.",
});

const inLocation = (path: Path): Flaw => ({
  path,
  message: 'This holds a variable or a ~, which Smith does not expand.',
  fix: /^(url|proxy)$/.test(String(path.at(-1)))
    ? `Write the address out, or keep all of it in a variable and name that in ${String(path.at(-1))}_env.`
    : "Write the value out. A relative path starts at the registry's folder.",
});

function placeholdersIn(value: unknown, path: Path): Flaw[] {
  const key = String(path.at(-1));
  if (typeof value === 'string') return LOCATION_KEY.test(key) && PLACEHOLDER.test(value) ? [inLocation(path)] : [];
  if (Array.isArray(value)) {
    if (key !== 'run') return value.flatMap((item, index) => placeholdersIn(item, [...path, index]));
    const run = value.map(String);
    const index = run.findIndex((word, at) => PLACEHOLDER.test(word) && !isScript(run, at));
    return index === -1 ? [] : [inArgument([...path, index])];
  }
  return isFields(value) ? Object.entries(value).flatMap(([name, item]) => placeholdersIn(item, [...path, name])) : [];
}

const unexpandedPlaceholders = (target: Target): Flaw[] => placeholdersIn(asWritten(target), []);

export interface WarningContext {
  root: Root;
  /** Every valid target, by its id. */
  targets: ReadonlyMap<string, Target>;
}

/** Looks at one valid target, without contacting anything. The paths of its flaws start at the entry. */
export type WarningRule = (target: Target, context: WarningContext) => Flaw[];

const variablesNotSet: WarningRule = (target) =>
  (target.zone ? [] : namedVariables(target))
    .filter(({ name }) => isUnset(name))
    .map(({ path, name }) => ({
      path,
      message: `The variable ${name} is unset or empty here, so the program would run without it.`,
      fix: 'Set it wherever a worker runs, or remove it from env.',
    }));

const zoneWithNoKey: WarningRule = ({ zone }, { root }) =>
  zone === undefined || existsSync(publicKeyPath(root, zone))
    ? []
    : [
        {
          path: ['zone'],
          message: `There is no zones/${zone}.pub, so every run would be refused.`,
          fix: `Check the name, or run "smith zone init ${zone}" on its host and commit that file.`,
        },
      ];

const WARNING_RULES: WarningRule[] = [
  zoneWithNoKey,
  variablesNotSet,
  unexpandedPlaceholders,
  scheduleOutsideHours,
  promqlMistakes,
  weakTwin,
];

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
  }).load(root);
}

function secretsManagers(root: Root, { targets }: Registry): Problem[] {
  const denied = new Map(targets.map((target) => [target.id, deniedKeyOf(target)]));
  if (![...denied.values()].some(Boolean)) return [];
  const message = 'This is a secrets manager, which is never a target. No setting lifts that.';
  return inspect(root, root.registry, 'targets', ({ id }) => {
    const path = denied.get(String(id).trim());
    return path ? [{ path, message, fix: 'Remove the entry.' }] : [];
  });
}

function located(root: Root, { targets }: Registry, flawsOf: (target: Target) => Flaw[]): Problem[] {
  const flaws = new Map(targets.map((target) => [target.id, flawsOf(target)]));
  // Finding their lines takes a second parse.
  if ([...flaws.values()].every(({ length }) => length === 0)) return [];
  return inspect(root, root.registry, 'targets', ({ id }) => flaws.get(String(id).trim().toLowerCase()) ?? []).sort(
    byLine,
  );
}

function targetWarnings(root: Root, registry: Registry): Problem[] {
  const context = { root, targets: new Map(registry.targets.map((target) => [target.id, target])) };
  return located(root, registry, (target) => WARNING_RULES.flatMap((rule) => rule(target, context)));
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
    located(root, registry, (target) => filesFlaws(target, root)),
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

/** A target whose files are guessed, and the value of `files` that would declare them. */
export interface Undeclared {
  target: string;
  files: string[];
}

export function undeclaredFiles(root: Root): Undeclared[] {
  const inference = new Inference(new Survey(root));
  return loadRegistry(root).targets.flatMap((target) => {
    const files = target.files ? undefined : inference.declarationOf(target);
    return files ? { target: target.id, files } : [];
  });
}
