import { spawn } from 'node:child_process';
import { packagePath } from '../adapters/package-path.js';
import { stateOf } from '../adapters/processes.js';
import type { RunFolder } from '../adapters/run/folder.js';
import { waitFor } from '../adapters/wait.js';
import type { Run } from './run.js';

/** The failsafe signs in every second. */
const SILENT_MS = 4000;
const START_MS = 10_000;

export function isFailsafeArmed(folder: RunFolder): boolean {
  const failsafe = folder.read('failsafe');
  return failsafe !== undefined && stateOf(failsafe.process) !== 'ended' && Date.now() - failsafe.at < SILENT_MS;
}

/** In a session of its own, so that neither Ctrl-C nor the worker's death reaches it. */
function spawnFailsafe({ root, id }: RunFolder): void {
  const child = spawn(process.execPath, ['--max-semi-space-size=1', packagePath('dist', 'failsafe.js'), root.dir, id], {
    cwd: '/',
    detached: true,
    stdio: 'ignore',
  });
  child.on('error', () => undefined).unref();
}

/** With SMITH_FAILSAFE=service, `smith failsafe` finds the run by itself and is only waited for. */
export async function armFailsafe(
  { folder }: Run,
  spawnOwn = process.env.SMITH_FAILSAFE !== 'service',
): Promise<boolean> {
  if (spawnOwn) spawnFailsafe(folder);
  await waitFor(() => isFailsafeArmed(folder) || folder.has('outcome'), START_MS, 10);
  return isFailsafeArmed(folder);
}
