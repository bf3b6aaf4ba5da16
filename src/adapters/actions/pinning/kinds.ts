// This module tells code from settings, and both from the files that are never pinned, by their paths and first bytes.

import type { Stats } from 'node:fs';
import { basename, delimiter, dirname, resolve, sep } from 'node:path';
import type { Target } from '../../../domain/target.js';
import { readHead } from '../../files/files.js';
import { packagePath } from '../../files/package-path.js';
import type { Root } from '../../root/root.js';

const SCRIPT = /\.(sh|bash|zsh|ksh|fish|py|rb|pl|pm|php|lua|tcl|exp|awk|sed|jq|ps1|[cm]?[jt]s)$/i;
const SETTINGS = /\.(conf|cfg|cnf|ini|env|toml|ya?ml|properties|nft|rules|tf|hcl|sql|te?mpl|tpl|j2)$/i;
const PASSING = /\.(log(\.\d+)?(\.gz)?|out|pid|lock|sock|tmp|sw[op]|pyc)$|~$/i;
const SYSTEM = /^\/(usr|s?bin|lib\w*|etc|proc|sys|dev|run|nix|snap|System|opt\/homebrew)\//;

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
