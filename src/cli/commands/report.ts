// This module is `smith report`: it gathers the evidence, and writes it as a page, Markdown or JSON.

import { extname, resolve, sep } from 'node:path';
import { scriptsHasher } from '../../adapters/actions/pinned-scripts.js';
import { readCoverage } from '../../adapters/alerting/coverage.js';
import { definitionHash } from '../../adapters/config/definition.js';
import { describeProblem } from '../../adapters/config/problem.js';
import { loadRegistry } from '../../adapters/config/registry.js';
import { readFindings } from '../../adapters/evidence/findings.js';
import { trustedRecords } from '../../adapters/evidence/trust.js';
import { writeOutFile } from '../../adapters/files/out-file.js';
import type { Root } from '../../adapters/root/root.js';
import { errorCode, EXIT, type ExitCode, SmithError } from '../../domain/errors.js';
import { oneLine } from '../../domain/text.js';
import { reportPage } from '../../report/html/page.js';
import { reportJson } from '../../report/json.js';
import { reportMarkdown } from '../../report/markdown.js';
import { type Report, reportOf } from '../../report/model.js';
import { type Period, type PeriodFlags, periodOf } from '../../report/period.js';
import { type GlobalOptions, requireRoot } from '../context.js';
import { printResult } from '../output.js';
import { renderReportWritten } from '../render/evidence.js';

interface ReportOptions extends GlobalOptions, PeriodFlags {
  out?: string;
  format?: string;
}

const RENDERERS = { html: reportPage, md: (report: Report): string[] => [reportMarkdown(report)], json: reportJson };
type Format = keyof typeof RENDERERS;

function formatNamed(name: string): Format | undefined {
  const short = name.toLowerCase().replace(/^markdown$/, 'md');
  return Object.hasOwn(RENDERERS, short) ? (short as Format) : undefined;
}

function formatOf({ format, out = '-', json }: ReportOptions): Format {
  if (format === undefined) return out === '-' && json ? 'json' : (formatNamed(extname(out).slice(1)) ?? 'html');
  const named = formatNamed(format);
  if (named) return named;
  throw new SmithError(`--format "${oneLine(format, 40)}" is not known. Use html, json or md.`, EXIT.usage);
}

async function gather(root: Root, period: Period): Promise<Report> {
  const { targets, broken, problems } = loadRegistry(root);
  if (problems[0]) throw new SmithError(describeProblem(problems[0]), EXIT.usage);
  const evidence = trustedRecords(root);
  const { records, unchained, damage, audit } = evidence;
  const nowMs = Date.now();
  const filed = readFindings(root);
  const hashScripts = scriptsHasher(root);
  return reportOf({
    nowMs,
    period,
    targets: targets.map((target) => ({
      settings: target,
      definitionHash: definitionHash(target),
      scriptsHash: hashScripts(target),
    })),
    invalidIds: broken.map(({ id }) => id ?? '(no id)'),
    runs: records,
    unchained,
    damage: [...damage, ...filed.damage],
    audit,
    findings: filed.findings,
    coverage: await readCoverage(root, { evidence, asOfMs: Math.min(nowMs, period.untilMs ?? nowMs) }),
  });
}

function save(root: Root, out: string, pieces: Iterable<string>): void {
  const path = resolve(out);
  const refuse = (cause: string): SmithError =>
    new SmithError(
      `The report cannot be written to ${oneLine(out)}: ${cause}. Name another file with --out.`,
      EXIT.usage,
    );
  const own = [root.audit, root.registry, root.blackout, root.config, root.readme, root.killSwitch, root.runs];
  if (own.some((place) => path === place || path.startsWith(place + sep))) throw refuse("that place is Smith's own");
  try {
    writeOutFile(path, pieces);
  } catch (error) {
    if (!errorCode(error)) throw error;
    throw refuse(errorCode(error) === 'EISDIR' ? 'it is a folder' : `the system answered ${errorCode(error)}`);
  }
}

export default async function report(options: ReportOptions): Promise<ExitCode> {
  const period = periodOf(options);
  const format = formatOf(options);
  const out = options.out ?? (format === 'html' ? 'smith-report.html' : '-');
  if (out === '-' && options.json && format !== 'json') {
    throw new SmithError(`--json prints only JSON. Send the ${format} to a file with --out.`, EXIT.usage);
  }
  const root = requireRoot(options);
  const gathered = await gather(root, period);
  const pieces = RENDERERS[format](gathered);
  if (out === '-') {
    for (const piece of pieces) process.stdout.write(piece);
    return EXIT.ok;
  }
  save(root, out, pieces);
  const { summary, damage } = gathered;
  printResult(options, { path: out, format, summary, damage }, () => renderReportWritten(gathered, out));
  return EXIT.ok;
}
