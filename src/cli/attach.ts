// This module keeps the command line attached to a run, so that Ctrl-C aborts it.

import { askWorker, type Connected } from '../client.js';
import { type Ended, endedWith, type StartedRun } from '../library/start-run.js';
import { warning } from '../platform/screen.js';
import { announcement } from '../run/messages.js';
import type { RunStatus, TurnedAway } from '../run/run-request.js';
import { LiveView } from './live-view.js';
import { canPrompt, mayPost } from './prompts.js';
import type { SelectionOptions } from './selection.js';
import { ECHO_MS } from './serve.js';

export interface Interrupts {
  /** For a prompt, which takes Ctrl-C for itself. */
  onInterrupt: () => void;
  wasInterrupted: () => boolean;
}

/** `work` gives undefined to leave the run going. `cancel` must not throw. */
export async function whileAttached<T>(
  view: LiveView,
  cancel: () => Promise<void>,
  work: (interrupts: Interrupts) => Promise<T | undefined>,
): Promise<{ result: T | undefined; wasInterrupted: boolean }> {
  let cancelling: Promise<void> | undefined;
  let interruptedAt = 0;
  let onInterrupt = (): void => undefined;
  const abandoned = new Promise<undefined>((leave) => {
    onInterrupt = (): void => {
      if (cancelling) return void (Date.now() - interruptedAt > ECHO_MS && cancelling.then(() => leave(undefined)));
      interruptedAt = Date.now();
      view.say(warning('Aborting, and waiting for the restore. Interrupt again to detach; the restore goes on.'));
      cancelling = cancel();
    };
  });
  const wasInterrupted = (): boolean => cancelling !== undefined;
  process.on('SIGINT', onInterrupt).on('SIGTERM', onInterrupt).on('SIGHUP', onInterrupt);
  try {
    const result = await Promise.race([work({ onInterrupt, wasInterrupted }), abandoned]);
    return { result, wasInterrupted: wasInterrupted() };
  } catch (error) {
    // Nothing may stay queued to inject once the operator has been told that the run failed.
    await cancel();
    throw error;
  } finally {
    view.close();
    process.off('SIGINT', onInterrupt).off('SIGTERM', onInterrupt).off('SIGHUP', onInterrupt);
  }
}

export interface RunOptions extends SelectionOptions {
  yes?: boolean;
  detach?: boolean;
  junit?: string;
  key?: string;
}

export interface Detached {
  detached: string;
  wasInterrupted: boolean;
}

export const NOT_ALLOWED = {
  outcome: 'declined',
  gate: 'announcement',
  reason: 'The announcement was not allowed.',
} as const;

/** Only the worker knows whether Slack is set up. A run that its gates would refuse is not asked about. */
export async function askToAnnounce(connected: Connected, target: string): Promise<TurnedAway | undefined> {
  const { preflight, channel } = await askWorker(connected, 'preview', target);
  if (channel === null || !preflight.card || (preflight.refusal && canPrompt())) return undefined;
  return (await mayPost(announcement(preflight.card), channel)) ? undefined : { ...NOT_ALLOWED, target };
}

/** The first Ctrl-C aborts the run, and the second leaves it to finish alone. */
export async function attach(options: RunOptions, run: StartedRun): Promise<Ended | Detached> {
  const view = new LiveView();
  let last: RunStatus | undefined;
  const { result: outcome, wasInterrupted } = await whileAttached(view, run.cancel, async (interrupts) => {
    const accepted = await run.accepted;
    // These load while the worker checks the gates. An upgrade may take the files away before the outcome is printed.
    const [{ followInView }, { preflightScreen }] = await Promise.all([
      import('./follow.js'),
      import('../run/run-screens.js'),
      import('./outcome.js'),
    ]);
    const onStatus = (status: RunStatus): boolean => {
      const isAdmitted = status.preflight?.refusal === null;
      if (status.preflight && isAdmitted && !last?.preflight && !options.json && !options.detach) {
        view.show(preflightScreen(status.preflight, 'LIVE'));
      }
      last = status;
      if (!options.detach) view.update(status);
      return isAdmitted && options.detach === true && !interrupts.wasInterrupted();
    };
    return followInView({ ...accepted, view, onStatus, onInterrupt: interrupts.onInterrupt });
  });
  return outcome ? endedWith(outcome, last) : { detached: run.id, wasInterrupted };
}
