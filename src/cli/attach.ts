// This module starts a run from the command line and stays attached to it, so that Ctrl-C can abort it.

import type { Root } from '../adapters/root/root.js';
import { askWorker, type Connected, explain, requireWorker, type RunHandle, startRun } from '../client.js';
import { EXIT, SmithError } from '../domain/errors.js';
import { announcement } from '../domain/messages.js';
import type { Outcome, Preflight, RunRequest, RunStatus } from '../domain/run.js';
import { stopRun } from '../run/rescue.js';
import type { GlobalOptions } from './context.js';
import { follow } from './follow.js';
import { LiveView } from './live-view.js';
import { canPrompt, confirmDraft } from './prompts.js';
import { preflightScreen } from './render/run.js';
import { warning } from './render/screen.js';
import { ECHO_MS } from './serve.js';

export interface RunOptions extends GlobalOptions {
  yes?: boolean;
  detach?: boolean;
  junit?: string;
}

export type Ended =
  | { outcome: Outcome; preflight?: Preflight | null; isCommented?: boolean }
  | { detached: string; wasInterrupted: boolean };

const CANCEL_MS = 3000;

/** Only the worker knows whether Slack is set up. A run that its gates would refuse is not asked about. */
async function mayAnnounce(connected: Connected, target: string): Promise<boolean> {
  const { preflight, channel } = await askWorker(connected, 'preview', target);
  if (channel === null || !preflight.card || (preflight.refusal && canPrompt())) return true;
  if (canPrompt()) return confirmDraft(announcement(preflight.card), channel);
  throw new SmithError(
    `This run posts to ${channel} in Slack, and there is no terminal to ask. Add --yes to allow its messages.`,
    EXIT.usage,
  );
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
  request: RunRequest,
): Promise<Ended> {
  if (options.yes) await requireWorker(connected);
  else if (!(await mayAnnounce(connected, request.target))) {
    return {
      outcome: {
        outcome: 'declined',
        target: request.target,
        gate: 'announcement',
        reason: 'The announcement was not allowed.',
      },
    };
  }

  const view = new LiveView();
  const starting = startRun(connected, request).catch((error: unknown) => Promise.reject(explain(error)));
  let cancelling: Promise<unknown> | undefined;
  let interruptedAt = 0;
  let onInterrupt = (): void => undefined;
  const abandoned = new Promise<undefined>((leave) => {
    onInterrupt = (): void => {
      if (cancelling) return void (Date.now() - interruptedAt > ECHO_MS && cancelling.then(() => leave(undefined)));
      interruptedAt = Date.now();
      view.say(warning('Aborting, and waiting for the restore. Interrupt again to detach; the restore goes on.'));
      cancelling = starting.then(
        (handle) => cancel(root, connected, handle),
        () => undefined,
      );
    };
  });
  process.on('SIGINT', onInterrupt).on('SIGTERM', onInterrupt).on('SIGHUP', onInterrupt);

  let last: RunStatus | undefined;
  const onStatus = (status: RunStatus): boolean => {
    const isAdmitted = status.preflight?.refusal === null;
    if (status.preflight && isAdmitted && !last?.preflight && !options.json && !options.detach) {
      view.show(preflightScreen(status.preflight, 'LIVE'));
    }
    last = status;
    if (!options.detach) view.update(status);
    return isAdmitted && options.detach === true && !cancelling;
  };
  try {
    const handle = await starting;
    const outcome = await Promise.race([
      follow({ options, connected, handle, view, onStatus, onInterrupt }),
      abandoned,
    ]).catch(async (error: unknown) => {
      // Nothing may stay queued to inject once the operator has been told that the run failed.
      await cancel(root, connected, handle);
      throw error;
    });
    return outcome
      ? { outcome, preflight: last?.preflight, isCommented: last?.ticket_commented }
      : { detached: handle.workflowId, wasInterrupted: Boolean(cancelling) };
  } finally {
    view.close();
    process.off('SIGINT', onInterrupt).off('SIGTERM', onInterrupt).off('SIGHUP', onInterrupt);
  }
}
