// This module is `smith coverage`: which alerting rules have been seen to fire in time, and to reach a receiver.

import type { Command } from 'commander';
import { findCoverage } from '../../library/coverage.js';
import type { ServerOptions } from '../../library/servers.js';
import { printResult } from '../../platform/output.js';
import { findRoot } from '../../platform/root.js';
import { progressBar } from '../../report/scan/scan-screen.js';
import { renderCoverage, renderNoServers } from '../../rules/coverage/coverage-screen.js';
import { NO_COVERAGE } from '../../rules/coverage/coverage.js';
import { EXIT, type ExitCode, misuse } from '../../shared/errors.js';
import { oneLine } from '../../shared/text.js';
import { action, type GlobalOptions } from '../context.js';
import { withServerFlags } from '../server-flags.js';

interface CoverageOptions extends GlobalOptions, ServerOptions {
  min?: string;
  minReceived?: string;
}

function percentFrom(flag: string, typed = '0'): number {
  const percent = Number(/^\s*(\d+(?:\.\d+)?)\s*%?\s*$/.exec(typed)?.[1]);
  if (percent <= 100) return percent;
  throw misuse(`${flag} "${oneLine(typed, 40)}" is not a percentage. Give 0 to 100, such as 80.`);
}

export default async function coverage(options: CoverageOptions): Promise<ExitCode> {
  const [min, minReceived] = [percentFrom('--min', options.min), percentFrom('--min-received', options.minReceived)];
  const progress = progressBar();
  const found = await findCoverage(findRoot(options.root), options, progress.show).finally(progress.close);
  const { proven, seen_and_received: both, total, unreadable } = found ?? NO_COVERAGE;
  // With no rule at all, nothing is proven.
  const isBelow = (count: number, percent: number): boolean => count * 100 < percent * Math.max(total, 1);
  const shortfalls = [
    ...(isBelow(proven, min) ? [`The share that is proven is below the minimum of ${min}%.`] : []),
    ...(isBelow(both, minReceived) ? [`The share that did both is below the minimum of ${minReceived}%.`] : []),
  ];
  printResult(options, found ?? NO_COVERAGE, () => (found ? renderCoverage(found, shortfalls) : renderNoServers()));
  if (unreadable.length > 0) return EXIT.broken;
  return shortfalls.length > 0 ? EXIT.fail : EXIT.ok;
}

export function declare(command: Command): void {
  command
    .summary('show which alert rules have been seen to fire, and to reach a receiver')
    .description(
      "Scans every alerting rule of the registry's servers, and lists it as proven, stale, failed or never, with the " +
        'most severe unproven rules first. Exits 3 below a minimum, and 1 if a server cannot be read.',
    )
    .option('--min <percent>', 'the least share of the rules that must be proven')
    .option('--min-received <percent>', 'the least share that must be both seen to fire and received');
  withServerFlags(command)
    .addHelpText('after', '\nExamples:\n  smith coverage\n  smith coverage --min 80 --min-received 50 --json')
    .action(action(coverage));
}
