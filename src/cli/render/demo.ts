// This module draws the screens of `smith demo`.
import type { Verdict } from '../../domain/record.js';
import { paint, screen, table, verdictCell, wrap } from './screen.js';

export interface DemoResult {
  outcome: 'as_expected' | 'unexpected' | 'interrupted';
  runs: { target: string; expected: Verdict; verdict: Verdict | null; restore_confirmed: boolean | null }[];
  /** The text of the finding that the second experiment raised. */
  finding: string | null;
  report: string | null;
}

export const renderOpening = (): string =>
  screen('Demo', [
    wrap(
      'Smith breaks one thing on purpose, checks that the probe noticed, the alert fired and the failover held, and ' +
        'puts it back. Here it gets two nodes behind a balancer, and a monitor: real processes, in a scratch folder.',
      0,
    ),
  ]);

export const renderStep = (title: string, text: string): string =>
  `\n${paint.bold(paint.cyan(`▶ ${title}`))}\n  ${wrap(text, 2)}\n`;

/** The finding's body, without its front matter. */
export const renderFinding = (markdown: string): string =>
  markdown
    .replace(/^---\n.*?\n---\n/s, '')
    .trim()
    .replace(/^(#+ .*)\n\n/gm, '$1\n')
    .split('\n')
    .map((line) => `  ${line.startsWith('#') ? paint.bold(line.replace(/^#+ /, '')) : wrap(line, 2)}`.trimEnd())
    .join('\n');

const CONCLUSION: Record<DemoResult['outcome'], string> = {
  as_expected:
    'Users noticed neither fault, but only one of them raised an alert. A test of failover alone would have passed both.',
  unexpected: 'An experiment did not end as it should; its output above says why. A busy machine can cause this.',
  interrupted: 'The demo was interrupted.',
};

export function renderClosing({ outcome, runs, report }: DemoResult): string {
  const rows = runs.map(({ target, verdict, expected, restore_confirmed }) => [
    target,
    expected,
    verdict ? verdictCell(verdict) : 'not run',
    restore_confirmed === null ? 'nothing injected' : restore_confirmed ? 'yes' : 'no',
  ]);
  return `\n${screen(
    outcome === 'as_expected' ? 'Demo Complete' : 'Demo Stopped',
    rows.length > 0 ? table(['Target', 'Expected', 'Verdict', 'Restored'], rows) : [],
    [wrap(CONCLUSION[outcome], 0)],
    report ? [`Open the report: ${paint.bold(wrap(report, 0))}`] : [],
    ['The scratch folder and its processes are gone. To enroll a target of your own: smith init'],
  )}`;
}
