// This module keeps a detached child from outliving the process that started it.
import { spawn } from 'node:child_process';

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
