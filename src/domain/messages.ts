// This module writes what Smith posts about a run: its announcement, its result and an escalation.
import { needsApproval } from './approval/terms.js';
import type { Outcome } from './run.js';
import { cardFacts, type Fact, resultFacts, verdictText } from './summary.js';
import type { TargetCard } from './target.js';
import { oneLine } from './text.js';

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
  return message(`Experiment starting on ${card.id}`, facts);
}

export const closingTitle = (outcome: Outcome): string =>
  outcome.outcome === 'recorded'
    ? `Experiment complete on ${outcome.record.target}: ${verdictText(outcome.record)}`
    : `Experiment ${outcome.outcome} on ${outcome.target}; nothing was injected`;

export function closingFacts(outcome: Outcome): Fact[] {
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
    ['What', `The fault ${card.inject_action} may still be live: ${detail}.`],
    ['Owner', card.owner],
    ['Run', runId],
    ['Now', 'The kill switch is engaged. Check the target, then run "smith recover" to restore and confirm again.'],
  ]);
}
