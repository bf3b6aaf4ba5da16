// This module starts failsafe processes. Loading one takes longer than all else before an inject, so a worker keeps a
// spare: a process that has loaded and knows no run yet. The spare ends with its worker.

import { type ChildProcessByStdio, spawn } from 'node:child_process';
import type { Writable } from 'node:stream';
import { orNothing } from '../platform/files.js';
import { packagePath } from '../platform/own-folders.js';
import type { Root } from '../platform/root.js';

type Failsafe = ChildProcessByStdio<Writable, null, null>;

/** V8's optimising compilers and a roomy heap would cost a failsafe 40 MB. */
const SMALL_NODE = ['--liftoff-only', '--max-semi-space-size=1', '--no-opt', '--optimize-for-size'];

export const hasFailsafeService = (): boolean => process.env.SMITH_FAILSAFE === 'service';

let keepsSpare = false;
let spare: Failsafe | undefined;

function load(): Failsafe {
  // In a session of its own, so that neither Ctrl-C nor the worker's death reaches it.
  const child = spawn(process.execPath, [...SMALL_NODE, packagePath('dist', 'failsafe.js')], {
    cwd: '/',
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const forget = (): void => {
    if (spare === child) spare = undefined;
  };
  child.on('error', forget).on('exit', forget).unref();
  if (child.pid !== undefined) child.stdin.on('error', forget);
  return child;
}

export function keepSpareFailsafe(): void {
  keepsSpare = !hasFailsafeService();
  if (keepsSpare) spare ??= orNothing(load);
}

/** Gives the run to the spare, or else to a new process. The next spare loads once this failsafe has ended. */
export function launchFailsafe(root: Root, runId: string): void {
  const child = spare ?? load();
  spare = undefined;
  if (child.pid === undefined) return;
  child.stdin.end(JSON.stringify([root.dir, runId]));
  if (keepsSpare) child.on('exit', keepSpareFailsafe);
}
