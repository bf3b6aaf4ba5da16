import { codeBlock, closingMessage } from './messages.js';
import type { Outcome, RunStatus } from './run.js';
import { cardFacts, type Fact } from './summary.js';
import { oneLine } from './text.js';

function howToAnswer(approvers: string[] | undefined): string {
  const payload = approvers
    ? 'The payload must name an approver other than the requester'
    : 'The payload may be empty, or say who you are';
  return [
    '**Waiting for approval.** Choose *More Actions*, then *Send a Signal*, and send `approve` or `decline`.',
    `${payload}: \`{"by": "your name", "reason": "why"}\`. In a terminal, run \`smith approve\`.`,
  ].join(' ');
}

/** The Markdown that Temporal's UI shows on a run's page. Users' text stays inside a code block. */
export function runPage({ phase, preflight, ignored, requested_by }: RunStatus, outcome?: Outcome): string {
  if (outcome) return codeBlock(closingMessage(outcome));
  const card = preflight?.card;
  const facts: Fact[] = [...(card ? cardFacts(card) : []), ['Requested by', requested_by]];
  if (card?.approvers) facts.push(['Approvers', card.approvers.join(', ')]);
  if (ignored) facts.push(['Ignored signal', ignored.why]);
  return [
    phase === 'awaiting_approval'
      ? howToAnswer(card?.approvers)
      : `**Phase: ${phase}.** To stop this run and restore, send the signal \`kill\`.`,
    codeBlock(facts.map(([label, value]) => `${label.padEnd(16)}${oneLine(value, 2000)}`).join('\n')),
  ].join('\n\n');
}
