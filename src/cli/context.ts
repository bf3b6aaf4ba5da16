// This module holds what every command starts from: the global flags, the root and the user.
import { userInfo } from 'node:os';
import { findRoot, type Root } from '../adapters/root/root.js';
import { EXIT, SmithError } from '../domain/errors.js';

/** The flags that every command takes. */
export interface GlobalOptions {
  root?: string;
  json?: boolean;
}

export const NO_ROOT = new SmithError(
  'No targets are enrolled: no folder from here upward holds review-resilience/smith. Run "smith init" and read ' +
    'review-resilience/smith/README.md, or name a root with --root or SMITH_ROOT.',
  EXIT.usage,
);

export function requireRoot(options: GlobalOptions): Root {
  const root = findRoot(options.root);
  if (!root) throw NO_ROOT;
  return root;
}

export function osUser(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under an id that has no name.
    return process.env.USER ?? 'unknown';
  }
}
