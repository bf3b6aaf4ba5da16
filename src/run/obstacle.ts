// This module decides the one-at-a-time rule for the gates: which other run, if any, stands in a new one's way.

import type { Root } from '../adapters/root/root.js';
import { describeRun, runsInFlight, runWithoutJournal } from '../adapters/run/current.js';
import { listUnrecovered } from '../adapters/run/unrecovered.js';

export interface Obstacle {
  run_id: string;
  why: 'in_flight' | 'stranded' | 'unrecovered';
}

/**
 * `asking` is a live run's id. For that, a run of this checkout which is not armed yet is left to the control workflow's
 * slot, which is taken atomically and knows whether its holder still runs.
 */
export function findObstacle(root: Root, asking?: string): Obstacle | null {
  const other = runsInFlight(root).find(
    ({ id, state }) => id !== asking && (!asking || state.armed || state.pinned.checkout !== root.dir),
  );
  const inFlight = other ? describeRun(other) : runWithoutJournal(root);
  if (inFlight) return { run_id: inFlight.run_id, why: inFlight.stranded ? 'stranded' : 'in_flight' };
  const [unrecovered] = listUnrecovered(root);
  return unrecovered ? { run_id: unrecovered.run_id, why: 'unrecovered' } : null;
}
