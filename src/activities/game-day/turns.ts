// This module holds the activities around each run of a game day: whether it may begin, and how it ended.
import { setTimeout as sleep } from 'node:timers/promises';
import { describeProblem } from '../../adapters/config/problem.js';
import { loadRegistry } from '../../adapters/config/registry.js';
import { loadSettings } from '../../adapters/config/settings.js';
import { readAudit } from '../../adapters/evidence/audit-log.js';
import { type DayFile, wasCancelled, writeDay } from '../../adapters/game-day/day-file.js';
import { problemsOf } from '../../adapters/game-day/select.js';
import { isKillSwitchEngaged } from '../../adapters/root/kill-switch.js';
import type { Root } from '../../adapters/root/root.js';
import { whereabouts } from '../../adapters/run/current.js';
import {
  briefOf,
  CANCELLED,
  type DayEnding,
  endingAfter,
  KILLED,
  lostRun,
  stoppedDay,
  type Turn,
  type TurnResult,
} from '../../domain/game-day/day.js';
import { longestRunMs, type TurnedAway } from '../../domain/run.js';
import { auditRefusal } from '../../run/refusal.js';
import type { WorkerContext } from '../context.js';
import { advance, ownDay } from './progress.js';

export interface TurnActivities {
  /** With a `refusal`, the target's entry cannot be read, and no run need be started to find that out. */
  beginTurn(this: void, id: string, runId: string): Promise<{ ending: DayEnding | null; refusal?: TurnedAway }>;
  endTurn(
    this: void,
    id: string,
    turn: Turn,
    how: TurnedAway | 'recorded' | 'broken_off',
  ): Promise<{ result: TurnResult; ending: DayEnding | null }>;
}

/** How long a run may have no outcome, and nobody looking after it, before it counts as lost. */
const LOST_MS = 15_000;
const POLL_MS = 200;

/** A kill switch that was engaged and lifted again between two looks still ends the day. */
const wasKilled = (root: Root, { opened_at }: DayFile): boolean =>
  isKillSwitchEngaged(root) ||
  readAudit(root).lines.some(({ event, at }) => event === 'kill_switch_engaged' && Date.parse(at) >= opened_at);

function endingBefore(root: Root, day: DayFile): DayEnding | undefined {
  if (wasKilled(root, day)) return KILLED;
  if (wasCancelled(root, day.id)) return CANCELLED;
  return Date.now() > day.until ? stoppedDay('it was held up for too long with no worker') : undefined;
}

/** When a run's workflow is gone, its guard or the failsafe is still restoring, and that is waited for. */
export async function resultFromRoot(root: Root, { run_id, target }: Turn): Promise<TurnResult> {
  for (let tendedAt = Date.now(); ; await sleep(POLL_MS)) {
    const { outcome, current } = whereabouts(root, run_id);
    if (outcome) return briefOf(outcome);
    const isInFlight = current?.run_id === run_id;
    if (isInFlight && !current.stranded) tendedAt = Date.now();
    if (Date.now() - tendedAt > LOST_MS) return lostRun(target, isInFlight);
  }
}

export const withResult = (turns: Turn[], runId: string, result: TurnResult): Turn[] =>
  turns.map((turn) => (turn.run_id === runId ? { ...turn, result } : turn));

export const turnActivities = ({ root }: WorkerContext): TurnActivities => ({
  async beginTurn(id, runId) {
    const day = ownDay(root, id);
    const planned = day?.plan[day.turns.findIndex(({ run_id }) => run_id === runId)];
    if (!day || !planned) return { ending: stoppedDay('its workflow was reset, or its file is gone') };
    const ending = endingBefore(root, day);
    if (ending) return { ending };

    const { target, card } = planned;
    advance(root, day, { phase: 'running', current: runId }, card ? longestRunMs(card) : 0);
    const [problem] = [...problemsOf(loadRegistry(root), [target]), ...loadSettings(root).problems];
    if (!problem) return { ending: null };
    const refusal = { outcome: 'refused', target, gate: 'enrolled', reason: describeProblem(problem) } as const;
    await auditRefusal(root, refusal, runId, day.requested_by);
    return { ending: null, refusal };
  },

  async endTurn(id, turn, how) {
    const result = typeof how === 'string' ? await resultFromRoot(root, turn) : how;
    const day = ownDay(root, id);
    if (day) writeDay(root, { ...day, current: null, turns: withResult(day.turns, turn.run_id, result) });
    const brokenOff = how === 'broken_off' ? stoppedDay(`the run of ${turn.target} was broken off`) : null;
    return { result, ending: endingAfter(turn.target, result) ?? brokenOff };
  },
});
