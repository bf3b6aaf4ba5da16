import { minuteOf } from './day.js';
import { codeSpan } from './markup.js';
import { closingFacts, closingTitle } from './messages.js';
import type { Outcome, RunStatus } from './run.js';
import { cardFacts, type Fact } from './summary.js';
import type { TargetCard } from './target.js';
import { iso } from './text.js';

const listOf = (facts: Fact[]): string => facts.map(([label, value]) => `- **${label}** ${codeSpan(value)}`).join('\n');

function howToAnswer({ approvers, approval_timeout_seconds }: TargetCard, since: number): string {
  const payload = approvers ? 'must name an approver other than the requester' : 'may be empty, or say who you are';
  return [
    `**Waiting for approval**, until ${minuteOf(iso(since + approval_timeout_seconds * 1000))}.`,
    'Choose *More Actions*, then *Send a Signal*, and send `approve` or `decline`.',
    `The payload ${payload}: \`{"by": "your name", "reason": "why"}\`. In a terminal, run \`smith approve\`.`,
  ].join(' ');
}

/** The Markdown that Temporal's UI shows on a run's page. */
export function runPage({ phase, since, preflight, ignored, requested_by }: RunStatus, outcome?: Outcome): string {
  if (outcome) return listOf([['Result', closingTitle(outcome)], ...closingFacts(outcome)]);
  const card = preflight?.card;
  const facts: Fact[] = [...(card ? cardFacts(card) : []), ['Requested by', requested_by]];
  if (card?.approvers) facts.push(['Approvers', card.approvers.join(', ')]);
  if (ignored) facts.push(['Ignored signal', ignored.why]);
  const heading =
    card && phase === 'awaiting_approval'
      ? howToAnswer(card, since)
      : `**Phase: ${phase}.** To stop this run and restore, send the signal \`kill\`.`;
  return `${heading}\n\n${listOf(facts)}`;
}
