import { resolve } from 'node:path';
import type { Action, Target } from '../../domain/target.js';
import { readHead } from '../files/files.js';
import { findOnPath, isProgram } from '../system/programs.js';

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
  const problem = program
    ? interpreterProblem(program, home)
    : "does not exist or is not executable; check its path, which starts from the registry's folder";
  return problem && `The program of the action ${action.name} ${problem}.`;
}

export const actionsOf = ({ inject, restore, fault_check }: Target): Action[] => [
  inject,
  restore,
  ...(fault_check ? [fault_check] : []),
];

export const actionProblems = (target: Target, home: string): string[] =>
  actionsOf(target).flatMap((action) => actionProblem(action, home) ?? []);
