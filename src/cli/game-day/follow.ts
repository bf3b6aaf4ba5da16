// This module follows a game day to its end, in one live view that shows each of its runs in turn.
import { setTimeout as sleep } from 'node:timers/promises';
import { readDay } from '../../adapters/game-day/day-file.js';
import { findRoot } from '../../adapters/root/root.js';
import { waitFor } from '../../adapters/system/wait.js';
import { type DayHandle, queryStatus } from '../../client.js';
import { EXIT, SmithError } from '../../domain/errors.js';
import { briefOf, type Day, type DayStatus, lostRun, stoppedDay } from '../../domain/game-day/day.js';
import { dayTerms } from '../../domain/game-day/plan.js';
import type { Outcome, RunStatus } from '../../domain/run.js';
import { plural } from '../../domain/text.js';
import { approvalPrompt } from '../approval-prompt.js';
import { ask } from '../ask.js';
import { follow, type Following, WAITING_POLL_MS } from '../follow.js';
import { dayNarration } from '../render/game-day.js';
import { warning } from '../render/screen.js';
import { type EndedDay, withOutcomes } from './summary.js';

const POLL_MS = 250;
/** Long enough for a worker to be started again. */
const LOST_MS = 60_000;

const LOST = new SmithError('The game day is out of reach. "smith status" shows what is in flight.');

export interface FollowingDay extends Omit<Following, 'handle' | 'onStatus'> {
  handle: DayHandle;
  /** Returns true to stop following. */
  onStatus: (status: DayStatus) => boolean;
  /** Ends the day. With this, a day that is out of reach is given up, and what it had done is still summed up. */
  giveUp?: () => Promise<void>;
}

/** Undefined while the run is out of reach, since the next worker may carry on with it. */
async function followRun(
  { options, connected, view, onInterrupt }: FollowingDay,
  runId: string,
): Promise<Outcome | undefined> {
  const handle = connected.client.workflow.getHandle(runId);
  const onStatus = (status: RunStatus): boolean => {
    view.update(status);
    return false;
  };
  try {
    return await follow({ options, connected, handle, view, onStatus, onInterrupt });
  } catch (error) {
    if (error instanceof SmithError && error.exitCode === EXIT.unrecovered) throw error;
    return undefined;
  }
}

function givenUp({ id, turns, current }: DayStatus, seen: Map<string, Outcome>): Day {
  const known = turns.map((turn) => {
    const outcome = seen.get(turn.run_id);
    if (turn.result || turn.run_id !== current) return turn;
    return { ...turn, result: outcome ? briefOf(outcome) : lostRun(turn.target, false) };
  });
  return { id, turns: known, ending: stoppedDay('no worker answered for a minute') };
}

export async function followDay(following: FollowingDay): Promise<EndedDay | undefined> {
  const { options, connected, handle, view, onStatus, onInterrupt, giveUp } = following;
  const id = handle.workflowId;
  const root = findRoot(options.root);
  const prompt = approvalPrompt(handle, view, onInterrupt);
  const end: { day?: Day; error?: unknown } = {};
  const ended = handle.result().then(
    (day) => void (end.day = day),
    (error: unknown) => void (end.error = error),
  );
  const seen = new Map<string, Outcome>();
  const outcomeOf = async (runId: string): Promise<Outcome | null> =>
    seen.get(runId) ??
    (await ask(options, 'whereabouts', runId)).outcome ??
    (connected.client.workflow.getHandle(runId).result() as Promise<Outcome>).catch(() => null);
  const isStillWaiting = (): boolean => root !== undefined && readDay(root)?.phase === 'awaiting_approval';

  const said = new Set<string>();
  let last: DayStatus | undefined;
  let seenAt = performance.now();
  try {
    for (;;) {
      const { day, error } = end;
      const status = error ? undefined : await queryStatus<DayStatus>(connected, id).catch(() => undefined);
      if (status) {
        [last, seenAt] = [status, performance.now()];
        if (onStatus(status)) return undefined;
        for (const line of dayNarration(status)) if (!said.has(line) && said.add(line)) view.say(line);
        const { phase, plan, requested_by: requester } = status;
        const question = `Inject the faults of ${plural(plan.length, 'target')}, one at a time?`;
        prompt(phase === 'awaiting_approval' && { question, terms: dayTerms(plan), requester });
      }
      if (day) return await withOutcomes(day, outcomeOf);
      if (status?.current && !seen.has(status.current)) {
        const outcome = await followRun(following, status.current);
        if (outcome) seen.set(status.current, outcome);
        if (outcome) view.reset();
        seenAt = performance.now();
      } else if (!status) {
        // A worker closes a day that was terminated, once its run has restored.
        const kept = await ask(options, 'gameDay', null).catch(() => null);
        if (kept?.id === id && kept.phase === 'done') return await withOutcomes(kept, outcomeOf);
        if (!error)
          view.say(warning('The game day is out of reach. It goes on if a worker comes back within a minute.'));
        if (performance.now() - seenAt > LOST_MS) {
          if (!giveUp || !last) throw LOST;
          await giveUp();
          return await withOutcomes(givenUp(last, seen), outcomeOf);
        }
      }
      await (error ? sleep(POLL_MS) : Promise.race([ended, sleep(POLL_MS)]));
      if (status?.phase !== 'awaiting_approval') continue;
      await waitFor(() => end.day ?? end.error ?? !isStillWaiting(), WAITING_POLL_MS, POLL_MS);
      seenAt = performance.now();
    }
  } finally {
    prompt(false);
  }
}
