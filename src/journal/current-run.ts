// This module answers, from files alone, which run is in flight and whether another may start.

import { outcomeOf010 } from '../compat/release-0.1-files.js';
import { systemClock } from '../platform/clock.js';
import { orNothing } from '../platform/files.js';
import { stateOf } from '../platform/processes.js';
import type { Root } from '../platform/root.js';
import type { Outcome, Phase } from '../run/run-request.js';
import { iso } from '../shared/text.js';
import { clearInflight, privateFilesProblem, readInflight } from './run-folders.js';
import {
  isInFlight,
  isStranded,
  isUnrecovered,
  type JournalState,
  mayHaveInjected,
  outcomeOf,
  phaseOf,
  runTime,
  type Viewpoint,
} from './state.js';
import { latestRunId, openRuns, stateOfRun, type StoredRun, unmarkFinished } from './store.js';

export interface CurrentRun {
  run_id: string;
  target: string;
  phase: Phase;
  since: string;
  /** Its fault may be live, and neither a worker nor a failsafe is looking after it. */
  stranded: boolean;
}

export const viewpointOn = (state: JournalState): Viewpoint => ({ now: runTime(state, systemClock), stateOf });

export function describeRun({ id, state }: StoredRun): CurrentRun {
  const { phase, since } = phaseOf(state);
  return {
    run_id: id,
    target: state.pinned.target.id,
    phase,
    since: iso(since),
    stranded: isStranded(state, viewpointOn(state)),
  };
}

/** `.inflight` speaks only where no journal does: for a user who may not read them, or a run whose files are lost. */
export function runWithoutJournal(root: Root): CurrentRun | null {
  const inflight = readInflight(root);
  if (!inflight || outcomeOf010(root, inflight.run_id) || stateOfRun(root, inflight.run_id)) return null;
  const { run_id, target, started_at } = inflight;
  return { run_id, target, phase: 'observing', since: started_at, stranded: !privateFilesProblem(root) };
}

export const runsInFlight = (root: Root): StoredRun[] =>
  openRuns(root).filter(({ state }) => isInFlight(state, viewpointOn(state)));

/** A run whose fault may be live comes before one that is still on its way there. */
export function currentRun(root: Root): CurrentRun | null {
  const runs = runsInFlight(root);
  const armed = runs.find(({ state }) => state.armed);
  if (armed) return describeRun(armed);
  const latest = runs.at(-1);
  return runWithoutJournal(root) ?? (latest ? describeRun(latest) : null);
}

/** From the arming of a run until its record is written, or its recovery is confirmed if that comes later. */
export const mayBeLive = (state: JournalState): boolean =>
  isUnrecovered(state) || (state.armed !== undefined && !state.closed && (mayHaveInjected(state) || !state.stop));

export function outcomeOfRun(root: Root, runId: string): Outcome | undefined {
  const state = stateOfRun(root, runId);
  return state ? outcomeOf(state) : outcomeOf010(root, runId);
}

/** Brings `.inflight` and the list of open runs in line with the journals, as after a crash or another checkout's recovery. */
export function tidyRuns(root: Root): void {
  const named = readInflight(root)?.run_id;
  if (named && outcomeOfRun(root, named)) orNothing(() => clearInflight(root, named));
  unmarkFinished(root);
}

export interface Whereabouts {
  current: CurrentRun | null;
  /** Of the run that was asked for, or else of the latest. */
  run_id: string | null;
  outcome: Outcome | null;
}

export function whereabouts(root: Root, runId: string | null): Whereabouts {
  const current = currentRun(root);
  const id = runId ?? current?.run_id ?? latestRunId(root) ?? null;
  return { current, run_id: id, outcome: (id === null ? null : outcomeOfRun(root, id)) ?? null };
}
