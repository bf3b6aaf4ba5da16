// This module holds a game day's activities: its opening, the turn of each run, and its closing.

import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure } from '@temporalio/client';
import { runIdInDay } from '../approvals/statements.js';
import type { Decision } from '../approvals/terms.js';
import { takeRequest } from '../approvals/two-signers.js';
import { appendAudit, appendFromWorkflow, readAudit } from '../evidence/audit-log.js';
import { scriptsReader } from '../faults/scripts/pinned-scripts.js';
import { type DayFile, readDay, wasCancelled, writeDay } from '../game-days/day-file.js';
import { dayAnnouncement, dayClosing } from '../game-days/day-words.js';
import {
  briefOf,
  CANCELLED,
  type Day,
  type DayEnding,
  type DayRequest,
  type DayStatus,
  dayTerms,
  definitionsOf,
  endingAfter,
  KILLED,
  lostRun,
  MAX_DAY_TARGETS,
  type Planned,
  planObjection,
  refusedDay,
  stoppedDay,
  type Turn,
  type TurnResult,
} from '../game-days/day.js';
import { planOf, problemsOf } from '../game-days/select-targets.js';
import { outcomeOfRun, whereabouts } from '../journal/current-run.js';
import { isKillSwitchEngaged } from '../journal/kill-switch.js';
import type { Root } from '../platform/root.js';
import { isRunning } from '../platform/temporal/control-client.js';
import { describeProblem } from '../platform/yaml/problem.js';
import { readRegistryAhead } from '../registry/read-ahead.js';
import { loadRegistry } from '../registry/registry.js';
import { loadSettings } from '../registry/settings.js';
import { killSwitchCheck } from '../run/gates.js';
import { auditRefusal } from '../run/publish.js';
import { longestRunMs, type TurnedAway } from '../run/run-request.js';
import { postToSlack, slackIsSetUp } from '../run/slack-post.js';
import { safeMessage } from '../shared/errors.js';
import { claimTurn, currentExecution, type WorkerContext } from './worker-context.js';

/** Nobody expects a fault from a day that has sat this much longer than its last step could take. */
const PATIENCE_MS = 15 * 60_000;

/** Undefined for a day that never opened or is over, and for a reset, which may not go on with what another began. */
function ownDay(root: Root, id: string): DayFile | undefined {
  const day = readDay(root);
  return day?.id === id && day.execution === currentExecution() && day.phase !== 'done' ? day : undefined;
}

function drivenDay(root: Root, id: string): DayFile {
  const day = ownDay(root, id);
  if (!day) throw ApplicationFailure.nonRetryable('The game day is over.');
  return day;
}

/** `longestMs` is how long the step that now begins may take. */
function advance(root: Root, day: DayFile, changes: Partial<DayFile>, longestMs = 0): void {
  const since = Date.now();
  writeDay(root, { ...day, ...changes, since, until: since + longestMs + PATIENCE_MS });
}

type Opened = Pick<DayStatus, 'turns' | 'ending'> &
  Partial<Pick<DayStatus, 'plan' | 'link' | 'requested_by' | 'to_sign'>>;

export interface OpeningActivities {
  openDay(this: void, id: string, request: DayRequest, isLate: boolean): Promise<Opened>;
  announceDay(this: void, id: string): Promise<'slack' | 'printed_only' | DayEnding>;
  awaitDayApproval(this: void, id: string): Promise<void>;
  auditDayDecision(this: void, id: string, decision: Decision): Promise<void>;
}

const TOO_LATE = 'No worker took this game day up in time, and one is never made up late. Start it again.';

export function openingActivities(context: WorkerContext): OpeningActivities {
  const { root } = context;

  /** Each run checks every gate in its turn. These are the ones that would turn all of them away. */
  async function objectionTo(id: string, plan: Planned[], turns: Turn[]): Promise<DayEnding | undefined> {
    const killSwitch = killSwitchCheck(root);
    if (!killSwitch.passed) return refusedDay('kill_switch', killSwitch.detail);
    const [problem] = [...loadRegistry(root).problems, ...loadSettings(root).problems];
    if (problem) return refusedDay('enrolled', describeProblem(problem));
    const objection = plan.length === 0 ? 'The game day names no target.' : planObjection(plan);
    if (objection) return refusedDay('game_day', objection);
    const latest = readDay(root);
    const isReused = latest?.id === id && latest.execution !== currentExecution();
    if (isReused || turns.some(({ run_id }) => outcomeOfRun(root, run_id)))
      return refusedDay('game_day', `A game day has had the id ${id} already. Use another.`);
    const obstacle = await claimTurn(context, id);
    return obstacle
      ? refusedDay('concurrency', `${obstacle.run_id} is in flight or not recovered. See "smith status".`)
      : undefined;
  }

  return {
    async openDay(id, request, isLate) {
      const execution = currentExecution();
      await readRegistryAhead(root);
      const registry = loadRegistry(root);
      const plan = planOf(registry, request.targets);
      const turns = plan
        .slice(0, MAX_DAY_TARGETS)
        .map(({ target }) => ({ target, run_id: runIdInDay(id, target), result: null }));
      const ending = isLate ? refusedDay('expired', TOO_LATE) : await objectionTo(id, plan, turns);
      if (ending) return { turns, ending };

      const terms = dayTerms(plan);
      const to_sign = terms?.signed ? { definitions: definitionsOf(plan), execution } : null;
      const signatures = to_sign && takeRequest(root, { id, ...to_sign, approvers: terms?.approvers }, request.signed);
      if (typeof signatures === 'string') return { turns, ending: refusedDay('approval', signatures) };

      const requested_by = signatures?.request?.by ?? request.requested_by;
      const definitions = definitionsOf(plan).map(({ target, definition_hash }) => `${target} ${definition_hash}`);
      await appendAudit(
        root,
        { event: 'game_day', run_id: id, by: requested_by, definitions },
        { key: `day:${execution}` },
      );
      const scriptsOf = scriptsReader(root);
      const planned = registry.targets.filter((target) => request.targets.includes(target.id));
      const now = Date.now();
      writeDay(root, {
        id,
        execution,
        plan,
        turns,
        requested_by,
        shown_files: Object.fromEntries(planned.map((target) => [target.id, scriptsOf(target).shownDigests])),
        opened_at: now,
        phase: 'announcing',
        since: now,
        until: now + PATIENCE_MS,
        announced: 'not_reached',
        approval: null,
        current: null,
        ending: null,
      });
      return { plan, turns, ending: null, requested_by, to_sign, link: context.linkTo(id, execution) };
    },

    async announceDay(id) {
      const day = drivenDay(root, id);
      const announced = slackIsSetUp() ? 'slack' : 'printed_only';
      try {
        const link = context.linkTo(id, day.execution);
        const text = dayAnnouncement(day.plan, { id, requestedBy: day.requested_by, link });
        if (announced === 'slack' && day.announced !== 'slack')
          await postToSlack(loadSettings(root).settings.slack, root.home, text);
      } catch (error) {
        const reason = `The announcement could not be posted, and no run goes unannounced. ${safeMessage(error)}`;
        return refusedDay('announcement', reason);
      }
      writeDay(root, { ...day, announced });
      return announced;
    },

    awaitDayApproval(id) {
      const day = drivenDay(root, id);
      advance(root, day, { phase: 'awaiting_approval' }, (dayTerms(day.plan)?.timeout_seconds ?? 0) * 1000);
      return Promise.resolve();
    },

    async auditDayDecision(id, { event, by, reason }) {
      const day = drivenDay(root, id);
      // An approval gets a line for each target when its turn comes. After a decline, none will.
      for (const target of event === 'approval' ? [null] : day.turns.map((turn) => turn.target))
        await appendFromWorkflow(
          root,
          { event, target, run_id: id, by, reason },
          { key: `decision:${day.execution}:${target}` },
        );
      if (event === 'approval') advance(root, day, { phase: 'running', approval: { by, reason } });
    },
  };
}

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
async function resultFromRoot(root: Root, { run_id, target }: Turn): Promise<TurnResult> {
  for (let tendedAt = Date.now(); ; await sleep(POLL_MS)) {
    const { outcome, current } = whereabouts(root, run_id);
    if (outcome) return briefOf(outcome);
    const isInFlight = current?.run_id === run_id;
    if (isInFlight && !current.stranded) tendedAt = Date.now();
    if (Date.now() - tendedAt > LOST_MS) return lostRun(target, isInFlight);
  }
}

const withResult = (turns: Turn[], runId: string, result: TurnResult): Turn[] =>
  turns.map((turn) => (turn.run_id === runId ? { ...turn, result } : turn));

export const turnActivities = ({ root }: WorkerContext): TurnActivities => ({
  async beginTurn(id, runId) {
    await readRegistryAhead(root);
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

export interface DayClosingActivities {
  closeDay(this: void, day: Day, requestedBy: string): Promise<void>;
}

/** Temporal Cloud bills each call, so a day that only waits for its approval is asked about rarely. */
const LOOK_MS = { waiting: 30_000, running: 3000 };

/** A decline has its own line. A target that was never reached for any other reason gets one here. */
async function auditUnreached(root: Root, { turns, ending }: Day, by: string): Promise<void> {
  if (ending?.outcome !== 'refused') return;
  for (const { target, run_id, result } of turns)
    if (!result) await auditRefusal(root, { ...ending, target }, run_id, by);
}

/** A failure of Slack here changes nothing else. */
async function finish(root: Root, file: DayFile, day: Day): Promise<void> {
  if (file.announced === 'slack')
    await postToSlack(loadSettings(root).settings.slack, root.home, dayClosing(day)).catch(() => undefined);
  if (readDay(root)?.execution === file.execution)
    writeDay(root, { ...file, ...day, phase: 'done', since: Date.now(), current: null });
}

export const dayClosingActivities = ({ root }: WorkerContext): DayClosingActivities => ({
  async closeDay(day, requestedBy) {
    await auditUnreached(root, day, requestedBy);
    const file = ownDay(root, day.id);
    if (file) await finish(root, file, day);
  },
});

/** The run that was live restores by itself, and its result is waited for. */
async function closeAbandoned(root: Root, seen: DayFile): Promise<void> {
  const live = seen.turns.find(({ run_id }) => run_id === seen.current);
  const turns = live ? withResult(seen.turns, live.run_id, await resultFromRoot(root, live)) : seen.turns;
  // Its workflow, or another worker, may have closed it in the meantime.
  const file = readDay(root);
  if (file?.execution !== seen.execution || file.phase === 'done') return;
  const day = { id: file.id, turns, ending: stoppedDay('its workflow was terminated or lost') };
  await auditUnreached(root, day, file.requested_by);
  await finish(root, file, day);
}

/** A task for a worker to repeat. */
export function dayCloser({ root, client }: WorkerContext): () => Promise<void> {
  let lookedAt = -Infinity;
  return async () => {
    const day = readDay(root);
    if (!day || day.phase === 'done') return;
    if (performance.now() - lookedAt < (day.phase === 'awaiting_approval' ? LOOK_MS.waiting : LOOK_MS.running)) return;
    lookedAt = performance.now();
    if (!(await isRunning(client, day.id, day.execution))) await closeAbandoned(root, day);
  };
}
