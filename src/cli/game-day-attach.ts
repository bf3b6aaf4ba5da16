// This module starts a game day from the command line, and follows it to its end in one live view.

import { setTimeout as sleep } from 'node:timers/promises';
import {
  askWorker,
  type Connected,
  type DayHandle,
  explain,
  newRunId,
  queryStatus,
  requireWorker,
  startDay,
} from '../client.js';
import { noteCancelled, readDay } from '../game-days/day-file.js';
import { dayNarration, dayPlanScreen } from '../game-days/day-screens.js';
import { dayAnnouncement } from '../game-days/day-words.js';
import { briefOf, type Day, type DayStatus, dayTerms, lostRun, stoppedDay } from '../game-days/day.js';
import type { Selected } from '../game-days/select-targets.js';
import { askRoot } from '../library/ask.js';
import { WAITING_POLL_MS } from '../library/follow.js';
import { signRequest } from '../library/sign-request.js';
import { CANCEL_MS } from '../library/start-run.js';
import { waitFor } from '../platform/clock.js';
import { printProgress } from '../platform/output.js';
import type { Root } from '../platform/root.js';
import { warning } from '../platform/screen.js';
import { stopRun } from '../run/rescue.js';
import type { Outcome, RunStatus } from '../run/run-request.js';
import { EXIT, SmithError } from '../shared/errors.js';
import { plural } from '../shared/text.js';
import { isControl } from '../zones/keys.js';
import { type Detached, NOT_ALLOWED, type RunOptions, whileAttached } from './attach.js';
import { osUser } from './context.js';
import { approvalPrompt, followInView, type Viewing } from './follow.js';
import { LiveView } from './live-view.js';
import { type EndedDay, withOutcomes } from './outcome.js';
import { mayPost } from './prompts.js';

const POLL_MS = 250;
/** Long enough for a worker to be started again. */
const LOST_MS = 60_000;

const LOST = new SmithError('The game day is out of reach. "smith status" shows what is in flight.');

export interface FollowingDay extends Omit<Viewing, 'handle' | 'onStatus'> {
  handle: DayHandle;
  /** Returns true to stop following. */
  onStatus: (status: DayStatus) => boolean;
  /** Ends the day. With this, a day that is out of reach is given up, and what it had done is still summed up. */
  giveUp?: () => Promise<void>;
}

/** Undefined while the run is out of reach, since the next worker may carry on with it. */
async function followRun(
  { root, connected, view, onInterrupt }: FollowingDay,
  runId: string,
): Promise<Outcome | undefined> {
  const handle = connected.client.workflow.getHandle(runId);
  const onStatus = (status: RunStatus): boolean => {
    view.update(status);
    return false;
  };
  try {
    return await followInView({ root, connected, handle, view, onStatus, onInterrupt });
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
  const { root, connected, handle, view, onStatus, onInterrupt, giveUp } = following;
  const id = handle.workflowId;
  const prompt = approvalPrompt(handle, view, onInterrupt);
  const end: { day?: Day; error?: unknown } = {};
  const ended = handle.result().then(
    (day) => void (end.day = day),
    (error: unknown) => void (end.error = error),
  );
  const seen = new Map<string, Outcome>();
  const outcomeOf = async (runId: string): Promise<Outcome | null> =>
    seen.get(runId) ??
    (await askRoot(root, 'whereabouts', runId)).outcome ??
    // Control believes only its own files.
    (root && isControl(root)
      ? null
      : (connected.client.workflow.getHandle(runId).result() as Promise<Outcome>).catch(() => null));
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
        const kept = await askRoot(root, 'gameDay', null).catch(() => null);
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

/** Only the worker knows whether Slack is set up. */
async function mayAnnounce(connected: Connected, targets: string[]): Promise<boolean> {
  const { plan, channel } = await askWorker(connected, 'select', { targets });
  return channel === null || mayPost(dayAnnouncement(plan), channel);
}

async function tellRoot(root: Root, id: string): Promise<void> {
  noteCancelled(root, id);
  const day = readDay(root);
  if (day?.id === id && day.current) await stopRun(root, day.current, { reason: 'cancelled' });
}

/** The root is told as well as Temporal, which the fault may have cut off. */
async function cancel(root: Root | undefined, { client }: Connected, handle: DayHandle): Promise<void> {
  await Promise.allSettled([
    root && tellRoot(root, handle.workflowId),
    client.withDeadline(Date.now() + CANCEL_MS, () => handle.cancel()),
  ]);
}

export async function startAndFollowDay(
  options: RunOptions,
  root: Root | undefined,
  connected: Connected,
  selected: Selected,
): Promise<EndedDay | Detached> {
  const id = newRunId('game-day');
  const targets = selected.plan.map(({ target }) => target);
  const valid = selected.plan.flatMap(({ target, card }) => (card ? [target] : []));
  if (options.yes) await requireWorker(connected);
  else if (!(await mayAnnounce(connected, valid))) {
    const turns = targets.map((target) => ({ target, run_id: id, result: null }));
    return withOutcomes({ id, turns, ending: { ...NOT_ALLOWED, exit_code: EXIT.refused } }, () =>
      Promise.resolve(null),
    );
  }

  const signed = await signRequest(options.key, id, selected, printProgress);
  const view = new LiveView();
  const starting = startDay(connected, id, { targets, requested_by: osUser(), signed }).catch((error: unknown) =>
    Promise.reject(explain(error)),
  );
  const giveUp = (): Promise<void> =>
    starting.then(
      (handle) => cancel(root, connected, handle),
      () => undefined,
    );
  let isShown = options.json === true || options.detach === true;
  const { result, wasInterrupted } = await whileAttached(view, giveUp, async (interrupts) => {
    const onStatus = ({ plan }: DayStatus): boolean => {
      if (plan.length === 0) return false;
      if (!isShown) view.show(dayPlanScreen(plan));
      isShown = true;
      return options.detach === true && !interrupts.wasInterrupted();
    };
    const { onInterrupt } = interrupts;
    return followDay({ root, connected, handle: await starting, view, onStatus, onInterrupt, giveUp });
  });
  return result ?? { detached: id, wasInterrupted };
}
