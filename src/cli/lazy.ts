// This module joins a command's declaration to its code, which is loaded only when it is called.
import type { Command } from 'commander';
import type { ExitCode } from '../domain/errors.js';

/** A command takes its flags and then its arguments, and returns its exit code. It never exits by itself. */
interface CommandModule {
  default: (options: never, ...args: never[]) => ExitCode | Promise<ExitCode>;
}

/** Loading only the command that is called keeps `abort` and `status` quick to start. */
export function lazy(load: () => Promise<CommandModule>): (this: Command) => Promise<void> {
  return async function (this: Command): Promise<void> {
    const { default: run } = await load();
    process.exitCode = await run(this.optsWithGlobals<never>(), ...(this.processedArgs as never[]));
  };
}
