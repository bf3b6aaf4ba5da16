// This module runs a source's program with no shell, in a process group of its own that does not outlive it.

import { spawn } from 'node:child_process';
import * as z from 'zod';
import { errorCode } from '../../domain/errors.js';
import { argv, duration, envName } from '../config/fields.js';
import { MAX_BYTES } from '../files/decode.js';
import { deadlineIn } from '../http/socket.js';
import { minimalEnvironment } from '../system/environment.js';
import { identify, signalGroup } from '../system/processes.js';
import { tooLarge, Unreadable } from './unreadable.js';

export const commandFields = {
  run: argv(),
  env: z.array(envName()).optional(),
  timeout_seconds: duration().optional(),
};

export type CommandSettings = z.output<z.ZodObject<typeof commandFields>>;

export interface Ending {
  exit: number | 'signal' | 'timeout';
  output: Buffer;
}

/** `limit` is the timeout in seconds where the settings have none, or a signal that stands in for any timeout. */
export function runCommand(settings: CommandSettings, home: string, limit: number | AbortSignal): Promise<Ending> {
  const { run, env = [], timeout_seconds } = settings;
  const deadline = typeof limit === 'number' ? deadlineIn(timeout_seconds ?? limit) : limit;
  return new Promise((resolve, reject) => {
    if (deadline.aborted) return resolve({ exit: 'timeout', output: Buffer.alloc(0) });
    const child = spawn(run[0] ?? '', run.slice(1), {
      cwd: home,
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
