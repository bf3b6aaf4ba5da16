// This module gets a command the answer to a question about the root, whether or not it has a copy of the root.
import { findRoot } from '../adapters/root/root.js';
import type { TurnedAway } from '../domain/run.js';
import { oneLine } from '../domain/text.js';
import { isTicket } from '../domain/ticket.js';
import { answer, type Questions, type Topic } from '../run/questions.js';
import { type GlobalOptions, NO_ROOT } from './context.js';
import { printProgress } from './output.js';

/** Reads the root if there is one here, and otherwise asks a worker. */
export async function ask<T extends Topic>(
  options: GlobalOptions,
  topic: T,
  argument: Questions[T][0],
): Promise<Questions[T][1]> {
  const root = findRoot(options.root);
  if (root) return answer(root, topic, argument);
  const engine = await (await import('../temporal/locate.js')).findEngine(undefined);
  if (!engine) throw NO_ROOT;
  const { askWorker, connectTo } = await import('../client.js');
  const connected = await connectTo(engine);
  return askWorker(connected, topic, argument).finally(connected.close);
}

/** The id that the operator gave, or the one that their ticket names. */
export async function chooseTarget(options: GlobalOptions, word: string): Promise<string | TurnedAway> {
  if (!isTicket(word)) return oneLine(word, 100);
  const { targets } = await ask(options, 'list', null);
  printProgress(`Reading ${word} from Linear…`);
  const { targetOfTicket } = await import('../run/ticket.js');
  return targetOfTicket(
    findRoot(options.root),
    word,
    targets.filter(({ enabled }) => enabled).map(({ id }) => id),
  );
}
