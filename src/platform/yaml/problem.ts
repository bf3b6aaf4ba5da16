// This module defines a problem in a YAML file, and how it is shown.
import { oneLine } from '../../shared/text.js';

/** Something wrong in a YAML file. It never quotes a value, which could be a secret, an address or a command line. */
export interface Problem {
  /** From the root. */
  file: string;
  line: number | null;
  /** Such as `targets[0].inject.run`. Empty for the file as a whole. */
  key: string;
  message: string;
  fix: string;
}

/** The way from the top of a file to a value. */
export type Path = readonly PropertyKey[];

/** A problem before its file and line are looked up. */
export interface Flaw {
  path: Path;
  message: string;
  fix: string;
}

/** A misplaced comma or colon can turn any text into a key, so only what looks like a key is shown. */
const looksLikeKey = (key: string): boolean => /^[\p{L}_.<][\p{L}_<-]{0,39}\d{0,2}$/u.test(key);

export function keyOf(path: Path): string {
  const steps = path.map((step) =>
    typeof step === 'number' ? `[${step}]` : `.${looksLikeKey(String(step)) ? String(step) : '…'}`,
  );
  return steps.join('').replace(/^\./, '');
}

export const placeOf = ({ file, line }: Problem): string => (line === null ? file : `${file}:${line}`);

export const byLine = (a: Problem, b: Problem): number => (a.line ?? 0) - (b.line ?? 0);

export function describeProblem(problem: Problem): string {
  const { key, message, fix } = problem;
  return oneLine(`${placeOf(problem)}: ${key ? `${key}: ` : ''}${message} ${fix}`);
}
