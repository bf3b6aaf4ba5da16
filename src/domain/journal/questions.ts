// This module answers what anyone may ask of a run's state: its phase, its outcome, and whether it is looked after.

import type { Outcome, Phase } from '../run.js';
import type { ProcessId } from './entries.js';
import type { JournalState, LineOf } from './state.js';

/** A failsafe or restorer writes a line each second, so after this long it is frozen or on a lost host. */
export const SILENT_MS = 4000;

/** A failsafe that has not stored a record after this long cannot, as when its root is gone. */
const STORING_MS = 30_000;

/** What the asker can see besides the journal. */
export interface Viewpoint {
  /** In the run's time. */
  now: number;
  stateOf(this: void, process: ProcessId): 'running' | 'ended' | 'out_of_sight';
}

/** After a reboot the wall clock is all there is, and it may have gone either way. */
const ageOf = (at: number, now: number): number => Math.abs(now - at);

/** Whether the holder of a role is neither dead nor frozen. */
export function isPresent(
  state: JournalState,
  holder: { writer: string; process: ProcessId } | undefined,
  view: Viewpoint,
): boolean {
  if (!holder || ageOf(state.heardAt.get(holder.writer) ?? 0, view.now) >= SILENT_MS) return false;
  return view.stateOf(holder.process) !== 'ended';
}

export const leaseAgeMs = ({ lease }: JournalState, now: number): number => ageOf(lease?.at ?? 0, now);

export const isLeaseExpired = (state: JournalState, now: number): boolean =>
  leaseAgeMs(state, now) >= state.pinned.target.failsafe_seconds * 1000;

export const isDriverDead = ({ lease }: JournalState, view: Viewpoint): boolean =>
  !lease || view.stateOf(lease.process) === 'ended';

/** The restore has been done, well or badly, or there will never be anything to restore. */
export const isUndone = ({ inject, stop, restoration }: JournalState): boolean => Boolean(inject ? restoration : stop);

export const isUnrecovered = ({ restoration, isRecovered }: JournalState): boolean =>
  restoration?.confirmed === false && !isRecovered;

/** Its fault may be live, and no worker, failsafe or restorer is looking after it. */
export function isStranded(state: JournalState, view: Viewpoint): boolean {
  if (!state.armed || state.closed) return false;
  const isStuck = ageOf(state.endingAt ?? view.now, view.now) >= STORING_MS;
  if ((isPresent(state, state.failsafe, view) && !isStuck) || isPresent(state, state.restorer, view)) return false;
  return isLeaseExpired(state, view.now) || isDriverDead(state, view);
}

/** A run that lost its worker before it was armed is not: it can do nothing unless a worker takes it up again. */
export function isInFlight(state: JournalState, view: Viewpoint): boolean {
  if (state.closed || state.armed) return !state.closed;
  const { lease, pinned } = state;
  if (!lease || isDriverDead(state, view)) return false;
  // One that was stopped is recorded within moments, unless its workflow is lost.
  if (state.stop) return ageOf(state.stop.at, view.now) < pinned.target.failsafe_seconds * 1000;
  // A worker that cannot be seen from here gets the longest wait that the run can have.
  const longestWaitMs = (pinned.target.approval_timeout_seconds + 60) * 1000;
  return view.stateOf(lease.process) === 'running' || ageOf(state.progress.since, view.now) < longestWaitMs;
}

export function phaseOf(state: JournalState): { phase: Phase; since: number } {
  const { closed, restoration, stop, inject, evidence, armed } = state;
  if (closed) return { phase: 'done', since: closed.at };
  if (stop && isUndone(state)) return { phase: 'recording', since: restoration?.finished_at ?? stop.at };
  if (stop) return { phase: 'restoring', since: stop.at };
  if (inject && evidence?.sureAt) return { phase: 'observing', since: evidence.sureAt };
  return armed ? { phase: 'injecting', since: armed.at } : state.progress;
}

export function outcomeOf({
  ending,
  closed,
}: {
  ending?: JournalState['ending'];
  closed?: Pick<LineOf<'closed'>, 'stored'>;
}): Outcome | undefined {
  if (!ending || !closed) return undefined;
  if ('outcome' in ending) return ending;
  return closed.stored ? { ...closed.stored, outcome: 'recorded', record: ending } : undefined;
}
