// This module finds an installation's root, and names the files in it.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { misuse } from '../shared/errors.js';

const HOME = 'review-resilience/smith';

/** Where an installation's files are. Every path is absolute. */
export interface Root {
  dir: string;
  /** The registry's folder, which is also the working folder of actions. */
  home: string;
  readme: string;
  registry: string;
  blackout: string;
  config: string;
  /** Holds the id that names this installation in every checkout. */
  installation: string;
  killSwitch: string;
  inflight: string;
  runs: string;
  audit: string;
  local: string;
  findings: string;
}

export function rootAt(path: string): Root {
  const dir = resolve(path);
  const home = join(dir, HOME);
  return {
    dir,
    home,
    readme: join(home, 'README.md'),
    registry: join(home, 'registry.yaml'),
    blackout: join(home, 'blackout.yaml'),
    config: join(home, 'config.yaml'),
    installation: join(home, 'installation-id'),
    killSwitch: join(home, 'KILL_SWITCH'),
    inflight: join(home, '.inflight'),
    runs: join(home, 'runs'),
    audit: join(home, 'audit.jsonl'),
    local: join(home, '.local'),
    findings: join(dir, 'findings'),
  };
}

/** `--root`, else SMITH_ROOT, else the nearest folder upward that holds an installation. */
export function findRoot(flag: string | undefined): Root | undefined {
  const named = flag ?? process.env.SMITH_ROOT;
  if (named) {
    if (existsSync(named)) return rootAt(named);
    throw misuse(`The root ${named} does not exist. Check --root and SMITH_ROOT, or run "smith init".`);
  }
  for (let dir = process.cwd(); ; dir = dirname(dir)) {
    if (existsSync(join(dir, HOME))) return rootAt(dir);
    if (dirname(dir) === dir) return undefined;
  }
}

export const publicKeyPath = (root: Root, zone: string): string => join(root.home, 'zones', `${zone}.pub`);

/** The form in which a path is shown and stored. */
export const fromRoot = (root: Root, path: string): string => relative(root.dir, path);

/** Makes a folder inside the private `.local/`, and returns its path. */
export function localFolder(root: Root, ...names: string[]): string {
  mkdirSync(root.home, { recursive: true });
  const folder = join(root.local, ...names);
  // Pinned definitions hold addresses and commands, so the folder keeps itself out of git whatever the root's rules say.
  if (mkdirSync(folder, { recursive: true, mode: 0o700 }) === root.local)
    writeFileSync(join(root.local, '.gitignore'), '*\n');
  return folder;
}
