// This module writes the Markdown that Temporal's UI shows on a run's page, with how to answer while it waits.
import type { Answering } from './answers.js';
import { type ApprovalTerms, termsOf } from './approval/terms.js';
import { minuteOf } from './day.js';
import { codeSpan } from './markup.js';
import { closingFacts, closingTitle } from './messages.js';
import type { Outcome, RunStatus } from './run.js';
import { cardFacts, type Fact } from './summary.js';
import { iso } from './text.js';

export const listOf = (facts: Fact[]): string =>
  facts.map(([label, value]) => `- **${label}** ${codeSpan(value)}`).join('\n');

function payloadWords({ signed, approvers }: ApprovalTerms): string {
  if (signed)
    return 'An approval must be signed: paste what `smith approve --print` prints. A decline needs no payload.';
  const rule = approvers ? 'must name an approver other than the requester' : 'may be empty, or say who you are';
  return `The payload ${rule}: \`{"by": "your name", "reason": "why"}\`.`;
}

export function howToAnswer(terms: ApprovalTerms, since: number): string {
  return [
    `**Waiting for approval**, until ${minuteOf(iso(since + terms.timeout_seconds * 1000))}.`,
    'Choose *More Actions*, then *Send a Signal*, and send `approve` or `decline`.',
    `${payloadWords(terms)} In a terminal, run \`smith approve\`.`,
  ].join(' ');
}

export function answerFacts({ requested_by, approved_by, ignored }: Answering, terms: ApprovalTerms | null): Fact[] {
  const facts: Fact[] = [['Requested by', requested_by]];
  if (terms?.approvers) facts.push(['Approvers', terms.approvers.join(', ')]);
  if (approved_by) facts.push(['Approved by', approved_by]);
  if (ignored)
    facts.push([ignored.count === 1 ? 'Ignored signal' : `Last of ${ignored.count} ignored signals`, ignored.why]);
  return facts;
}

export function runPage(status: RunStatus, outcome?: Outcome): string {
  const { phase, since, preflight } = status;
  const card = preflight?.card;
  const terms = termsOf(card ? [card] : []);
  const answers = answerFacts(status, terms);
  if (outcome) return listOf([['Result', closingTitle(outcome)], ...closingFacts(outcome), ...answers]);
  const heading =
    terms && phase === 'awaiting_approval'
      ? howToAnswer(terms, since)
      : `**Phase: ${phase}.** To stop this run and restore, send the signal \`kill\`.`;
  return `${heading}\n\n${listOf([...(card ? cardFacts(card) : []), ...answers])}`;
}
