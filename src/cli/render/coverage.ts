// This module draws the screen of `smith coverage`.

import type { Coverage, CoveredRule, RuleStanding } from '../../domain/alert-path/coverage.js';
import { oneLine, plural } from '../../domain/text.js';
import { coverageHeadline, RULE_HEADINGS, ruleRows, unreadableWords } from '../../report/coverage-words.js';
import { type Cell, mark, paint, screen, table, wrap } from './screen.js';

const MAX_SUGGESTED = 3;
const COLOURS: Record<RuleStanding, (text: string) => string> = {
  proven: paint.green,
  failed: paint.red,
  stale: paint.yellow,
  never: String,
};

/** The line is there to be pasted, so a name must stay one word in a shell. */
const quoted = (word: string): string =>
  /^[\w.:=-]+$/.test(word) ? word : `'${oneLine(word).replaceAll("'", "'\\''")}'`;

function enrollLine(rule: CoveredRule, all: CoveredRule[]): string {
  const hasNamesake = all.some((other) => other.name === rule.name && other.severity !== rule.severity);
  const severity = hasNamesake ? rule.severity : null;
  const words = `${rule.name} ${severity ?? ''}`.replace(/([a-z\d])([A-Z])/g, '$1 $2').toLowerCase();
  const id = (words.match(/[a-z\d]+/g) ?? []).join('-').slice(0, 49);
  return [
    `smith enroll ${id.length > 1 ? id : 'ID'} --rule ${quoted(rule.name)}`,
    ...(severity ? [`--label ${quoted(`severity=${severity}`)}`] : []),
    '--prometheus URL --alertmanager URL --service URL --owner TEAM --fault KIND',
  ].join(' ');
}

function nextSteps({ rules }: Coverage): string[] {
  const unproven = rules.filter(({ standing }) => standing !== 'proven');
  const toRun = new Set(unproven.flatMap(({ targets }) => targets));
  const toEnroll = unproven.filter(({ targets }) => targets.length === 0).slice(0, MAX_SUGGESTED);
  const steps = [
    ...[...toRun].slice(0, MAX_SUGGESTED).map((target) => `smith run ${oneLine(target)}`),
    ...toEnroll.map((rule) => enrollLine(rule, rules)),
  ];
  return steps.length > 0 ? [paint.bold('Next'), ...steps.map((step) => `  ${step}`)] : [];
}

/** `missedMin` is the percentage that `--min` asked for, if the coverage is below it. */
export function renderCoverage(coverage: Coverage, missedMin: number | null): string {
  const { ignored, unreadable } = coverage;
  const rows = ruleRows(coverage).map(({ rule, cells }) =>
    cells.map((text, column): Cell => (column === 1 ? { text, colour: COLOURS[rule.standing] } : text)),
  );
  const headings = RULE_HEADINGS.map((heading) => heading.toUpperCase());
  return screen(
    'Coverage',
    rows.length > 0 ? table(headings, rows) : [],
    ignored.length > 0
      ? [
          `Left out by config.yaml: ${plural(ignored.length, 'rule')}`,
          ...ignored.map(({ name, reason }) => `  ${wrap(`${name}: ${reason}`, 4)}`),
        ]
      : [],
    [
      paint.bold(coverageHeadline(coverage)),
      ...unreadable.map((server) => `${mark(false)} ${wrap(unreadableWords(server), 4)}`),
      ...(missedMin === null || unreadable.length > 0
        ? []
        : [`${mark(false)} That is below the minimum of ${missedMin}%.`]),
    ],
    nextSteps(coverage),
  );
}

export const renderNoServers = (): string =>
  screen('Coverage', [
    wrap('No target has a Prometheus probe. Name a server with "smith coverage --prometheus URL".', 0),
  ]);
