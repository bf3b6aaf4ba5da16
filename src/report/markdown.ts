// This module lays the report out as Markdown, for a pull request or a wiki.

import { peopleWords } from '../approvals/statements.js';
import { verdictText } from '../claims/summary.js';
import { pathOf } from '../evidence/alert-path-schema.js';
import { placeOfDamage } from '../evidence/audit-lines.js';
import { hasTimeline, isDrill, type StoredRecord } from '../evidence/record.js';
import { summaryOf } from '../evidence/standing.js';
import {
  coverageLines,
  RULE_HEADINGS,
  ruleRows,
  staleCauses,
  unreadableWords,
} from '../rules/coverage/coverage-screen.js';
import type { Coverage } from '../rules/coverage/coverage.js';
import { stepWords, waterfallOf } from '../rules/path/waterfall.js';
import { escapeMarkdown as text } from '../shared/markup.js';
import { minuteOf } from '../shared/text.js';
import type { Report, ReportedTarget } from './model.js';
import {
  answerOf,
  controlNotes,
  controlTally,
  kindWords,
  latestWords,
  runCountWords,
  verifiesWords,
  rejudgedWords,
  factsOf,
  FINDING_HEADINGS,
  findingNote,
  furtherResults,
  pointWords,
  shownStanding,
  SIGNAL_NAMES,
  signalWords,
  STANDING_WORDS,
  trailWords,
  unknownTargetWords,
} from './report-words.js';

function table(headings: string[], rows: string[][]): string {
  if (rows.length === 0) return '';
  const lines = [headings, headings.map(() => '---'), ...rows.map((row) => row.map(text))];
  return lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

const list = (items: string[]): string => items.map((item) => `- ${text(item)}`).join('\n');
const section = (heading: string, body: string): string => body && `## ${heading}\n\n${body}`;

function coverageBlocks(coverage: Coverage): string[] {
  return [
    text(coverageLines(coverage).join(' ')),
    list(coverage.unreadable.map(unreadableWords)),
    table(
      RULE_HEADINGS,
      ruleRows(coverage).map(({ cells }) => cells),
    ),
    list(staleCauses(coverage)),
    list(coverage.ignored.map(({ name, group, reason }) => `Left out: ${name} (${group}). ${reason}`)),
  ].filter(Boolean);
}

const controlBlocks = (report: Report): string[] => [
  text(controlNotes(report).join(' ')),
  ...report.controls.flatMap((control) => [
    `### ${text(control.name)}`,
    controlTally(control),
    table(
      ['Target', 'What a PASS shows', 'Standing', 'Runs in the period', 'Open findings', 'Latest result', 'Record'],
      control.targets.map((target) => [
        `${target.id} (${kindWords(target)})`,
        target.shows,
        `${STANDING_WORDS[shownStanding(target)].name}. ${target.why}`,
        runCountWords([target]),
        target.open_findings.join(', ') || 'None',
        latestWords(target),
        target.latest ? `${target.latest.record}. ${verifiesWords(target.latest)}` : '',
      ]),
    ),
  ]),
];

function pathTable(record: StoredRecord): string {
  const path = pathOf(record);
  const waterfall = path && hasTimeline(record) && waterfallOf(path, record.rules.alert_sla_seconds);
  if (!waterfall) return '';
  return table(
    [`Latest path of ${path.rule?.name}`, 'Since the fault', 'Wait', 'Setting'],
    waterfall.steps.map((step) => [step.name, stepWords(step).at, stepWords(step).took, step.note]),
  );
}

function targetBlocks(target: ReportedTarget): string[] {
  const { id, about, trends, runs, refusals } = target;
  return [
    `### ${text(id)}: ${STANDING_WORDS[shownStanding(target)].name}`,
    text(factsOf(target).join(' · ')),
    about ? `Hypothesis: ${text(about.hypothesis)}` : '',
    list(
      trends.map(
        (trend) =>
          `${SIGNAL_NAMES[trend.signal]}, oldest first: ${trend.points.map(pointWords).join(', ')}. ${trend.warning ?? ''}`,
      ),
    ),
    table(
      ['Run', 'Verdict', 'Detection', 'Alert', 'Why', 'People', 'Record'],
      runs.map((run) => [
        minuteOf(run.record.timestamp),
        verdictText(run.record),
        isDrill(run.record) ? 'none in a drill' : signalWords(run.record.detection),
        signalWords(run.record.alert),
        [summaryOf(run.record), ...furtherResults(run.record), rejudgedWords(run)].filter(Boolean).join(' '),
        hasTimeline(run.record) ? peopleWords(run.record).join(', ') : '',
        run.path,
      ]),
    ),
    runs[0] ? pathTable(runs[0].record) : '',
    list(refusals.map(({ at, outcome, gate, reason }) => `${minuteOf(at)}: ${outcome} (${gate}). ${reason}`)),
  ];
}

export function reportMarkdown(report: Report): string {
  const { headline, detail } = answerOf(report);
  const { period, as_of, damage, targets, findings, coverage, trail } = report;
  const blocks = [
    '# Resilience evidence',
    `${period.label}, as of ${minuteOf(as_of)}.`,
    `**${headline}** ${detail}`,
    section('Damaged evidence', list(damage.map((found) => `${placeOfDamage(found)}: ${found.problem}`))),
    table(
      ['Target', 'Standing', 'Why'],
      targets.map((target) => [target.id, STANDING_WORDS[shownStanding(target)].name, target.why]),
    ),
    section('Evidence by control', report.controls.length > 0 ? controlBlocks(report).join('\n\n') : ''),
    ...Object.entries(FINDING_HEADINGS).map(([state, heading]) =>
      section(
        heading,
        table(
          ['Severity', 'Target', 'What', 'History', 'File'],
          findings
            .filter((finding) => finding.state === state)
            .map((it) => [
              it.severity,
              it.target,
              it.what ?? '',
              [findingNote(it), ...(it.answered_by?.edit ? [it.answered_by.edit] : [])].join('. '),
              it.path ?? `${it.id} (missing)`,
            ]),
        ),
      ),
    ),
    section('Alert coverage', coverage ? coverageBlocks(coverage).join('\n\n') : ''),
    section('Targets', targets.flatMap(targetBlocks).filter(Boolean).join('\n\n')),
    section('Audit trail', text(trailWords(report))),
    text(unknownTargetWords(report)),
    trail.head ? `Head: \`${trail.head}\`` : '',
    section('Unchained records', list(trail.unchained)),
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}
