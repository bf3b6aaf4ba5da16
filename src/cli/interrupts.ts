// This module gives Ctrl-C its meaning while a command is attached: the first aborts, and the second leaves.
import type { LiveView } from './live-view.js';
import { warning } from './render/screen.js';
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
