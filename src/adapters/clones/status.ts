// This module gathers what `smith status` says of clones, from files alone.
import type { CloneSummary, Concern } from '../../domain/clones/clone.js';
import { type CapRequest, cloneSummaryOf } from '../../domain/clones/quota-state.js';
import { errorCode } from '../../domain/errors.js';
import type { Root } from '../root/root.js';
import { readConcerns, readSavedQuota } from './files.js';
import { listQuarantines, type Quarantine } from './quarantine.js';
import { isAnyWorkerAlive } from './worker-presence.js';

const CONCERN_SHOWN_MS = 7 * 24 * 3600_000;

export interface CloneStatus {
  clones: CloneSummary[];
  /** Those of the last week, oldest first. */
  concerns: Concern[];
  requests: CapRequest[];
  quarantines: Quarantine[];
}

export function readCloneStatus(root: Root): CloneStatus {
  const quarantines = listQuarantines(root);
  try {
    const { clones = [], requests = [] } = readSavedQuota(root)?.state ?? {};
    return {
      // With no worker the clones do nothing, and the next one to start reaps them.
      clones: clones.length > 0 && isAnyWorkerAlive(root) ? clones.map(cloneSummaryOf) : [],
      concerns: readConcerns(root).filter(({ at }) => Date.now() - Date.parse(at) < CONCERN_SHOWN_MS),
      requests,
      quarantines,
    };
  } catch (error) {
    // `.local/` is private to the workers' user.
    if (errorCode(error) === 'EACCES') return { clones: [], concerns: [], requests: [], quarantines };
    throw error;
  }
}
