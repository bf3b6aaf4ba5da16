// This module lists the recorded runs whose recovery is not confirmed, by this host's journals and the committed evidence.

import { isUnrecovered } from '../../domain/journal/questions.js';
import { type UnrecoveredRecord, unrecoveredRecords } from '../evidence/unrecovered.js';
import type { Root } from '../root/root.js';
import { openRuns } from './store.js';

export function listUnrecovered(root: Root): UnrecoveredRecord[] {
  const inJournals = openRuns(root)
    .filter(({ state }) => state.closed && isUnrecovered(state))
    .map(({ id, state }) => ({ run_id: id, target: state.pinned.target.id }));
  const ids = inJournals.map(({ run_id }) => run_id);
  return [...inJournals, ...unrecoveredRecords(root).filter(({ run_id }) => !ids.includes(run_id))];
}
