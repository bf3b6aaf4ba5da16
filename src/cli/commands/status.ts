// This module is `smith status`.
import { EXIT, type ExitCode } from '../../domain/errors.js';
import { ask } from '../ask.js';
import type { GlobalOptions } from '../context.js';
import { printResult } from '../output.js';
import { statusScreen } from '../render/status.js';

export default async function status(options: GlobalOptions): Promise<ExitCode> {
  const found = await ask(options, 'status', null);
  printResult(options, found, () => statusScreen(found));
  // The kill switch and the run in flight are shown all the same: they matter most when something is broken.
  return found.targets.length === 0 && found.problems.length > 0 ? EXIT.usage : EXIT.ok;
}
