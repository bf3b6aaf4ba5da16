// This module holds what the page, the Markdown and the terminal all say.

import { dayOf } from '../domain/day.js';
import { joinWords } from '../domain/evidence/audit-graph.js';
import type { Standing } from '../domain/evidence/standing.js';
import { hasTimeline, type SignalResult, type StoredRecord } from '../domain/record.js';
import { resultFacts } from '../domain/summary.js';
import { plural, seconds } from '../domain/text.js';
import { coverageHeadline } from './coverage-words.js';
import { isClosed, type ReportedFinding } from './findings.js';
import type { Report, ReportedRun, ReportedTarget } from './model.js';
import type { Trend, TrendPoint } from './trend.js';

/** A standing as people are shown it. Programs find a late target under `blind`, as they always have. */
export type ShownStanding = Standing | 'late';

export const shownStanding = ({ standing, late }: ReportedTarget): ShownStanding => (late ? 'late' : standing);

export const STANDING_WORDS: Record<ShownStanding, { name: string; meaning: string }> = {
  proven: { name: 'Proven', meaning: 'Broken on purpose, and noticed in time.' },
  blind: { name: 'Blind', meaning: 'It missed a signal, or it gave way.' },
  late: { name: 'Late', meaning: 'It was noticed, but past its SLA.' },
  never_tested: { name: 'Never tested', meaning: 'Enrolled, but never yet put to the test.' },
  stale: { name: 'Stale', meaning: 'Its PASS is old, or of another definition.' },
  inconclusive: { name: 'Inconclusive', meaning: 'No sound run gives an answer.' },
  not_enrolled: { name: 'Not enrolled', meaning: 'Disabled, or not in the registry.' },
};

export const FINDING_HEADINGS: Record<ReportedFinding['state'], string> = {
  open: 'Open findings',
  closed: 'Closed, with no later PASS',
  answered: 'Answered by a later PASS',
};

export const SIGNAL_NAMES: Record<Trend['signal'], string> = { detection: 'Detection', alert: 'Alert' };

function findingSentences(findings: ReportedFinding[]): (string | false)[] {
  const count = (some: ReportedFinding[], state: string): string | false =>
    some.length > 0 && `${plural(some.length, 'finding')} ${some.length === 1 ? 'is' : 'are'} ${state}.`;
  const open = findings.filter(({ state }) => state === 'open');
  const answered = findings.filter(({ state }) => state === 'answered');
  const unclosed = answered.filter(({ status }) => !isClosed(status));
  return [
    open.length + unclosed.length === 0 && 'No finding is open.',
    count(open, 'open'),
    count(unclosed, 'answered by a later PASS, but not yet closed'),
    count(
      answered.filter(({ answered_by }) => answered_by?.edit),
      'answered only after an edit of the registry',
    ),
  ];
}

export function answerOf({ summary, findings, targets, coverage }: Report): { headline: string; detail: string } {
  const enrolled = targets.length - summary.not_enrolled;
  if (enrolled === 0) {
    return { headline: 'No targets are enrolled.', detail: 'See review-resilience/smith/README.md to enroll one.' };
  }
  const others = (['blind', 'late', 'inconclusive', 'stale', 'never_tested'] as const).flatMap((standing) => {
    const count = targets.filter((target) => shownStanding(target) === standing).length;
    return count > 0 ? `${count} ${STANDING_WORDS[standing].name.toLowerCase()}` : [];
  });
  const shrinking = targets.filter(({ trends }) => trends.some(({ warning }) => warning)).length;
  const doubted = targets.filter(
    ({ standing, runs }) =>
      standing === 'proven' && runs.find(({ record }) => record.verdict === 'PASS')?.doubts_today[0],
  ).length;
  const sentences = [
    others.length > 0 && `${new Intl.ListFormat('en-GB').format(others)}.`,
    doubted > 0 && `For ${plural(doubted, 'control')}, the proof is an old PASS that today's rules would not give.`,
    coverage && coverageHeadline(coverage),
    ...findingSentences(findings),
    shrinking > 0 && `The margin to an SLA is shrinking on ${plural(shrinking, 'control')}.`,
  ];
  const verb = summary.proven === 1 || enrolled === 1 ? 'is' : 'are';
  return {
    headline: `${summary.proven} of ${plural(enrolled, 'control')} ${verb} proven.`,
    detail: sentences.filter(Boolean).join(' '),
  };
}

export function signalWords({ fired, within_sla, elapsed_s }: SignalResult): string {
  if (!fired) return 'not seen';
  return `${elapsed_s === null ? 'seen' : seconds(elapsed_s)}${within_sla ? '' : ', past its SLA'}`;
}

export const pointWords = ({ elapsed_s, sla_s }: TrendPoint): string =>
  elapsed_s === null ? `never came (SLA ${seconds(sla_s)})` : `${seconds(elapsed_s)} of ${seconds(sla_s)}`;

export function factsOf({ about }: ReportedTarget): string[] {
  if (!about) return [];
  const { env, system, owner, control } = about;
  return [env, system, ...(owner ? [owner] : []), ...(control ? [`attests ${control}`] : [])];
}

export function findingNote({ timestamp, owner, status, answered_by }: ReportedFinding): string {
  const answer = answered_by ? ` · passed ${dayOf(answered_by.timestamp)}` : '';
  const state = answered_by && !isClosed(status) ? 'its file is not yet closed' : `status: ${status}`;
  return `Raised ${dayOf(timestamp)}${answer} · ${owner} · ${state}`;
}

export const doubtWords = ({ doubts_today }: ReportedRun): string =>
  doubts_today.length > 0 ? `Today's rules would not give this PASS. ${doubts_today.join(' ')}` : '';

/** The results that a run's timeline does not draw, such as "Service: 40 requests, 0 failed". */
export function furtherResults(record: StoredRecord): string[] {
  const facts = hasTimeline(record) ? resultFacts(record) : [];
  return facts.flatMap(([label, value]) =>
    ['Resolved', 'Must deny', 'Service'].includes(label) ? `${label}: ${value}.` : [],
  );
}

export function unknownTargetWords({ unknown_targets }: Report): string {
  const names = unknown_targets.map(({ name }) => `"${name}"`).join(', ');
  return names && `Smith also refused to run ${names}, which the registry does not hold.`;
}

export function trailWords({ trail, damage }: Report): string {
  const checked = `${plural(trail.audit_lines, 'audit line')} and ${plural(trail.records, 'record')}`;
  const chain = trail.joins.length > 0 ? 'was joined by hand' : 'is whole';
  const state =
    damage.length > 0
      ? `${checked} are sound. The damage is named at the top, and no damaged record counts here.`
      : `${checked} were checked for this report. The chain ${chain}, each record in it matches its hash, and each verdict follows from its timeline.`;
  return [state, ...trail.joins.map(joinWords)].join(' ');
}
