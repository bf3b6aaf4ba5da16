// This module is `smith scan`: which alerting rules cannot fire, or would reach nobody.

import { extname } from 'node:path';
import type { Command } from 'commander';
import { type ScanScope, scanServers } from '../../library/scan.js';
import { printResult } from '../../platform/output.js';
import { findRoot } from '../../platform/root.js';
import { fails, scanJunit, type Outline, outlineOf } from '../../report/scan/scan-outline.js';
import { scanPage } from '../../report/scan/scan-page.js';
import { progressBar, renderScan } from '../../report/scan/scan-screen.js';
import { EXIT, type ExitCode, misuse } from '../../shared/errors.js';
import { action, type GlobalOptions } from '../context.js';
import { saveReport } from '../save-report.js';
import { withServerFlags } from '../server-flags.js';

interface ScanOptions extends GlobalOptions, ScanScope {
  strict?: boolean;
  out?: string;
}

function writerFor({ out, strict = false }: ScanOptions): ((outline: Outline) => string) | undefined {
  if (out === undefined) return undefined;
  const ending = extname(out).toLowerCase();
  if (ending === '.xml') return (outline) => scanJunit(outline, strict);
  if (/^\.html?$/.test(ending)) return (outline) => scanPage(outline, Date.now());
  throw misuse('--out needs a name that ends in .html, for a page, or in .xml, for JUnit.');
}

async function scanCommand(options: ScanOptions): Promise<ExitCode> {
  const { out, strict = false } = options;
  const write = writerFor(options);
  const root = findRoot(options.root);
  const progress = progressBar();
  const { result, waysOf } = await scanServers(root, options, progress.show).finally(progress.close);
  const outline = outlineOf(result, waysOf);
  if (out !== undefined && write) saveReport(root, out, [write(outline)]);
  printResult(options, result, () => renderScan(outline, out));
  if (result.unreadable.length > 0) return EXIT.broken;
  return result.rules.some((rule) => fails(rule, strict)) ? EXIT.fail : EXIT.ok;
}

export function declare(command: Command): void {
  withServerFlags(command)
    .summary('find the alert rules that cannot fire, or would reach nobody')
    .description(
      'Follows every alerting rule from its series to its receivers. It only reads, and needs no root. With no server ' +
        "named, it scans the registry's. Exits 3 if a rule is broken, and 1 if a server cannot be read.",
    )
    .option('--rules <file...>', 'rule files or PrometheusRule objects, in place of the live rules')
    .option('--routes <file>', "Alertmanager's configuration, in place of the live one")
    .option('--strict', 'also exit 3 for a rule that is in doubt')
    .option('--out <file>', 'also write a page (.html) or JUnit (.xml)')
    .addHelpText(
      'after',
      '\nExamples:\n  smith scan --prometheus http://prometheus:9090 --out scan.html\n' +
        '  smith scan --prometheus "$PROMETHEUS" --rules rules/*.yml --routes alertmanager.yml --out scan.xml',
    )
    .action(action(scanCommand));
}
