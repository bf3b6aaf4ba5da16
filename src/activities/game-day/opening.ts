// This module holds the activities that come before a game day's first run: its plan, announcement and approval.
import { describeProblem } from '../../adapters/config/problem.js';
import { loadRegistry } from '../../adapters/config/registry.js';
import { loadSettings } from '../../adapters/config/settings.js';
import { appendAudit } from '../../adapters/evidence/audit-log.js';
import { readDay, writeDay } from '../../adapters/game-day/day-file.js';
import { planOf } from '../../adapters/game-day/select.js';
import { outcomeOfRun } from '../../adapters/run/current.js';
import { takeRequest } from '../../adapters/signing/two-signers.js';
import { postToSlack, slackIsSetUp } from '../../adapters/slack/post.js';
import type { Decision } from '../../domain/answers.js';
import { runIdInDay } from '../../domain/approval/signatures.js';
import { safeMessage } from '../../domain/errors.js';
import { type DayEnding, type DayRequest, type DayStatus, refusedDay, type Turn } from '../../domain/game-day/day.js';
import { dayTerms, definitionsOf, MAX_DAY_TARGETS, type Planned, planObjection } from '../../domain/game-day/plan.js';
import { dayAnnouncement } from '../../domain/game-day/words.js';
import { killSwitchCheck } from '../../run/gates.js';
import { currentExecution, type WorkerContext } from '../context.js';
import { claimTurn } from '../turn.js';
import { advance, drivenDay, PATIENCE_MS } from './progress.js';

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
      const plan = planOf(loadRegistry(root), request.targets);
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
      const now = Date.now();
      writeDay(root, {
        id,
        execution,
        plan,
        turns,
        requested_by,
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
        await appendAudit(
          root,
          { event, target, run_id: id, by, reason },
          { key: `decision:${day.execution}:${target}` },
        );
      if (event === 'approval') advance(root, day, { phase: 'running', approval: { by, reason } });
    },
  };
}
