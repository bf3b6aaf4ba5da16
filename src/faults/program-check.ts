// This module checks that a target's programs could run on this host, and would get their variables, without running them.
import { existsSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { readHead } from '../platform/files.js';
import { findOnPath, isProgram } from '../platform/processes.js';
import { isFields } from '../shared/json.js';
import { type Action, asWritten, type Target } from '../shared/target.js';

const SHELL = /^(ba|da|k|z)?sh$/;
const INTERPRETER = /^(python|node|ruby|perl|php)[\d.]*$/;

/** The script that an action hands to an interpreter, as in `[sh, -e, off.sh]`. */
export function scriptOf({ run: [program = '', ...rest] }: Action): string | undefined {
  const name = basename(program);
  if (SHELL.test(name)) return rest.find((word) => !/^-[eux]+$/.test(word))?.match(/^[^-+].*/)?.[0];
  // Without its extension, the name may be one that the interpreter completes.
  return INTERPRETER.test(name) ? rest[0]?.match(/^[^-].*\.(py|[cm]?[jt]s|rb|pl|php)$/)?.[0] : undefined;
}

const locate = (program: string, home: string): string | undefined =>
  program.includes('/') ? [resolve(home, program)].find(isProgram) : findOnPath(program);

/** A script with a missing interpreter, or with Windows line ends, looks runnable and is not. */
function interpreterProblem(script: string, home: string): string | undefined {
  const [, line] = /^#!([^\n]*)/.exec(readHead(script, 256)) ?? [];
  if (line === undefined) return undefined;
  if (line.endsWith('\r')) return 'is a script with Windows line ends; save it with LF';
  const [interpreter = '', argument] = line.trim().split(/\s+/);
  const named =
    interpreter.endsWith('/env') && argument && /^[\w.][\w.-]*$/.test(argument)
      ? [interpreter, argument]
      : [interpreter];
  return named.every((program) => locate(program, home)) ? undefined : 'is a script whose interpreter is not installed';
}

/** Why an action could not run on this host, without naming its program. */
export function actionProblem(action: Action, home: string): string | undefined {
  const program = locate(action.run[0] ?? '', home);
  const script = scriptOf(action);
  if (program && script && !existsSync(resolve(home, script)) && !locate(script, home))
    return `The script of the action ${action.name} does not exist; check its path, which starts from the registry's folder.`;
  const problem = program
    ? interpreterProblem(program, home)
    : "does not exist or is not executable; check its path, which starts from the registry's folder";
  return problem && `The program of the action ${action.name} ${problem}.`;
}

/** Those that run a program of the target's. A drill's do not. */
export const actionsOf = ({ inject, restore, fault_check }: Target): Action[] =>
  [inject, restore, ...(fault_check ? [fault_check] : [])].filter(({ run }) => run.length > 0);

/** The commands that a target's probes, checks and sources run. */
export const sourceCommandsOf = (target: Target): Action[] =>
  [target.probe, target.service_probe, target.snapshot_source, target.must_deny, target.alert_source]
    .flat()
    .flatMap((spec) =>
      typeof spec === 'object' && Array.isArray(spec.run)
        ? { name: spec.type, run: spec.run as string[], env: [] }
        : [],
    );

export const actionProblems = (target: Target, home: string): string[] =>
  actionsOf(target).flatMap((action) => actionProblem(action, home) ?? []);

/** Each variable that an action or a command source lists in `env`, with the way to that list from the entry. */
export function namedVariables(target: Target): { path: PropertyKey[]; name: string }[] {
  const parts = Object.entries(asWritten(target)).flatMap(
    ([key, value]: [string, unknown]): [PropertyKey[], unknown][] =>
      Array.isArray(value) ? value.map((item, index) => [[key, index], item]) : [[[key], value]],
  );
  return parts.flatMap(([path, part]) =>
    isFields(part) && Array.isArray(part.env)
      ? part.env.map((name) => ({ path: [...path, 'env'], name: String(name) }))
      : [],
  );
}

/** Empty counts too, since that is what Compose and CI make of a missing secret. Smith sets the fault's expiry itself. */
export const isUnset = (name: string): boolean => !process.env[name] && name !== 'SMITH_FAULT_TTL_SECONDS';

/** The names in a target's `env` lists that have no value in this process. */
export const unsetVariables = (target: Target): string[] =>
  [...new Set(namedVariables(target).map(({ name }) => name))].filter(isUnset);
