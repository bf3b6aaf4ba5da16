// This module runs a source's program with no shell, in a process group of its own that does not outlive it.

import { spawn } from 'node:child_process';
import * as z from 'zod';
import { MAX_BYTES } from '../platform/decode.js';
import { minimalEnvironment } from '../platform/environment.js';
import { timeoutField } from '../platform/http/endpoint.js';
import { tooLarge, Unreadable } from '../platform/http/failure.js';
import { deadlineIn } from '../platform/http/socket.js';
import { identify, signalGroup } from '../platform/processes.js';
import { argv, envName } from '../platform/yaml/fields.js';
import { errorCode } from '../shared/errors.js';
import type { Context } from './source-kind.js';

export const commandFields = {
  run: argv().describe('The program and its arguments. No shell is used.'),
  env: z.array(envName()).optional().describe('Names of variables to pass on.'),
  timeout_seconds: timeoutField,
};

export type CommandSettings = z.output<z.ZodObject<typeof commandFields>>;

export interface Ending {
  exit: number | 'signal' | 'timeout';
  output: Buffer;
}

/** `limit` is the timeout in seconds where the settings have none, or a signal that stands in for any timeout. */
export function runCommand(
  settings: CommandSettings,
  { home, place }: Context,
  limit: number | AbortSignal,
): Promise<Ending> {
  const placed = place?.(settings.run);
  if (!placed) return runIn(home, settings, limit);
  return runIn(placed.cwd, { ...settings, run: placed.run }, limit).finally(() => placed.finish());
}

function runIn(cwd: string, settings: CommandSettings, limit: number | AbortSignal): Promise<Ending> {
  const { run, env = [], timeout_seconds } = settings;
  const deadline = typeof limit === 'number' ? deadlineIn(timeout_seconds ?? limit) : limit;
  return new Promise((resolve, reject) => {
    if (deadline.aborted) return resolve({ exit: 'timeout', output: Buffer.alloc(0) });
    const child = spawn(run[0] ?? '', run.slice(1), {
      cwd,
      env: minimalEnvironment(env),
      stdio: ['ignore', 'pipe', 'ignore'],
      detached: true,
    });
    child.on('error', (error) => {
      reject(new Unreadable(`has a program that could not be started (${errorCode(error) ?? 'no code'})`));
    });
    if (child.pid === undefined) return;

    const leader = identify(child.pid);
    const chunks: Buffer[] = [];
    let size = 0;
    const finish = (exit: Ending['exit'] | Unreadable): void => {
      deadline.removeEventListener('abort', giveUp);
      signalGroup(leader, 'SIGKILL');
      child.stdout.destroy();
      if (exit instanceof Unreadable) reject(exit);
      else resolve({ exit, output: Buffer.concat(chunks) });
    };
    const giveUp = (): void => finish('timeout');
    deadline.addEventListener('abort', giveUp);
    child.stdout.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size > MAX_BYTES) finish(tooLarge());
      else chunks.push(chunk);
    });
    // A child left in the background would hold the pipe open.
    child.on('exit', () => signalGroup(leader, 'SIGKILL'));
    child.on('close', (code) => finish(code ?? 'signal'));
  });
}
