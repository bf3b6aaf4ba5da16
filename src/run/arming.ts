import { spawn } from 'node:child_process';
import { packagePath } from '../adapters/files/package-path.js';
import { isFailsafeArmed } from '../adapters/run/current.js';
import type { RunFolder } from '../adapters/run/folder.js';
import { waitFor } from '../adapters/system/wait.js';
import type { Run } from './run.js';

const START_MS = 10_000;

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
