// This module gets a caller the answer to a question about the root, whether or not it has a copy of the root.
import type { Root } from '../platform/root.js';
import { isTicket, type TurnedAway } from '../run/run-request.js';
import { oneLine } from '../shared/text.js';
import { answer, type Questions, type Topic } from '../status/questions.js';
import { NO_ROOT, type Say } from './caller.js';

/** Reads the root if there is one here, and otherwise asks a worker. */
export async function askRoot<T extends Topic>(
  root: Root | undefined,
  topic: T,
  argument: Questions[T][0],
): Promise<Questions[T][1]> {
  if (root) return answer(root, topic, argument);
  const answered = await askEngine(undefined, topic, argument);
  if (answered === undefined) throw NO_ROOT;
  return answered;
}

/** Undefined if there is no engine. */
export async function askEngine<T extends Topic>(
  root: Root | undefined,
  topic: T,
  argument: Questions[T][0],
): Promise<Questions[T][1] | undefined> {
  const engine = await (await import('../platform/temporal/locate.js')).findEngine(root);
  if (!engine) return undefined;
  const { askWorker, connectTo } = await import('../client.js');
  const connected = await connectTo(engine);
  return askWorker(connected, topic, argument).finally(connected.close);
}

/** The id that the operator gave, or the one that their ticket names. */
export async function chooseTarget(root: Root | undefined, word: string, say: Say): Promise<string | TurnedAway> {
  if (!isTicket(word)) return oneLine(word, 100);
  const { targets } = await askRoot(root, 'list', null);
  say(`Reading ${word} from Linear…`);
  const { targetOfTicket } = await import('../run/linear.js');
  return targetOfTicket(
    root,
    word,
    targets.filter(({ enabled }) => enabled).map(({ id }) => id),
  );
}
