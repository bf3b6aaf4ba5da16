import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { findOnPath } from '../../src/platform/processes.js';

export const findProgram = (name: string): string | undefined => findOnPath(name, ['/usr/sbin', '/sbin']);

export function lacking(what: string): false {
  if (process.env.CI) throw new Error(`These tests need ${what}, and with CI set nothing is skipped.`);
  process.stderr.write(`Skipping tests that need ${what}.\n`);
  return false;
}

/** For `describe.skipIf(!has('haproxy'))`. Says what is missing, and throws instead when CI is set. */
export function has(...names: string[]): boolean {
  const missing = names.filter((name) => !findProgram(name));
  return missing.length === 0 || lacking(`${missing.join(', ')} on PATH`);
}

/** As `has`, for the right to make network namespaces and tunnels in them. */
export function hasNamespaces(): boolean {
  const allowed =
    process.getuid?.() === 0 && existsSync('/dev/net/tun') && spawnSync('unshare', ['--net', 'true']).status === 0;
  return allowed ? has('ip') : lacking('root on Linux, to make network namespaces');
}
