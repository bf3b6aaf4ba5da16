// This module holds what the page, the Markdown and the terminal all say.

import { resultFacts } from '../claims/summary.js';
import { joinWords } from '../evidence/audit-graph.js';
import { hasTimeline, type SignalResult, type StoredRecord } from '../evidence/record.js';
import type { Standing } from '../evidence/standing.js';
import { isClosed } from '../findings/causes.js';
import type { ReportedFinding } from '../findings/finding-status.js';
import { coverageLines } from '../rules/coverage/coverage-screen.js';
import { dayOf, plural, seconds, someOf } from '../shared/text.js';
import { type ControlTarget, type Judgement, type ReportedControl, runCount } from './controls.js';
import type { Report, ReportedRun, ReportedTarget } from './model.js';
import type { Trend, TrendPoint } from './trend.js';

/** A standing as people are shown it. Programs find a late target under `blind`, as they always have. */
export type ShownStanding = Standing | 'late';

export const shownStanding = ({ standing, late }: Judgement): ShownStanding => (late ? 'late' : standing);

export const STANDING_WORDS: Record<ShownStanding, { name: string; meaning: string }> = {
  proven: { name: 'Proven', meaning: 'Put to the test, and noticed in time.' },
  blind: { name: 'Blind', meaning: 'It missed a signal, or it gave way.' },
  late: { name: 'Late', meaning: 'It was noticed, but past its SLA.' },
  never_tested: { name: 'Never tested', meaning: 'Enrolled, but never yet run.' },
  stale: { name: 'Stale', meaning: 'Its PASS is old, or what it tested has changed.' },
  inconclusive: { name: 'Inconclusive', meaning: 'No sound run gives an answer.' },
  not_enrolled: { name: 'Not enrolled', meaning: 'Disabled, or not in the registry.' },
};

export const FINDING_HEADINGS: Record<ReportedFinding['state'], string> = {
  open: 'Open findings',
  closed: 'Closed, with no later PASS',
  answered: 'Answered by a later PASS',
};

export const SIGNAL_NAMES: Record<Trend['signal'], string> = { detection: 'Detection', alert: 'Alert' };

const MAX_NAMED = 10;

const provenWords = (proven: number, total: number): string =>
  `${proven} of ${plural(total, 'target')} ${proven === 1 || total === 1 ? 'is' : 'are'} proven.`;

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
  const outdated = targets.filter(
    ({ standing, runs }) =>
      standing === 'proven' && runs.find(({ record }) => record.verdict === 'PASS')?.doubts_today[0],
  ).length;
  const sentences = [
    others.length > 0 && `${new Intl.ListFormat('en-GB').format(others)}.`,
    outdated > 0 && `For ${plural(outdated, 'target')}, the proof is an old PASS that today's rules would not give.`,
    ...(coverage ? coverageLines(coverage) : []),
    ...findingSentences(findings),
    shrinking > 0 && `The margin to an SLA is shrinking on ${plural(shrinking, 'target')}.`,
  ];
  return {
    headline: provenWords(summary.proven, enrolled),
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
  const { env, system, owner, control, drill } = about;
  return [
    ...(drill ? [`${drill} drill`] : []),
    env,
    system,
    ...(owner ? [owner] : []),
    ...(control ? [`evidence for ${control}`] : []),
  ];
}

/** What is to be read beside the view by control, in every format. */
export function controlNotes({ invalid_targets, damage }: Report): string[] {
  return [
    'This is evidence of what was tested and when, and not a statement of compliance with any control.',
    ...(invalid_targets.length > 0
      ? [`Targets may be missing, since these registry entries are not valid: ${someOf(invalid_targets, MAX_NAMED)}.`]
      : []),
    ...(damage.length > 0 ? [`The evidence is damaged in ${plural(damage.length, 'place')}: see "smith verify".`] : []),
  ];
}

export function runCountWords(targets: ControlTarget[]): string {
  const sum = (count: (target: ControlTarget) => number): number => targets.reduce((all, it) => all + count(it), 0);
  const [total, damaged] = [sum(runCount), sum(({ runs }) => runs.damaged)];
  if (total === 0) return 'No run';
  const counts = `${sum(({ runs }) => runs.pass)} passed, ${sum(({ runs }) => runs.fail)} failed, ${sum(({ runs }) => runs.aborted)} aborted`;
  return `${plural(total, 'run')}: ${counts}${damaged > 0 ? `, ${damaged} damaged` : ''}`;
}

export function controlTally({ targets }: ReportedControl): string {
  const proven = targets.filter(({ standing }) => standing === 'proven').length;
  const open = targets.flatMap(({ open_findings }) => open_findings).length;
  return `${provenWords(proven, targets.length)} ${runCountWords(targets)}. ${plural(open, 'open finding')}.`;
}

export const kindWords = ({ env, drill }: ControlTarget): string => (drill ? `${env}, ${drill} drill` : env);

export const latestWords = ({ latest }: ControlTarget): string =>
  latest ? `${latest.result ?? 'Not known'}, ${latest.day}` : 'No result';

export const verifiesWords = ({ verifies }: { verifies: boolean }): string =>
  verifies ? 'The record verifies.' : 'The record does NOT verify.';

export function findingNote({ timestamp, owner, status, repeats, answered_by }: ReportedFinding): string {
  const lastSeen = repeats
    .map((repeat) => repeat.timestamp)
    .sort()
    .at(-1);
  const again = lastSeen ? ` · seen in ${plural(repeats.length, 'later run')}, last on ${dayOf(lastSeen)}` : '';
  const files = [...new Set(repeats.flatMap(({ file }) => file ?? []))];
  const twins = files.length > 0 ? ` · also filed as ${someOf(files, MAX_NAMED)}` : '';
  const answer = answered_by ? ` · passed ${dayOf(answered_by.timestamp)}` : '';
  const state = answered_by && !isClosed(status) ? 'its file is not yet closed' : `status: ${status}`;
  return `Raised ${dayOf(timestamp)}${again}${answer} · ${owner} · ${state}${twins}`;
}

export const rejudgedWords = ({ doubts_today }: ReportedRun): string =>
  doubts_today.length > 0 ? `Today's rules would not give this PASS. ${doubts_today.join(' ')}` : '';

/** The results that a run's timeline does not draw, such as "Service: 40 requests, 0 failed". */
export function furtherResults(record: StoredRecord): string[] {
  const facts = hasTimeline(record) ? resultFacts(record) : [];
  return facts.flatMap(([label, value]) =>
    ['Detection', 'Alerting', 'Failover', 'Restored'].includes(label) ? [] : `${label}: ${value}.`,
  );
}

export function unknownTargetWords({ unknown_targets }: Report): string {
  const names = someOf(
    unknown_targets.map(({ name }) => `"${name}"`),
    MAX_NAMED,
  );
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
