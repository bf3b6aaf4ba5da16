// This module puts a game day into words, for Slack, Temporal's UI and the terminal.
import type { Fact } from '../claims/claim.js';
import { answerFacts, howToAnswer, listOf, message } from '../run/messages.js';
import type { TargetCard } from '../shared/target.js';
import { plural, seconds } from '../shared/text.js';
import { type Day, type DayStatus, dayTerms, longestDayMs, type Planned, resultOfTurn, type Turn } from './day.js';

/** "2 h 5 min", rounded up. */
export function hoursAndMinutes(ms: number): string {
  const minutes = Math.ceil(ms / 60_000);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function approvalWords(plan: Planned[]): string {
  const terms = dayTerms(plan);
  if (!terms) return 'none is needed';
  return `one${terms.signed ? ', signed,' : ''} for the whole day${terms.approvers ? `, from ${terms.approvers.join(' or ')}` : ''}`;
}

const cardWords = (card: TargetCard): string =>
  `${card.inject_action} for at most ${seconds(card.max_duration_seconds)}, ${card.blast_radius} blast radius. ${card.hypothesis}`;

const planFacts = (plan: Planned[]): Fact[] =>
  plan.map(({ target, card }, index) =>
    card ? [`${index + 1}. ${target} [${card.env}]`, cardWords(card)] : [`${index + 1}. ${target}`, 'will be refused'],
  );

/** Without `day`, this is the draft. The targets come last, since Slack cuts a long message short. */
export function dayAnnouncement(
  plan: Planned[],
  day?: { id: string; requestedBy: string; link: string | null },
): string {
  const facts: Fact[] = [
    ['Longest time', hoursAndMinutes(longestDayMs(plan))],
    ['Approval', approvalWords(plan)],
  ];
  if (day) facts.push(['Game day', `${day.id}, requested by ${day.requestedBy}${day.link ? `: ${day.link}` : ''}`]);
  if (day && dayTerms(plan)) facts.push(['To approve', `run "smith approve ${day.id}"`]);
  facts.push(['To stop it', 'run "smith abort"']);
  return message(`Game day starting: ${plural(plan.length, 'target')}, one at a time`, [...facts, ...planFacts(plan)]);
}

/** A word or two for how a target's turn went. */
export function turnWords({ result }: Pick<Turn, 'result'>): string {
  if (!result) return 'not run';
  if (result.outcome === 'lost') return result.stranded ? 'NOT RESTORED' : 'lost';
  if (result.outcome !== 'recorded') return `${result.outcome} (${result.gate})`;
  if (result.restore_confirmed === false) return 'NOT RESTORED';
  return result.abort_reason ? `${result.verdict} (${result.abort_reason})` : result.verdict;
}

/** "3 PASS, 1 FAIL, 2 not run". */
export function tally(turns: Turn[]): string {
  const kinds = turns.map((turn) => turnWords(turn).replace(/ \(.*/, ''));
  return [...new Set(kinds)].map((kind) => `${kinds.filter((it) => it === kind).length} ${kind}`).join(', ');
}

export function dayClosing(day: Day): string {
  const head = day.turns.map((turn) => resultOfTurn(turn, day)).findLast((result) => result.outcome === 'recorded');
  return message(`Game day over: ${tally(day.turns)}`, [
    ['Game day', day.id],
    ...(day.ending ? [['Why', day.ending.reason] satisfies Fact] : []),
    ...(head ? [['Audit head', head.audit_head] satisfies Fact] : []),
    ...day.turns.map((turn): Fact => [turn.target, turnWords(turn)]),
  ]);
}

/** The Markdown that Temporal's UI shows on a day's page. */
export function dayPage(status: DayStatus): string {
  const { phase, plan, turns, current, ending, since } = status;
  const terms = dayTerms(plan);
  const lines = turns.map((turn, index): Fact => {
    const card = plan[index]?.card;
    const planned = card ? `[${card.env}] ${cardWords(card)}` : 'will be refused';
    const state = turn.result || phase === 'done' ? turnWords(turn) : turn.run_id === current ? 'running' : planned;
    return [`${index + 1}.`, `${turn.target}: ${state}`];
  });
  const facts = listOf([
    ...lines,
    ...answerFacts(status, terms),
    ...(ending ? [['Ended', ending.reason] satisfies Fact] : []),
  ]);
  if (phase === 'done') return facts;
  const heading =
    terms && phase === 'awaiting_approval'
      ? howToAnswer(terms, since)
      : `**Game day: ${phase}.** To stop it and restore, send the signal \`kill\`.`;
  return `${heading}\n\n${facts}`;
}
