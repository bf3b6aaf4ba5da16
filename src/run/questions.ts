// This module lists what an operator can ask of a root, so that a worker can answer for one who has no copy of it.

import type { DayFile } from '../adapters/game-day/day-file.js';
import type { Selected } from '../adapters/game-day/select.js';
import type { Root } from '../adapters/root/root.js';
import type { Whereabouts } from '../adapters/run/current.js';
import type { GameDaySelection } from '../domain/game-day/plan.js';
import type { Preflight } from '../domain/run.js';
import type { Listing, Status } from './overview.js';
import type { Preview } from './preview.js';

/** What an operator can ask of a root, directly or through a worker: each with its argument and its answer. */
export interface Questions {
  status: [null, Status];
  list: [null, Listing];
  preview: [target: string, Preview];
  previews: [targets: string[], Preflight[]];
  select: [GameDaySelection, Selected];
  gameDay: [null, DayFile | null];
  signingKeys: [null, fingerprints: string[]];
  whereabouts: [runId: string | null, Whereabouts];
  resume: [{ by: string; reason: string }, wasEngaged: boolean];
}

export type Topic = keyof Questions;

// Each loads its code when asked, so that `smith status` does not pay for the others.
const ANSWERS: { [T in Topic]: (root: Root, argument: Questions[T][0]) => Promise<Questions[T][1]> } = {
  status: async (root) => (await import('./overview.js')).readStatus(root),
  list: async (root) => (await import('./overview.js')).listTargets(root),
  preview: async (root, target) => (await import('./preview.js')).preview(root, target),
  previews: async (root, targets) => (await import('./preview.js')).previews(root, targets),
  select: async (root, selection) => (await import('../adapters/game-day/select.js')).select(root, selection),
  gameDay: async (root) => (await import('../adapters/game-day/day-file.js')).latestDay(root),
  signingKeys: async (root) => (await import('../adapters/signing/allowed-signers.js')).fingerprintsOf(root),
  whereabouts: async (root, runId) => (await import('../adapters/run/current.js')).whereabouts(root, runId),
  resume: async (root, { by, reason }) =>
    (await import('../adapters/evidence/kill-switch-trail.js')).liftWithAudit(root, by, reason),
};

export const answer = <T extends Topic>(root: Root, topic: T, argument: Questions[T][0]): Promise<Questions[T][1]> =>
  ANSWERS[topic](root, argument);
