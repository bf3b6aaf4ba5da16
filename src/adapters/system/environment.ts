// This module builds the environment of the programs that the registry names.
import { namelessUserVariables } from './nameless-user.js';

const ALWAYS = /^(PATH|HOME|LANG|LANGUAGE|LC_[A-Z]+)$/;

/** PATH, HOME, the locale and the variables named. A program never sees the worker's other secrets. */
export function minimalEnvironment(names: string[]): Record<string, string> {
  const environment: Record<string, string> = {};
  for (const [name, value] of Object.entries(process.env)) {
    if (value !== undefined && (ALWAYS.test(name) || names.includes(name))) environment[name] = value;
  }
  return { ...environment, ...namelessUserVariables() };
}
