// This module tells code from settings, and both from the files that are never pinned.

import { spawnSync } from 'node:child_process';
import type { Stats } from 'node:fs';
import { basename, delimiter, dirname, join, resolve, sep } from 'node:path';
import { readHead } from '../../platform/files.js';
import { packagePath } from '../../platform/own-folders.js';
import type { Root } from '../../platform/root.js';
import type { Target } from '../../shared/target.js';

const SCRIPT = /\.(sh|bash|zsh|ksh|fish|py|rb|pl|pm|php|lua|tcl|exp|awk|sed|jq|ps1|[cm]?[jt]s)$/i;
const SETTINGS = /\.(conf|cfg|cnf|ini|env|toml|ya?ml|properties|nft|rules|tf|hcl|sql|te?mpl|tpl|j2)$/i;
const PASSING = /\.(log(\.\d+)?(\.gz)?|out|pid|lock|sock|tmp|sw[op]|pyc)$|~$/i;
const SYSTEM = /^\/(usr|s?bin|lib\w*|etc|proc|sys|dev|run|nix|snap|System|opt\/homebrew)\//;
const GIT_TIMEOUT_MS = 2000;

/** What parts a path from the rest of an argument, as in `--file=a.conf` or a command line for `sh -c`. */
export const SEPARATORS = String.raw`\s=;&|<>()'"@`;
const BETWEEN_WORDS = new RegExp(`[${SEPARATORS}]+`);

/** Whatever in these arguments may be a path. */
export const wordsIn = (run: string[]): string[] =>
  run.flatMap((argument) => [argument, ...argument.split(BETWEEN_WORDS)]).filter((word) => word !== '');

export const isInside = (folder: string, path: string): boolean =>
  path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);

export const isScript = (path: string): boolean => SCRIPT.test(path) || readHead(path, 2) === '#!';

export const isSettings = (path: string): boolean => SETTINGS.test(path);

/** Some mounts mark every file executable, so the mark does not make code of a file with another kind's extension. */
export const isCode = (path: string, { mode }: Stats): boolean =>
  ((mode & 0o111) !== 0 && !isSettings(path) && !/\.(json|txt|md|csv)$/i.test(path)) || isScript(path);

/** Logs, pid files, locks and the like, which mean nothing once they are old. */
export const isPassing = (path: string): boolean => PASSING.test(basename(path));

/** What came with the host or with Smith, which no checkout changes. */
export const isInstalled = (path: string): boolean =>
  SYSTEM.test(path) ||
  ['dist', 'src'].some((folder) => isInside(packagePath(folder), path)) ||
  (process.env.PATH ?? '').split(delimiter).includes(dirname(path));

/** The files and folders that Smith itself reads and writes in a root. */
export function smithsOwn(root: Root): string[] {
  const { readme, registry, blackout, config, killSwitch, inflight, runs, audit, local, findings } = root;
  return [readme, registry, blackout, config, killSwitch, inflight, runs, audit, local, findings];
}

export const snapshotFile = ({ snapshot_source: source }: Target, root: Root): string | undefined =>
  source?.type === 'file' ? resolve(root.home, String(source.path)) : undefined;

/** The files of a folder that git tracks. Empty outside a repository, and without git. */
export function trackedIn(folder: string, ...options: string[]): Set<string> {
  const { stdout } = spawnSync('git', ['-c', 'core.fsmonitor=', 'ls-files', '-z', ...options, '--', ':(glob)*'], {
    cwd: folder,
    encoding: 'utf8',
    timeout: GIT_TIMEOUT_MS,
  });
  return new Set((stdout ?? '').split('\0').map((name) => join(folder, name)));
}
