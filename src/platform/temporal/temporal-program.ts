// This module finds the `temporal` program, and installs it on first use if the machine has none.
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { errorCode, misuse, SmithError } from '../../shared/errors.js';
import { listFolder } from '../files.js';
import { withLock } from '../lock.js';
import { cacheFolder } from '../own-folders.js';
import { findOnPath, isProgram } from '../processes.js';

const INSTALL_TIMEOUT_MS = 600_000;

type Progress = (line: string) => void;

/** Puts the program somewhere in the empty folder `scratch`, and returns its path. */
type Installer = (scratch: string, onProgress: Progress) => Promise<string | undefined>;

const fromCondaForge: Installer = async (scratch, onProgress) => {
  const micromamba = findOnPath('micromamba');
  if (!micromamba) return undefined;
  onProgress("Installing Temporal's CLI from conda-forge (first use only)…");
  const prefix = join(scratch, 'env');
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await promisify(execFile)(micromamba, ['create', '--yes', '--quiet', '-p', prefix, ...channel, 'temporalio-cli'], {
    timeout: INSTALL_TIMEOUT_MS,
  });
  return join(prefix, 'bin', 'temporal');
};

// The SDK downloads only on the way to starting a server, so one is started and stopped.
const fromSdk: Installer = async (scratch, onProgress) => {
  onProgress("Downloading Temporal's CLI (first use only)…");
  const { TestWorkflowEnvironment } = await import('@temporalio/testing');
  const executable = { type: 'cached-download', downloadDir: scratch } as const;
  await (await TestWorkflowEnvironment.createLocal({ server: { executable } })).teardown();
  return listFolder(scratch)
    .map((name) => join(scratch, name))
    .find(isProgram);
};

/** The program is one self-contained file, so a rename publishes it whole. */
async function install(cache: string, destination: string, onProgress: Progress): Promise<boolean> {
  for (const installer of [fromCondaForge, fromSdk]) {
    const scratch = mkdtempSync(join(cache, '.install-'));
    try {
      const program = await installer(scratch, onProgress).catch(() => undefined);
      if (program && isProgram(program)) {
        renameSync(program, destination);
        return true;
      }
    } finally {
      rmSync(scratch, { recursive: true, force: true });
    }
  }
  return false;
}

function namedProgram(name: string): string {
  const program = name.includes('/') ? resolve(name) : findOnPath(name);
  if (program && isProgram(program)) return program;
  throw misuse(
    'SMITH_TEMPORAL_CLI does not name a program that can be run. Set it to the path of "temporal", or unset it.',
  );
}

/** The path of the `temporal` program, which is installed into Smith's cache folder if this machine has none. */
export async function findTemporal(onProgress: Progress = () => undefined): Promise<string> {
  if (process.env.SMITH_TEMPORAL_CLI) return namedProgram(process.env.SMITH_TEMPORAL_CLI);
  const cache = cacheFolder();
  const found = findOnPath('temporal', [cache]);
  if (found) return found;

  try {
    mkdirSync(cache, { recursive: true });
  } catch (error) {
    throw new SmithError(`Smith's cache folder cannot be made (${errorCode(error)}). Set SMITH_CACHE_DIR to another.`);
  }
  const cached = join(cache, 'temporal');
  const installOnce = async (): Promise<boolean> => isProgram(cached) || install(cache, cached, onProgress);
  if (await withLock(join(cache, 'install.lock'), installOnce, 2 * INSTALL_TIMEOUT_MS)) return cached;
  throw new SmithError(
    'The "temporal" program was not found and could not be downloaded. Install Temporal\'s CLI ("brew install ' +
      'temporal", or conda-forge\'s temporalio-cli), then put it on PATH or set SMITH_TEMPORAL_CLI to its path.',
  );
}
