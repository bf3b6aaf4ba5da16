// This module asks an attached terminal for the approval of a run or a game day, where that terminal's answer could count.
import type { WorkflowHandle } from '@temporalio/client';
import { explain } from '../client.js';
import { approvalObjection } from '../domain/answers.js';
import type { ApprovalTerms } from '../domain/approval/terms.js';
import { osUser } from './context.js';
import type { LiveView } from './live-view.js';
import { askForApproval, canPrompt } from './prompts.js';
import { warning } from './render/screen.js';

export interface Waiting {
  question: string;
  terms: ApprovalTerms | null;
  requester: string;
}

/** Asks once while something waits, and withdraws the question when nothing does. */
export function approvalPrompt(
  handle: Pick<WorkflowHandle, 'signal'>,
  view: LiveView,
  onInterrupt: () => void,
): (waiting: Waiting | false) => void {
  let asked: AbortController | undefined;
  return (waiting) => {
    if (!waiting) return asked?.abort();
    const { question, terms, requester } = waiting;
    if (asked || !canPrompt() || terms?.signed || approvalObjection(osUser(), terms?.approvers, requester)) return;
    const { signal } = (asked = new AbortController());
    view
      .aside(() => askForApproval(question, signal))
      .then(async (choice) => {
        if (choice === 'interrupt') onInterrupt();
        else if (choice !== 'wait') await handle.signal(choice, { by: osUser() });
      })
      .catch((error: unknown) => view.say(warning(explain(error).message)));
  };
}
