// This module writes what Smith says of a run elsewhere: its posts in Slack, and its page in Temporal's UI.

import { type Answering, type ApprovalTerms, needsApproval, termsOf } from '../approvals/terms.js';
import type { Fact } from '../claims/claim.js';
import { cardFacts, resultFacts, titleOf, verdictText } from '../claims/summary.js';
import { codeSpan } from '../shared/markup.js';
import type { TargetCard } from '../shared/target.js';
import { iso, minuteOf, oneLine } from '../shared/text.js';
import type { Outcome, RunStatus } from './run-request.js';

// The Slack alert source knows Smith's own messages by this heading.
export const message = (title: string, facts: Fact[]): string =>
  [`🕴️ Smith — ${title}`, ...facts.map(([label, value]) => `${label}: ${oneLine(value, 1000)}`)].join('\n');

/** Without `run`, this is the draft that the operator sees before the run has an id. */
export function announcement(card: TargetCard, run?: { id: string; requestedBy: string; link: string | null }): string {
  const facts = cardFacts(card);
  if (run) facts.push(['Run', `${run.id}, requested by ${run.requestedBy}`]);
  if (run && card.signed_approval) facts.push(['To approve', `run "smith approve ${run.id}" with your SSH key`]);
  else if (run && needsApproval(card)) {
    facts.push([
      'To approve',
      `run "smith approve ${run.id}"${run.link ? `, or send the signal "approve" at ${run.link}` : ''}`,
    ]);
  }
  facts.push(['To stop it', 'run "smith abort"']);
  return message(`${titleOf(card)} starting on ${card.id}`, facts);
}

const closingTitle = (outcome: Outcome): string =>
  outcome.outcome === 'recorded'
    ? `${titleOf(outcome.record)} complete on ${outcome.record.target}: ${verdictText(outcome.record)}`
    : `Experiment ${outcome.outcome} on ${outcome.target}; nothing was injected`;

function closingFacts(outcome: Outcome): Fact[] {
  if (outcome.outcome !== 'recorded') return [['Why', outcome.reason]];
  const { record, record_path, finding_path, audit_head } = outcome;
  return [
    ['Hypothesis', record.hypothesis],
    ...resultFacts(record),
    ['Why', record.reasons.join(' ')],
    ['Record', record_path],
    ...(finding_path ? [['Finding', finding_path] satisfies Fact] : []),
    ['Audit head', audit_head],
  ];
}

export const closingMessage = (outcome: Outcome): string => message(closingTitle(outcome), closingFacts(outcome));

export function escalation(card: TargetCard, runId: string, detail: string): string {
  return message(`RECOVERY NOT CONFIRMED on ${card.id} [${card.env}]`, [
    ['What', `The ${card.drill ? 'drill' : 'fault'} ${card.inject_action} may still be live: ${detail}.`],
    ['Owner', card.owner],
    ['Run', runId],
    ['Now', 'The kill switch is engaged. Check the target, then run "smith recover" to restore and confirm again.'],
  ]);
}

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

const HOW_TO_ACKNOWLEDGE =
  ' If the drill asks you for its code, send the signal `acknowledge` with `{"code": "CODE", "by": "your name"}`.';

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
  const isWaiting = card?.drill !== undefined && phase === 'observing';
  return `${heading}${isWaiting ? HOW_TO_ACKNOWLEDGE : ''}\n\n${listOf([...(card ? cardFacts(card) : []), ...answers])}`;
}
