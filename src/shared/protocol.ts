// This module holds the ids and names that workflows, clients and people in Temporal's UI share. Fixed ids start with
// the task queue's name, so that installations can share a namespace.

import type { Answer } from '../approvals/terms.js';

export const controlId = (queue: string): string => `${queue}-control`;
export const quotaId = (queue: string): string => `${queue}-quota`;
export const guardId = (runId: string): string => `${runId}-guard`;

/** The queue that only the workers of one host poll. */
export const hostQueue = (queue: string, host: string): string => `${queue}@${host}`;

/** The queue that only a zone's worker polls. */
export const zoneQueue = (queue: string, zone: string): string => `${queue}@zone-${zone}`;

export const ZONE_CALL = { type: 'zoneCall' } as const;

export const EXPERIMENT = {
  type: 'experiment',
  status: 'status',
  approve: 'approve',
  decline: 'decline',
  acknowledge: 'acknowledge',
  kill: 'kill',
} as const;

/** A game day has the same query and signals as an experiment. */
export const GAME_DAY = { type: 'gameDay' } as const;

export const CONTROL = {
  type: 'control',
  status: 'status',
  kill: 'kill',
  /** As `kill`, from a sender that has seen KILL_SWITCH on disk. Arriving late, it cannot undo a `resume`. */
  killNoticed: 'kill_noticed',
  takeSlot: 'take_slot',
  releaseSlot: 'release_slot',
} as const;

export const QUESTION = { type: 'desk' } as const;

/** A task that a dead or frozen worker holds is offered again after this long, and not after Temporal's 10 s. */
export const WORKFLOW_TASK_TIMEOUT = '2s';

export interface ControlState {
  /** The run that holds the one slot. */
  holder: string | null;
}

export interface SlotClaim {
  run_id: string;
  /** A holder that the claimant has found to be over. */
  replacing: string | null;
}

export const ANONYMOUS: Answer = { by: null, reason: null };
