// This module is `smith list`, which shows every target's card.
import { EXIT, type ExitCode } from '../../domain/errors.js';
import { ask } from '../ask.js';
import type { GlobalOptions } from '../context.js';
import { printProgress, printResult } from '../output.js';
import { listScreen, troubleLines } from '../render/status.js';

export default async function list(options: GlobalOptions): Promise<ExitCode> {
  const listing = await ask(options, 'list', null);
  if (options.json) troubleLines(listing).forEach(printProgress);
  printResult(options, listing.targets, () => listScreen(listing));
  return listing.targets.length === 0 && listing.problems.length > 0 ? EXIT.usage : EXIT.ok;
}
