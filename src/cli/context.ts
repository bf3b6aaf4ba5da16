// This module holds what every command starts from: its flags, the root and the user.
import type { Command } from 'commander';
import { needRoot, osUser } from '../library/caller.js';
import { findRoot, type Root } from '../platform/root.js';
import type { ExitCode } from '../shared/errors.js';

/** The flags that every command takes. */
export interface GlobalOptions {
  root?: string;
  json?: boolean;
}

/** A command takes its flags and then its arguments, and returns its exit code. It never exits by itself. */
export function action(
  run: (options: never, ...args: never[]) => ExitCode | Promise<ExitCode>,
): (this: Command) => Promise<void> {
  return async function (this: Command): Promise<void> {
    process.exitCode = await run(this.optsWithGlobals<never>(), ...(this.processedArgs as never[]));
  };
}

/** Reads a flag that may be given more than once. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export const KEY_HELP = "a private SSH key, or the public half of one in your agent (default: the agent's)";

export const requireRoot = (options: GlobalOptions): Root => needRoot(findRoot(options.root));

export { osUser };
