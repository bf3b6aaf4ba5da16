// This module starts a game day from the command line and stays attached to it, so that Ctrl-C can end it.
import { noteCancelled, readDay } from '../../adapters/game-day/day-file.js';
import type { Selected } from '../../adapters/game-day/select.js';
import type { Root } from '../../adapters/root/root.js';
import { askWorker, type Connected, type DayHandle, explain, newRunId, requireWorker, startDay } from '../../client.js';
import { EXIT } from '../../domain/errors.js';
import type { DayStatus } from '../../domain/game-day/day.js';
import { dayAnnouncement } from '../../domain/game-day/words.js';
import { stopRun } from '../../run/rescue.js';
import { CANCEL_MS, type Detached, NOT_ALLOWED, type RunOptions } from '../attach.js';
import { osUser } from '../context.js';
import { whileAttached } from '../interrupts.js';
import { LiveView } from '../live-view.js';
import { mayPost } from '../prompts.js';
import { dayPlanScreen } from '../render/game-day.js';
import { signRequest } from '../sign-request.js';
import { followDay } from './follow.js';
import { type EndedDay, withOutcomes } from './summary.js';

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

  const signed = await signRequest(options.key, id, selected);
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
    return followDay({ options, connected, handle: await starting, view, onStatus, onInterrupt, giveUp });
  });
  return result ?? { detached: id, wasInterrupted };
}
