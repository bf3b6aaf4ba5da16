// This module finds programs, and identifies and signals processes, so that a reused process id never leads to the
// wrong one.

import { execFileSync, spawn } from 'node:child_process';
import { accessSync, constants, existsSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { delimiter, resolve } from 'node:path';
import type { ProcessId } from '../journal/entries.js';
import { waitFor } from './clock.js';
import { sha256 } from './digest.js';

export type { ProcessId };

const digest = (text: string): string => sha256(text).slice(0, 12);
const hasProc = existsSync('/proc/self/stat');

/** A hash, because it enters Temporal's history and a host's name must not. */
export const hostId = (): string => digest(process.env.SMITH_HOST_ID || hostname());

const SPACE = digest(
  hasProc ? readFileSync('/proc/sys/kernel/random/boot_id', 'utf8') + readlinkSync('/proc/self/ns/pid') : hostname(),
);

/** When a process started, or undefined if it has ended, whether or not its parent has collected it. */
function startOf(pid: number): string | undefined {
  try {
    if (hasProc) {
      const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
      const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
      return fields[0] === 'Z' ? undefined : fields[19];
    }
    const options = { encoding: 'utf8', env: { PATH: '/bin:/usr/bin', TZ: 'UTC' } } as const;
    const [state = 'Z', ...start] = execFileSync('ps', ['-o', 'stat=,lstart=', '-p', `${pid}`], options)
      .trim()
      .split(/\s+/);
    return state.startsWith('Z') ? undefined : start.join(' ');
  } catch {
    return undefined;
  }
}

export const identify = (pid: number): ProcessId => ({ pid, started: startOf(pid) ?? 'ended', space: SPACE });

export function stateOf(id: ProcessId): 'running' | 'ended' | 'out_of_sight' {
  if (id.space !== SPACE) return 'out_of_sight';
  return startOf(id.pid) === id.started ? 'running' : 'ended';
}

/** Signals the group that `leader` started, unless its id now belongs to another process. */
export function signalGroup(leader: ProcessId, signal: NodeJS.Signals): void {
  if (leader.space !== SPACE || leader.pid <= 1) return;
  const started = startOf(leader.pid);
  if (started !== undefined && started !== leader.started) return;
  try {
    process.kill(-leader.pid, signal);
  } catch {
    // The group is empty already.
  }
}

/** SIGTERM comes first, because a program such as sudo passes it on to children that Smith may not signal. */
export async function endGroup(leader: ProcessId, isTidy = (): boolean => true): Promise<void> {
  const hasEnded = (): boolean => stateOf(leader) !== 'running';
  signalGroup(leader, 'SIGTERM');
  await waitFor(() => hasEnded() && isTidy(), 200, 5);
  signalGroup(leader, 'SIGKILL');
  await waitFor(hasEnded, 500, 5);
}

/**
 * Sends `signal` to a detached child if this process dies first, even by SIGKILL: the pipe to a small shell closes then.
 */
export function endWithThisProcess(pid: number, exited: Promise<unknown>, signal: 'TERM' | 'KILL'): void {
  const shell = spawn('/bin/sh', ['-c', 'read -r _ || kill -s "$1" "$2"', 'smith-end-with-parent', signal, `${pid}`], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  shell.on('error', () => undefined).stdin.on('error', () => undefined);
  void exited.then(() => shell.stdin.end('\n'));
}

export function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The absolute path of `name` in the first folder of PATH, or else of `moreFolders`, that holds it. */
export const findOnPath = (name: string, moreFolders: string[] = []): string | undefined =>
  [...(process.env.PATH ?? '').split(delimiter), ...moreFolders]
    .filter((folder) => folder !== '')
    .map((folder) => resolve(folder, name))
    .find(isProgram);
