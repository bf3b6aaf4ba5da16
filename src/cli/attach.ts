// This module starts a run from the command line and stays attached to it, so that Ctrl-C can abort it.

import type { Root } from '../adapters/root/root.js';
import { askWorker, type Connected, explain, requireWorker, type RunHandle, startRun } from '../client.js';
import { announcement } from '../domain/messages.js';
import type { Outcome, Preflight, RunRequest, RunStatus } from '../domain/run.js';
import { stopRun } from '../run/rescue.js';
import { follow } from './follow.js';
import type { SelectionOptions } from './game-day/selection.js';
import { whileAttached } from './interrupts.js';
import { LiveView } from './live-view.js';
import { canPrompt, mayPost } from './prompts.js';
import { preflightScreen } from './render/run.js';

export interface RunOptions extends SelectionOptions {
  yes?: boolean;
  detach?: boolean;
  junit?: string;
  key?: string;
}

export interface Ended {
  outcome: Outcome;
  preflight?: Preflight | null;
  isCommented?: boolean;
}

export interface Detached {
  detached: string;
  wasInterrupted: boolean;
}

export const CANCEL_MS = 3000;

export const NOT_ALLOWED = {
  outcome: 'declined',
  gate: 'announcement',
  reason: 'The announcement was not allowed.',
} as const;

/** Only the worker knows whether Slack is set up. A run that its gates would refuse is not asked about. */
async function mayAnnounce(connected: Connected, target: string): Promise<boolean> {
  const { preflight, channel } = await askWorker(connected, 'preview', target);
  if (channel === null || !preflight.card || (preflight.refusal && canPrompt())) return true;
  return mayPost(announcement(preflight.card), channel);
}

/** The root is told as well as Temporal, which the fault may have cut off. */
async function cancel(root: Root | undefined, { client }: Connected, handle: RunHandle): Promise<void> {
  await Promise.allSettled([
    root && stopRun(root, handle.workflowId, { reason: 'cancelled' }),
    client.withDeadline(Date.now() + CANCEL_MS, () => handle.cancel()),
  ]);
}

/** Starts a run and follows it. The first Ctrl-C aborts it, and the second leaves it to finish alone. */
export async function startAndFollow(
  options: RunOptions,
  root: Root | undefined,
  connected: Connected,
  id: string,
  request: RunRequest,
): Promise<Ended | Detached> {
  if (options.yes) await requireWorker(connected);
  else if (!(await mayAnnounce(connected, request.target)))
    return { outcome: { ...NOT_ALLOWED, target: request.target } };

  const view = new LiveView();
  const starting = startRun(connected, request, id).catch((error: unknown) => Promise.reject(explain(error)));
  const abort = (): Promise<void> =>
    starting.then(
      (handle) => cancel(root, connected, handle),
      () => undefined,
    );
  let last: RunStatus | undefined;
  const { result: outcome, wasInterrupted } = await whileAttached(view, abort, async (interrupts) => {
    const onStatus = (status: RunStatus): boolean => {
      const isAdmitted = status.preflight?.refusal === null;
      if (status.preflight && isAdmitted && !last?.preflight && !options.json && !options.detach) {
        view.show(preflightScreen(status.preflight, 'LIVE'));
      }
      last = status;
      if (!options.detach) view.update(status);
      return isAdmitted && options.detach === true && !interrupts.wasInterrupted();
    };
    return follow({ options, connected, handle: await starting, view, onStatus, onInterrupt: interrupts.onInterrupt });
  });
  return outcome
    ? { outcome, preflight: last?.preflight, isCommented: last?.ticket_commented }
    : { detached: id, wasInterrupted };
}
