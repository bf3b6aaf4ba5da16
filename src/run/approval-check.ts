// This module holds a run to what its approver, or its game day, was shown: its terms, its definition and its scripts.
import { changesSince, type Shown } from '../approvals/shown.js';
import { scriptsReader } from '../faults/scripts/pinned-scripts.js';
import type { Pinned } from '../journal/entries.js';
import type { Root } from '../platform/root.js';
import { definitionHash } from '../registry/definition.js';
import { loadRegistry } from '../registry/registry.js';

export const shownFor = ({ target, definition_hash, shown_files }: Pinned): Shown => ({
  terms: target,
  definition_hash,
  file_digests: shown_files,
});

/** Why the target may not be injected on the strength of `shown`. */
export function whyNotCovered(root: Root, id: string, shown: Shown): string | undefined {
  const target = loadRegistry(root).targets.find((entry) => entry.id === id);
  const changes = target
    ? changesSince(shown, {
        terms: target,
        definition_hash: definitionHash(target),
        file_digests: scriptsReader(root)(target).fileDigests,
      })
    : ['its entry, which is gone or not valid'];
  if (changes.length === 0) return undefined;
  return `${id} has changed since it was announced: ${changes.join(', ')}. An approval covers only what was shown, so nothing was injected. Start it again.`;
}
