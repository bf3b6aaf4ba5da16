// This module draws the screens of `smith demo`.
import type { Verdict } from '../evidence/record.js';
import { paint, screen, table, verdictCell, wrap } from '../platform/screen.js';

export interface DemoRun {
  target: string;
  expected: Verdict;
  verdict: Verdict | null;
  restore_confirmed: boolean | null;
}

export interface DemoResult {
  outcome: 'as_expected' | 'unexpected' | 'interrupted';
  /** How many rules there are, and the names of those that cannot fire or would reach nobody. */
  scan: { rules: number; broken: string[] } | null;
  drill: DemoRun | null;
  /** The two faults. */
  runs: DemoRun[];
  /** The text of the finding that the second experiment raised. */
  finding: string | null;
  report: string | null;
}

export const renderOpening = (): string =>
  screen(
    'Demo',
    [wrap('Would each of your alert rules reach a person today? Smith finds out with a scan, a drill and a fault.', 0)],
    [
      wrap(
        'Here it gets two nodes behind a balancer, in a scratch folder. Their Prometheus and Alertmanager are small ' +
          'stand-ins, so that nothing need be installed. Smith and the faults are real.',
        0,
      ),
    ],
  );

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
  unexpected: 'A step did not end as it should; its output above says why. A busy machine can cause this.',
  interrupted: 'The demo was interrupted.',
};

export function renderClosing({ outcome, scan, drill, runs, report }: DemoResult): string {
  const rows = [...(drill ? [drill] : []), ...runs].map(({ target, verdict, expected, restore_confirmed }) => [
    target,
    expected,
    verdict ? verdictCell(verdict) : 'not run',
    restore_confirmed === null ? 'nothing injected' : restore_confirmed ? 'yes' : 'no',
  ]);
  return `\n${screen(
    outcome === 'as_expected' ? 'Demo Complete' : 'Demo Stopped',
    scan
      ? [wrap(`The scan found ${scan.broken.length} of ${scan.rules} rules broken: ${scan.broken.join(', ')}.`, 0)]
      : [],
    rows.length > 0 ? table(['Target', 'Expected', 'Verdict', 'Restored'], rows) : [],
    [wrap(CONCLUSION[outcome], 0)],
    report ? [`Open the report: ${paint.bold(wrap(report, 0))}`] : [],
    ['The scratch folder and its processes are gone. For your own systems: smith manual guide'],
  )}`;
}
