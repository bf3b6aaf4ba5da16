import { spawn } from 'node:child_process';

/**
 * Sends `signal` to a detached child if this process dies first, even by SIGKILL: the pipe to a small shell closes then.
 */
export function tieToThisProcess(pid: number, exited: Promise<unknown>, signal: 'TERM' | 'KILL'): void {
  const tie = spawn('/bin/sh', ['-c', 'read -r _ || kill -s "$1" "$2"', 'smith-tie', signal, `${pid}`], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  tie.on('error', () => undefined).stdin.on('error', () => undefined);
  void exited.then(() => tie.stdin.end('\n'));
}
