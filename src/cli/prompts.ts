import { printProgress } from './output.js';
import { quoted } from './render/narration.js';

export const canPrompt = (): boolean => process.stdin.isTTY === true && process.stderr.isTTY === true;

export async function confirmDraft(draft: string, channel: string): Promise<boolean> {
  const { confirm } = await import('@clack/prompts');
  printProgress(quoted(draft));
  const message = `Post this, and later the result, to ${channel}, and start the run?`;
  return (await confirm({ message, initialValue: false, output: process.stderr })) === true;
}

/** `interrupt` is Ctrl-C, which a prompt takes for itself. `signal` withdraws the question. */
export async function askForApproval(
  target: string,
  signal: AbortSignal,
): Promise<'approve' | 'decline' | 'wait' | 'interrupt'> {
  const { isCancel, select } = await import('@clack/prompts');
  const choice = await select({
    message: `Inject the fault into ${target}?`,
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
