// This module gives the builds that the benchmark compares: this checkout's, and an earlier commit's.

import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { cacheFolder, packagePath } from '../src/platform/own-folders.js';
import type { Pair } from './figures.js';

/** The path of each build's `smith.js`. */
export type Builds = Pair<string>;

/** Built with the commit's own packages, and kept in Smith's cache. */
function buildOf(commit: string): string {
  const git = ['-C', packagePath()];
  const found = spawnSync('git', [...git, 'rev-parse', '--verify', '--end-of-options', `${commit}^{commit}`]);
  if (found.status !== 0) throw new Error(`This clone has no commit "${commit}". Check it, or run "git fetch".`);
  const hash = String(found.stdout).trim();
  const folder = join(cacheFolder(), 'bench', hash);
  if (!existsSync(folder)) {
    mkdirSync(join(folder, '..'), { recursive: true });
    const draft = mkdtempSync(`${folder}-`);
    const input = execFileSync('git', [...git, 'archive', hash], { maxBuffer: 2 ** 28 });
    execFileSync('tar', ['-x', '-C', draft], { input });
    execFileSync('npm', ['run', '--silent', 'setup'], { cwd: draft, stdio: ['ignore', 2, 2] });
    renameSync(draft, folder);
  }
  return join(folder, 'dist', 'smith.js');
}

export const buildsAgainst = (commit: string | undefined): Builds => ({
  now: packagePath('dist', 'smith.js'),
  before: commit === undefined ? undefined : buildOf(commit),
});
