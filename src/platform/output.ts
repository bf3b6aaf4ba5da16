// This module keeps results on stdout and progress on stderr, so that a script can read the one while a person reads
// the other.
import type { GlobalOptions } from '../cli/context.js';

/** Prints a command's result: exactly one JSON value with `--json`, else the text. */
export function printResult(options: GlobalOptions, value: unknown, text: () => string): void {
  process.stdout.write(`${options.json ? JSON.stringify(value, null, 2) : text()}\n`);
}

export function printProgress(text: string): void {
  process.stderr.write(`${text}\n`);
}
