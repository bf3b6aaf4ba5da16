// This module is `smith report`: it gathers the evidence, and writes it as a page, Markdown, JSON or CSV.

import { extname } from 'node:path';
import type { Command } from 'commander';
import { uncommittedLoss } from '../../evidence/lost-lines.js';
import { checkSignedRecords } from '../../evidence/signed-records.js';
import { trustedRecords } from '../../evidence/trust.js';
import { scriptsReader } from '../../faults/scripts/pinned-scripts.js';
import { readFindings } from '../../findings/finding-files.js';
import { printResult } from '../../platform/output.js';
import type { Root } from '../../platform/root.js';
import { describeProblem } from '../../platform/yaml/problem.js';
import { definitionHash } from '../../registry/definition.js';
import { loadRegistry } from '../../registry/registry.js';
import { controlsNamedBy } from '../../report/controls.js';
import { controlsCsv } from '../../report/csv.js';
import { renderReportWritten } from '../../report/evidence-screens.js';
import { reportPage } from '../../report/html/page.js';
import { reportMarkdown } from '../../report/markdown.js';
import { type Report, reportJson, reportOf } from '../../report/model.js';
import { type Period, type PeriodFlags, periodOf } from '../../report/period.js';
import { readCoverageAndLapses } from '../../rules/coverage/read-coverage.js';
import { EXIT, type ExitCode, misuse } from '../../shared/errors.js';
import { cardOf } from '../../shared/target.js';
import { oneLine } from '../../shared/text.js';
import { action, type GlobalOptions, requireRoot } from '../context.js';
import { saveReport } from '../save-report.js';

interface ReportOptions extends GlobalOptions, PeriodFlags {
  out?: string;
  format?: string;
}

const RENDERERS = {
  html: (report: Report): string[] => [reportPage(report)],
  md: (report: Report): string[] => [reportMarkdown(report)],
  json: reportJson,
  csv: controlsCsv,
};
type Format = keyof typeof RENDERERS;

function formatNamed(name: string): Format | undefined {
  const short = name.toLowerCase().replace(/^markdown$/, 'md');
  return Object.hasOwn(RENDERERS, short) ? (short as Format) : undefined;
}

function formatOf({ format, out = '-', json }: ReportOptions): Format {
  if (format === undefined) return out === '-' && json ? 'json' : (formatNamed(extname(out).slice(1)) ?? 'html');
  const named = formatNamed(format);
  if (named) return named;
  throw misuse(`--format "${oneLine(format, 40)}" is not known. Use csv, html, json or md.`);
}

async function gather(root: Root, period: Period): Promise<Report> {
  const { targets, broken, problems } = loadRegistry(root);
  if (problems[0]) throw misuse(describeProblem(problems[0]));
  const evidence = trustedRecords(root);
  const { records, unchained, damage, audit } = evidence;
  // The view by control says whether a record verifies, so it makes the further checks of `smith verify`.
  const attesting = records.filter(({ record }) => controlsNamedBy(record).length > 0);
  const badlySigned = checkSignedRecords(attesting).damage;
  const unsound = new Set(badlySigned.map(({ path }) => path));
  const cut = attesting.length > 0 ? uncommittedLoss(root, audit) : [];
  const nowMs = Date.now();
  const filed = readFindings(root);
  const scriptsOf = scriptsReader(root);
  return reportOf({
    nowMs,
    period,
    targets: targets.map((target) => ({
      settings: cardOf(target),
      definitionHash: definitionHash(target),
      ...scriptsOf(target),
    })),
    invalidIds: broken.map(({ id }) => id ?? '(no id)'),
    runs: records.filter(({ path }) => !unsound.has(path)),
    unchained,
    damage: [...cut, ...damage, ...badlySigned, ...filed.damage],
    audit: { ...audit, damage: [...cut, ...audit.damage] },
    findings: filed.findings,
    ...(await readCoverageAndLapses(root, { evidence, asOfMs: Math.min(nowMs, period.untilMs ?? nowMs) })),
  });
}

export default async function report(options: ReportOptions): Promise<ExitCode> {
  const period = periodOf(options);
  const format = formatOf(options);
  const out = options.out ?? (format === 'html' ? 'smith-report.html' : '-');
  if (out === '-' && options.json && format !== 'json') {
    throw misuse(`--json prints only JSON. Send the ${format} to a file with --out.`);
  }
  const root = requireRoot(options);
  const gathered = await gather(root, period);
  const pieces = RENDERERS[format](gathered);
  if (out === '-') {
    for (const piece of pieces) process.stdout.write(piece);
    return EXIT.ok;
  }
  saveReport(root, out, pieces);
  const { summary, damage } = gathered;
  printResult(options, { path: out, format, summary, damage }, () => renderReportWritten(gathered, out, format));
  return EXIT.ok;
}

export function declare(command: Command): void {
  command
    .summary('write the evidence report: what is proven, blind or untested')
    .description(
      'Writes one self-contained page with the evidence for each attested control, and every target with its findings, its times against its SLAs and a timeline of ' +
        'each run. Without --out, html goes to smith-report.html, and the other formats are printed. Dates are in UTC.',
    )
    .option('--since <date>', 'the first day to cover, such as 2027-01-01')
    .option('--until <date>', 'the last day to cover')
    .option('--quarter <quarter>', 'cover one calendar quarter, such as 2027-Q1')
    .option('--out <file>', 'where to write it, or - to print it')
    .option(
      '--format <format>',
      'html, json, md, or csv for the view by control (default: as the name of --out ends, else html)',
    )
    .addHelpText(
      'after',
      '\nExamples:\n  smith report --quarter 2027-Q1 --out q1.html\n  smith report --out controls.csv\n  smith report --format md',
    )
    .action(action(report));
}
