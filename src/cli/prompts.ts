// This module puts the two questions of a live run to a terminal: whether to announce it, and whether to approve it.
import { printProgress } from '../platform/output.js';
import { quoted } from '../run/progress-screens.js';
import { misuse } from '../shared/errors.js';

export const canPrompt = (): boolean => process.stdin.isTTY === true && process.stderr.isTTY === true;

export async function mayPost(draft: string, channel: string): Promise<boolean> {
  if (!canPrompt()) {
    throw misuse(
      `This run posts to ${channel} in Slack, and there is no terminal to ask. Add --yes to allow its messages.`,
    );
  }
  const { confirm } = await import('@clack/prompts');
  printProgress(quoted(draft));
  const message = `Post this, and later the result, to ${channel}, and start the run?`;
  return (await confirm({ message, initialValue: false, output: process.stderr })) === true;
}

/** `interrupt` is Ctrl-C, which a prompt takes for itself. `signal` withdraws the question. */
export async function askForApproval(
  question: string,
  signal: AbortSignal,
): Promise<'approve' | 'decline' | 'wait' | 'interrupt'> {
  const { isCancel, select } = await import('@clack/prompts');
  const choice = await select({
    message: question,
    options: [
      { value: 'wait' as const, label: 'Leave it to someone else' },
      { value: 'approve' as const, label: 'Approve' },
      { value: 'decline' as const, label: 'Decline' },
    ],
    output: process.stderr,
    signal,
  });
  if (signal.aborted) return 'wait';
  return isCancel(choice) ? 'interrupt' : choice;
}
