// This module finds placeholders such as `${PWD}`, `$HOME` and `~/` in a target's commands, URLs and paths.
// Smith uses no shell, so they arrive as typed, and a restore such as `rm -f $HOME/fault` succeeds at doing nothing.
import { basename } from 'node:path';
import { isFields } from '../../domain/json.js';
import { asWritten, type Target } from '../../domain/target.js';
import type { Flaw, Path } from './problem.js';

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

export const unexpandedPlaceholders = (target: Target): Flaw[] => placeholdersIn(asWritten(target), []);
