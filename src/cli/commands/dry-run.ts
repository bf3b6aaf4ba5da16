// This module is `smith dry-run`, which shows the gates and the experiment, and changes nothing.
import { EXIT, type ExitCode } from '../../domain/errors.js';
import { ask, chooseTarget } from '../ask.js';
import { type SelectionOptions, theOneNamed } from '../game-day/selection.js';
import { printOutcome } from '../outcome.js';
import { printResult } from '../output.js';
import { preflightScreen } from '../render/run.js';

export default async function dryRun(options: SelectionOptions, words: string[]): Promise<ExitCode> {
  const word = theOneNamed(options, words);
  if (word === undefined) return (await import('../game-day/dry-run.js')).dryRunDay(options, words);
  const target = await chooseTarget(options, word);
  if (typeof target !== 'string') return printOutcome(options, target);
  const { preflight } = await ask(options, 'preview', target);
  const { refusal, gates, card } = preflight;
  if (refusal) return printOutcome(options, refusal, [preflight, 'DRY RUN']);
  printResult(options, { outcome: 'ready', target, gates, card }, () => preflightScreen(preflight, 'DRY RUN'));
  return EXIT.ok;
}
