// This module draws the screen of `smith scan`, and its progress bar.

import { mark, paint, screen, table, wrap } from '../../platform/screen.js';
import type { Problem, ScannedRule } from '../../rules/scan/result.js';
import { oneLine, plural } from '../../shared/text.js';
import {
  causesIn,
  type Health,
  HEALTH_WORDS,
  HEALTHS,
  ignoredText,
  problemText,
  type Outline,
  unreadableText,
  UNTOLD,
  verdictOf,
} from './scan-outline.js';

const MAX_NAMES = 40;
/** Broken rules are all shown. */
const MAX_LESSER_RULES = 20;
const COLOURS: Record<Health, (text: string) => string> = {
  broken: paint.red,
  doubtful: paint.yellow,
  unknown: paint.dim,
  sound: paint.dim,
};
const SIGNS: Record<Health, string> = { broken: '[✗]', doubtful: '[!]', unknown: '[?]', sound: '[i]' };

const problemLine = (problem: Problem): string => `    ${wrap(problemText(problem), 4)}`;

function namesOf(rules: ScannedRule[]): string {
  const more = rules.length - MAX_NAMES;
  return (
    rules
      .slice(0, MAX_NAMES)
      .map(({ name }) => name)
      .join(', ') + (more > 0 ? ` and ${more} more` : '')
  );
}

function section(health: Health, rules: ScannedRule[], hasServers: boolean): string[] {
  const { shared, own } = causesIn(rules);
  if (shared.length + own.length === 0) return [];
  const sign = COLOURS[health](SIGNS[health]);
  const shown = health === 'broken' ? own : own.slice(0, MAX_LESSER_RULES);
  return [
    paint.bold(health === 'sound' ? 'Worth knowing' : `${HEALTH_WORDS[health].name}: ${plural(rules.length, 'rule')}`),
    ...shared.flatMap(({ problem, rules: sharing }) => [
      `${sign} ${wrap(`${sharing.length} rules: ${namesOf(sharing)}`, 4)}`,
      problemLine(problem),
    ]),
    ...shown.flatMap(({ rule, problems }) => {
      const about = oneLine([rule.severity, rule.group, hasServers && rule.server].filter(Boolean).join(', '));
      const title = `${sign} ${paint.bold(oneLine(rule.name))} ${paint.dim(`(${about})`)} ${COLOURS[health](verdictOf(rule))}`;
      return [title.trimEnd(), ...problems.map(problemLine)];
    }),
    ...(own.length > shown.length ? [`    And ${own.length - shown.length} more, which --out and --json list.`] : []),
  ];
}

/** `out` is the file that was written, if any. */
export function renderScan(outline: Outline, out: string | undefined): string {
  const { headline, rules, told, untold, ignored, unreadable } = outline;
  const hasServers =
    new Set(
      Object.values(rules)
        .flat()
        .map(({ server }) => server),
    ).size > 1;
  const rows = [
    ...told.map(({ receiver, integrations, rules }) => [receiver, String(rules), integrations.join(', ')]),
    ...(untold > 0 ? [[UNTOLD, String(untold), '']] : []),
  ];
  return screen(
    'Scan',
    [paint.bold(wrap(headline, 0)), ...unreadable.map((server) => `${mark(false)} ${wrap(unreadableText(server), 4)}`)],
    ...HEALTHS.map((health) => section(health, rules[health], hasServers)),
    rows.length > 0 ? table(['WHO IS TOLD', 'RULES', 'BY'], rows).map((line) => line.trimEnd()) : [],
    ignored.length > 0
      ? ['Left out by config.yaml', ...ignored.map((entry) => `  ${wrap(ignoredText(entry), 4)}`)]
      : [],
    out ? [`Written to ${oneLine(out)}`] : [],
  );
}

const WIDTH = 30;

export interface Progress {
  show: (done: number, total: number) => void;
  close: () => void;
}

export function progressBar(
  stream: Pick<NodeJS.WriteStream, 'isTTY' | 'write'> = process.stderr,
  terminal: string | undefined = process.env.TERM,
): Progress {
  let drawn = '';
  function draw(line: string): void {
    if (line === drawn || !stream.isTTY || terminal === 'dumb') return;
    drawn = line;
    stream.write(`\r\x1b[K${line}`);
  }
  return {
    show(done, total) {
      const filled = Math.floor((WIDTH * done) / Math.max(total, 1));
      draw(`Scanning ${'█'.repeat(filled).padEnd(WIDTH, '░')} ${done} of ${total} rules`);
    },
    close: () => draw(''),
  };
}
