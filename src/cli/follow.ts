// This module follows a run on a terminal, and asks it for approval.

import type { WorkflowHandle } from '@temporalio/client';
import { approvalObjection, type ApprovalTerms, termsOf } from '../approvals/terms.js';
import { explain } from '../client.js';
import { follow, type Following } from '../library/follow.js';
import { warning } from '../platform/screen.js';
import type { Outcome, RunStatus } from '../run/run-request.js';
import { osUser } from './context.js';
import type { LiveView } from './live-view.js';
import { askForApproval, canPrompt } from './prompts.js';

interface Waiting {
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

export const waitingOf = ({ phase, target, preflight, requested_by }: RunStatus): Waiting | false =>
  phase === 'awaiting_approval' && {
    question: preflight?.card?.drill ? `Send the drill ${target}?` : `Inject the fault into ${target}?`,
    terms: termsOf(preflight?.card ? [preflight.card] : []),
    requester: requested_by,
  };

export interface Viewing extends Omit<Following, 'say' | 'isEager'> {
  view: LiveView;
  onInterrupt: () => void;
}

export function followInView({ view, onInterrupt, ...following }: Viewing): Promise<Outcome | undefined> {
  const prompt = approvalPrompt(following.handle, view, onInterrupt);
  const onStatus = (status: RunStatus): boolean => {
    if (following.onStatus(status)) return true;
    prompt(waitingOf(status));
    return false;
  };
  const say = (line: string): void => view.say(line);
  return follow({ ...following, say, onStatus, isEager: process.stderr.isTTY }).finally(() => prompt(false));
}
