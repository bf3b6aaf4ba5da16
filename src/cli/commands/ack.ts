// This module is `smith ack`, by which a person shows that a drill reached them.
import type { Command } from 'commander';
import { askEngine } from '../../library/ask.js';
import { printResult } from '../../platform/output.js';
import { findRoot } from '../../platform/root.js';
import { EXIT, type ExitCode, SmithError } from '../../shared/errors.js';
import { oneLine } from '../../shared/text.js';
import { ask } from '../ask.js';
import { action, type GlobalOptions, osUser } from '../context.js';

export default async function ack(options: GlobalOptions & { by?: string }, words: string[]): Promise<ExitCode> {
  const given = { code: oneLine(words.join(''), 100), by: oneLine(options.by ?? osUser(), 100) };
  const first = await ask(options, 'acknowledge', given);
  // Whoever was paged may have only a clone of the root, or no right to read its runs.
  const root = 'isAbsent' in first && findRoot(options.root);
  const answer = (root && (await askEngine(root, 'acknowledge', given))) || first;
  if ('refusal' in answer) throw new SmithError(answer.refusal, EXIT.refused);
  printResult(options, answer, () => `The drill ${answer.target} is acknowledged by ${answer.by}.`);
  return EXIT.ok;
}

export function declare(command: Command): void {
  command
    .summary('show that a drill reached you')
    .description('Answer the drill that is out with the code in its alert. Case, spaces and dashes do not matter.')
    .argument('<code...>', 'the code, as the alert gives it')
    .option('--by <name>', 'who, for the record (default: the OS user)')
    .addHelpText('after', '\nExample:\n  smith ack K7QM4XRD')
    .action(action(ack));
}
