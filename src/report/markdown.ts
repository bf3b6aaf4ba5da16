import { placeOf } from '../domain/audit.js';
import { minuteOf } from '../domain/day.js';
import { summaryOf } from '../domain/evidence/standing.js';
import { escapeMarkdown as text } from '../domain/markup.js';
import type { Report, ReportedTarget } from './model.js';
import {
  answerOf,
  factsOf,
  FINDING_HEADINGS,
  findingNote,
  pointWords,
  SIGNAL_NAMES,
  signalWords,
  STANDING_WORDS,
  trailWords,
} from './words.js';

function table(headings: string[], rows: string[][]): string {
  if (rows.length === 0) return '';
  const lines = [headings, headings.map(() => '---'), ...rows.map((row) => row.map(text))];
  return lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

const list = (items: string[]): string => items.map((item) => `- ${text(item)}`).join('\n');
const section = (heading: string, body: string): string => body && `## ${heading}\n\n${body}`;

function targetBlocks(target: ReportedTarget): string[] {
  const { id, standing, about, trends, runs, refusals } = target;
  return [
    `### ${text(id)}: ${STANDING_WORDS[standing].name}`,
    text(factsOf(target).join(' · ')),
    about ? `Hypothesis: ${text(about.hypothesis)}` : '',
    list(
      trends.map(
        (trend) =>
          `${SIGNAL_NAMES[trend.signal]}, oldest first: ${trend.points.map(pointWords).join(', ')}. ${trend.warning ?? ''}`,
      ),
    ),
    table(
      ['Run', 'Verdict', 'Detection', 'Alert', 'Why', 'Record'],
      runs.map(({ path, record }) => [
        minuteOf(record.timestamp),
        record.verdict,
        signalWords(record.detection),
        signalWords(record.alert),
        summaryOf(record),
        path,
      ]),
    ),
    list(refusals.map(({ at, outcome, gate, reason }) => `${minuteOf(at)}: ${outcome} (${gate}). ${reason}`)),
  ];
}

export function reportMarkdown(report: Report): string {
  const { headline, detail } = answerOf(report);
  const { period, as_of, damage, targets, findings, trail } = report;
  const blocks = [
    '# Resilience evidence',
    `${period.label}, as of ${minuteOf(as_of)}.`,
    `**${headline}** ${detail}`,
    section('Damaged evidence', list(damage.map((found) => `${placeOf(found)}: ${found.problem}`))),
    table(
      ['Control', 'Standing', 'Why'],
      targets.map(({ id, standing, why }) => [id, STANDING_WORDS[standing].name, why]),
    ),
    ...Object.entries(FINDING_HEADINGS).map(([state, heading]) =>
      section(
        heading,
        table(
          ['Severity', 'Control', 'What', 'History', 'File'],
          findings
            .filter((finding) => finding.state === state)
            .map((it) => [it.severity, it.target, it.what ?? '', findingNote(it), it.path ?? `${it.id} (missing)`]),
        ),
      ),
    ),
    section('Controls', targets.flatMap(targetBlocks).filter(Boolean).join('\n\n')),
    section('Audit trail', trailWords(report)),
    trail.head ? `Head: \`${trail.head}\`` : '',
    section('Unchained records', list(trail.unchained)),
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}
