// This module is `smith coverage`: which alerting rules have been seen to fire in time.

import { readCoverage } from '../../adapters/alerting/coverage.js';
import { describeProblem } from '../../adapters/config/problem.js';
import { loadSettings } from '../../adapters/config/settings.js';
import { isWebAddress } from '../../adapters/http/settings.js';
import type { Coverage } from '../../domain/alert-path/coverage.js';
import { EXIT, type ExitCode, SmithError } from '../../domain/errors.js';
import { oneLine } from '../../domain/text.js';
import { type GlobalOptions, requireRoot } from '../context.js';
import { printResult } from '../output.js';
import { renderCoverage, renderNoServers } from '../render/coverage.js';

interface CoverageOptions extends GlobalOptions {
  prometheus?: string;
  min?: string;
}

const NOTHING: Coverage = { proven: 0, total: 0, percent: null, rules: [], ignored: [], unreadable: [] };

function percentFrom(typed: string): number {
  const percent = Number(/^\s*(\d+(?:\.\d+)?)\s*%?\s*$/.exec(typed)?.[1]);
  if (percent <= 100) return percent;
  throw new SmithError(`--min "${oneLine(typed, 40)}" is not a percentage. Give 0 to 100, such as 80.`, EXIT.usage);
}

export default async function coverage(options: CoverageOptions): Promise<ExitCode> {
  const { prometheus } = options;
  const min = options.min === undefined ? 0 : percentFrom(options.min);
  if (prometheus !== undefined && !isWebAddress(prometheus)) {
    throw new SmithError('--prometheus needs an address that starts with http:// or https://.', EXIT.usage);
  }
  const root = requireRoot(options);
  const [problem] = loadSettings(root).problems;
  if (problem) throw new SmithError(describeProblem(problem), EXIT.usage);

  const found = await readCoverage(root, { prometheus });
  const { proven, total, unreadable } = found ?? NOTHING;
  // With no rule at all, nothing is proven.
  const isBelow = proven * 100 < min * Math.max(total, 1);
  printResult(options, found ?? NOTHING, () =>
    found ? renderCoverage(found, isBelow ? min : null) : renderNoServers(),
  );
  if (unreadable.length > 0) return EXIT.broken;
  return isBelow ? EXIT.fail : EXIT.ok;
}
