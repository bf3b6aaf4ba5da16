// This module starts and opens runs on the real host.

import { definitionHash } from '../adapters/config/definition.js';
import type { Root } from '../adapters/root/root.js';
import type { Journal } from '../adapters/run/journal.js';
import { journalOf, startJournal } from '../adapters/run/store.js';
import { factsOfSources } from '../adapters/sources/facts.js';
import { SmithError } from '../domain/errors.js';
import type { Pinned } from '../domain/journal/entries.js';
import { isWatchedBy010, linesOf010 } from '../release-0.1/files.js';
import { realOutside } from './real-outside.js';
import { Run } from './run.js';

const runs = new WeakMap<Journal, Run>();

/** Pins a definition, so that no later edit of the registry changes what the run injects or restores. */
export function beginRun(
  root: Root,
  runId: string,
  facts: Pick<Pinned, 'target' | 'slack' | 'requested_by' | 'execution' | 'signatures' | 'game_day'>,
): void {
  const { target } = facts;
  const at = Date.now();
  const pinned = {
    ...facts,
    ...factsOfSources(target, root.home),
    definition_hash: definitionHash(target),
    started_at: at,
    checkout: root.dir,
  };
  startJournal(root, runId, [{ type: 'admitted', pinned, writer: 'admission', n: 1, at }]);
}

/** One object for each run in this process, so that its steps share a restore that is under way. Undefined if there is none. */
export function openRun(root: Root, runId: string): Run | undefined {
  const journal = journalOf(root, runId);
  const older = journal.read() ? [] : linesOf010(root, runId);
  if (older.length > 0) {
    if (isWatchedBy010(root, runId))
      throw new SmithError('A failsafe of release 0.1.0 is ending this run. Wait for it.');
    startJournal(root, runId, older);
  }
  const state = journal.read();
  const run = state && (runs.get(journal) ?? new Run(runId, journal, state, realOutside(root, runId, state)));
  if (run) runs.set(journal, run);
  return run;
}
