// This module is what every operation knows of whoever called it: their root, their name, and how to tell them news.
import { userInfo } from 'node:os';
import type { Root } from '../platform/root.js';
import { misuse } from '../shared/errors.js';

/** Takes a line of progress. Nothing in this folder prints. */
export type Say = (line: string) => void;

export const NO_ROOT = misuse(
  'No targets are enrolled: no folder from here upward holds review-resilience/smith. Run "smith init" and read ' +
    'review-resilience/smith/README.md, or name a root with --root or SMITH_ROOT.',
);

export function needRoot(root: Root | undefined): Root {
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
