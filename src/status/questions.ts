// This module lists what an operator can ask of a root, so that a worker can answer for one who has no copy of it.

import type { DayFile } from '../game-days/day-file.js';
import type { GameDaySelection } from '../game-days/day.js';
import type { Selected } from '../game-days/select-targets.js';
import type { Whereabouts } from '../journal/current-run.js';
import type { Root } from '../platform/root.js';
import type { Acknowledged, Acknowledgement } from '../run/acknowledge.js';
import type { Preview } from '../run/preflight.js';
import type { Preflight } from '../run/run-request.js';
import type { Listing, Status } from './overview.js';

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
  acknowledge: [Acknowledgement, Acknowledged];
  resume: [{ by: string; reason: string }, wasEngaged: boolean];
}

export type Topic = keyof Questions;

// Each loads its code when asked, so that `smith status` does not pay for the others.
const ANSWERS: { [T in Topic]: (root: Root, argument: Questions[T][0]) => Promise<Questions[T][1]> } = {
  status: async (root) => (await import('./overview.js')).readStatus(root),
  list: async (root) => (await import('./overview.js')).listTargets(root),
  preview: async (root, target) => (await import('../run/preflight.js')).preview(root, target),
  previews: async (root, targets) => (await import('../run/preflight.js')).previews(root, targets),
  select: async (root, selection) => (await import('../game-days/select-targets.js')).select(root, selection),
  gameDay: async (root) => (await import('../game-days/day-file.js')).latestDay(root),
  signingKeys: async (root) => (await import('../approvals/signers.js')).fingerprintsOf(root),
  whereabouts: async (root, runId) => (await import('../journal/current-run.js')).whereabouts(root, runId),
  acknowledge: async (root, answer) => (await import('../run/acknowledge.js')).acknowledge(root, answer),
  resume: async (root, { by, reason }) =>
    (await import('../evidence/kill-switch-trail.js')).liftWithAudit(root, by, reason),
};

export const answer = <T extends Topic>(root: Root, topic: T, argument: Questions[T][0]): Promise<Questions[T][1]> =>
  ANSWERS[topic](root, argument);
