// This module runs one action in a process group of its own, so that it can be found and ended whatever becomes of Smith.

import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { waitFor } from '../platform/clock.js';
import { minimalEnvironment } from '../platform/environment.js';
import { discardFile } from '../platform/files.js';
import { endGroup, identify, type ProcessId, stateOf } from '../platform/processes.js';
import type { Action } from '../shared/target.js';

/**
 * A fixed launcher that replaces itself with the action. It never parses the action's arguments. It exists because:
 * - The action's process id is known, and can be written down, before the action may start. So whoever restores can
 *   always find and end it, however Smith dies or freezes in between.
 * - Output goes through a pipe that Smith does not hold, so Smith's death cannot block or break the action or a daemon
 *   that it leaves. The first megabyte at most is logged, and a full disk only loses the log.
 */
const LAUNCHER = `
if command -p mkfifo -m 600 "$2"; then
  ( trap '' TERM; cd / && { command -p dd bs=512 count=2048 of="$1"; command -p rm -f "$2"; command -p cat; } <"$2" & )
  exec >"$2" 2>&1
fi
shift 2
read -r smith_go || exit 125
unset PWD OLDPWD
exec "$@" </dev/null
`;

const EXIT_NOTICE_MS = 5000;

export interface Launch {
  action: Action;
  /** The working folder. */
  home: string;
  ttlSeconds: number;
  /** A private folder of this run, in which an inject can leave what its restore needs. */
  stateFolder: string;
  /** Set besides those that the action names. */
  variables?: Record<string, string>;
  timeoutMs: number;
  logFile: string;
  /** Called with the action's process before it may start. False withholds it. */
  admit?: (process: ProcessId) => Promise<boolean>;
  /** Polled while the action runs. True ends it. */
  shouldStop?: () => boolean;
}

export type ActionResult =
  /** `why` is a sentence of Smith's own. */
  | { ended: 'exited'; code: number; why?: string }
  | { ended: 'timed_out' | 'stopped' | 'withheld' | 'not_started' | 'killed' };

export const succeeded = (result: ActionResult): boolean => result.ended === 'exited' && result.code === 0;

export function describeResult(result: ActionResult): string {
  if (result.ended === 'exited')
    return result.why ? `failed: ${result.why.replace(/\.$/, '')}` : `exited with ${result.code}`;
  return {
    timed_out: 'timed out',
    stopped: 'was stopped',
    withheld: 'was not started',
    not_started: 'could not be started',
    killed: 'was killed by a signal',
  }[result.ended];
}

/** Runs an action in a process group of its own. Unless it succeeds, the whole group is ended. */
export async function runAction({
  action,
  home,
  ttlSeconds,
  stateFolder,
  variables,
  timeoutMs,
  logFile,
  admit,
  shouldStop,
}: Launch): Promise<ActionResult> {
  const pipe = join(tmpdir(), `smith-output-${randomUUID()}`);
  let exit: ActionResult | undefined;
  let child;
  try {
    child = spawn('/bin/sh', ['-c', LAUNCHER, 'smith-action', logFile, pipe, ...action.run], {
      cwd: home,
      env: {
        ...minimalEnvironment(action.env),
        ...variables,
        SMITH_FAULT_TTL_SECONDS: String(ttlSeconds),
        SMITH_RUN_STATE_DIR: stateFolder,
      },
      stdio: ['pipe', 'ignore', 'ignore'],
      detached: true,
    });
  } catch {
    return { ended: 'not_started' };
  }
  child.on('error', () => (exit = { ended: 'not_started' }));
  child.on('exit', (code) => (exit = code === null ? { ended: 'killed' } : { ended: 'exited', code }));
  if (child.pid === undefined) return { ended: 'not_started' };
  child.stdin.on('error', () => undefined);

  const leader = identify(child.pid);
  let result: ActionResult = { ended: 'withheld' };
  try {
    if ((await admit?.(leader)) === false) return result;
    child.stdin.end('go\n');
    await waitFor(() => exit !== undefined || shouldStop?.(), timeoutMs, 10);
    // After a freeze, the deadline is noticed before the exit is. Ending the group then would kill a success's daemon.
    if (stateOf(leader) === 'ended') await waitFor(() => exit, EXIT_NOTICE_MS, 1);
    result = exit ?? { ended: shouldStop?.() ? 'stopped' : 'timed_out' };
    return result;
  } finally {
    // The pipe is removed once the log is complete, and a failure's last words are the ones that are wanted.
    if (!succeeded(result)) await endGroup(leader, () => !existsSync(pipe));
    child.stdin.destroy();
    child.unref();
    discardFile(pipe);
  }
}
