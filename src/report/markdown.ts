// This module lays the report out as Markdown, for a pull request or a wiki.

import type { Coverage } from '../domain/alert-path/coverage.js';
import { pathOf } from '../domain/alert-path/trials.js';
import { stepWords, waterfallOf } from '../domain/alert-path/waterfall.js';
import { peopleWords } from '../domain/approval/people.js';
import { placeOfDamage } from '../domain/audit.js';
import { minuteOf } from '../domain/day.js';
import { summaryOf } from '../domain/evidence/standing.js';
import { escapeMarkdown as text } from '../domain/markup.js';
import { hasTimeline, type StoredRecord } from '../domain/record.js';
import { verdictText } from '../domain/summary.js';
import { coverageHeadline, RULE_HEADINGS, ruleRows, unreadableWords } from './coverage-words.js';
import type { Report, ReportedTarget } from './model.js';
import {
  answerOf,
  doubtWords,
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
} from './words.js';

function table(headings: string[], rows: string[][]): string {
  if (rows.length === 0) return '';
  const lines = [headings, headings.map(() => '---'), ...rows.map((row) => row.map(text))];
  return lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

const list = (items: string[]): string => items.map((item) => `- ${text(item)}`).join('\n');
const section = (heading: string, body: string): string => body && `## ${heading}\n\n${body}`;

function coverageBlocks(coverage: Coverage): string[] {
  return [
    text(coverageHeadline(coverage)),
    list(coverage.unreadable.map(unreadableWords)),
    table(
      RULE_HEADINGS,
      ruleRows(coverage).map(({ cells }) => cells),
    ),
    list(coverage.ignored.map(({ name, group, reason }) => `Left out: ${name} (${group}). ${reason}`)),
  ].filter(Boolean);
}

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
        signalWords(run.record.detection),
        signalWords(run.record.alert),
        [summaryOf(run.record), ...furtherResults(run.record), doubtWords(run)].filter(Boolean).join(' '),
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
      ['Control', 'Standing', 'Why'],
      targets.map((target) => [target.id, STANDING_WORDS[shownStanding(target)].name, target.why]),
    ),
    ...Object.entries(FINDING_HEADINGS).map(([state, heading]) =>
      section(
        heading,
        table(
          ['Severity', 'Control', 'What', 'History', 'File'],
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
    section('Controls', targets.flatMap(targetBlocks).filter(Boolean).join('\n\n')),
    section('Audit trail', text(trailWords(report))),
    text(unknownTargetWords(report)),
    trail.head ? `Head: \`${trail.head}\`` : '',
    section('Unchained records', list(trail.unchained)),
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}
