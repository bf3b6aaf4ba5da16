// This module asks a built-in fault whether it could be injected and undone right now, and changes nothing.
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { FaultSpec } from '../../domain/target.js';
import { minimalEnvironment } from '../system/environment.js';
import { faultAction } from './actions.js';

const TIMEOUT_MS = 30_000;

/** Why the fault could not be injected from the folder `home`, with the fix; undefined if it could. */
export function faultProblem(fault: FaultSpec, home: string): Promise<string | undefined> {
  const { run, env: names } = faultAction(fault, 'examine');
  const [program = '', ...args] = run;
  // The folder is never made.
  const folder = join(tmpdir(), randomUUID());
  const env = { ...minimalEnvironment(names), SMITH_FAULT_TTL_SECONDS: '60', SMITH_RUN_STATE_DIR: folder };
  return new Promise((resolve) => {
    execFile(program, args, { cwd: home, env, timeout: TIMEOUT_MS }, (error, output) => {
      if (!error) return resolve(undefined);
      // What a program printed may hold an address, so only a sentence of the script's own is passed on.
      const sentences = [...output.matchAll(/^smith: ([A-Za-z].* .*\.)$/gm)].map(([, sentence = '']) => sentence);
      const known = sentences.find((sentence) => args.some((script) => script.includes(`${sentence}'`)));
      resolve(known ?? 'The fault could not be examined: its host or its program gave no answer.');
    });
  });
}
