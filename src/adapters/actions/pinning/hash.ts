// This module names the state of a target's scripts with one hash, so that a PASS counts only for the scripts it ran.

import type { Target } from '../../../domain/target.js';
import { sha256 } from '../../files/digest.js';
import type { Root } from '../../root/root.js';
import { filesToHash, isInput, namedFiles } from './selection.js';
import { Survey } from './survey.js';

/** For many targets at one moment: it reads each file once. */
export function scriptsHasher(root: Root): (target: Target) => string | null {
  const survey = new Survey(root);
  const hashes = new Map<string, string>();
  return (target) => {
    // A built-in fault's script is Smith's own.
    if (target.fault) return null;
    const inputs = namedFiles(target, survey).filter((file) => isInput(file, target));
    if (inputs.length === 0) return null;
    const names = JSON.stringify(inputs.map(({ key, isCode }) => [key, isCode]));
    const linesOf = (): string[] => filesToHash(inputs, survey).map(({ key, path }) => `${survey.hashOf(path)} ${key}`);
    const hash = hashes.get(names) ?? sha256(linesOf().sort().join('\n'));
    hashes.set(names, hash);
    return hash;
  };
}

/** Null where the actions name no file of the user's. */
export const scriptsHash = (target: Target, root: Root): string | null => scriptsHasher(root)(target);
