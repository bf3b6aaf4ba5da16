// This module starts and kills the processes of the demo's service.
import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { readOwnJson, replaceFile } from '../../adapters/files/files.js';
import { packagePath } from '../../adapters/files/package-path.js';
import { identify, type ProcessId, signalGroup, stateOf } from '../../adapters/system/processes.js';
import { SmithError } from '../../domain/errors.js';
import { pidFile } from './plan.js';

const START_TIMEOUT_MS = 30_000;

export const SERVICE_SCRIPT = packagePath('dist', 'demo-service.js');

/** Starts one part of the service as a daemon, unless it is running. */
export function startPart(home: string, name: string): void {
  const known = readOwnJson<ProcessId>(pidFile(home, name));
  if (known && stateOf(known) === 'running') return;
  const child = spawn(process.execPath, [SERVICE_SCRIPT, 'serve', name], {
    cwd: home,
    env: {},
    detached: true,
    stdio: 'ignore',
  });
  child.unref();
  if (child.pid) replaceFile(pidFile(home, name), JSON.stringify(identify(child.pid)), { durable: false });
}

export function killPart(home: string, name: string): void {
  const known = readOwnJson<ProcessId>(pidFile(home, name));
  if (known) signalGroup(known, 'SIGKILL');
}

export async function untilStarted(name: string, isReady: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await isReady())) {
    if (Date.now() > deadline) throw new SmithError(`The demo's ${name} did not start. Try again.`);
    await sleep(50);
  }
}
