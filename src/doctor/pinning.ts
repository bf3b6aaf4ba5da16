// This module warns when a target's files do not all fit in the copy that a run pins. It names no file, since a command
// line is never shown.

import { filesToPin, MAX_FILES, MAX_MEGABYTES } from '../adapters/actions/pinning/selection.js';
import { Survey } from '../adapters/actions/pinning/survey.js';
import type { Root } from '../adapters/root/root.js';
import type { Target } from '../domain/target.js';

export function pinningWarnings(target: Target, root: Root): string[] {
  const [first] = filesToPin(target, new Survey(root)).leftOut;
  if (!first) return [];
  const [action] = first.namedBy;
  const limit = `the pinned copy, which holds ${MAX_FILES} files and ${MAX_MEGABYTES} MB`;
  const risk = 'so a checkout during a run could break the restore';
  return [
    action
      ? `A file that the action ${action.name} names does not fit in ${limit}, ${risk}. Keep it outside the work tree.`
      : `Some ${first.isCode ? 'scripts' : 'data files'} beside the actions' files do not fit in ${limit}, ${risk}. Give the actions a folder of their own.`,
  ];
}
