// This module reads the targets and selectors that `run` and `dry-run` are given, and tells one run from a game day.
import type { Selected } from '../../adapters/game-day/select.js';
import { EXIT, SmithError } from '../../domain/errors.js';
import { hasSelector, planObjection } from '../../domain/game-day/plan.js';
import { oneLine } from '../../domain/text.js';
import { isTicket } from '../../domain/ticket.js';
import { ask } from '../ask.js';
import type { GlobalOptions } from '../context.js';
import { printProgress } from '../output.js';
import { warning } from '../render/screen.js';

export interface SelectionOptions extends GlobalOptions {
  tag?: string[];
  due?: boolean;
  all?: boolean;
  prod?: boolean;
}

const usage = (message: string): SmithError => new SmithError(message, EXIT.usage);

/** The target or ticket, if exactly one is named and nothing is selected. */
export function theOneNamed({ tag: tags, due, all }: SelectionOptions, words: string[]): string | undefined {
  if (hasSelector({ targets: words, tags, due, all })) return undefined;
  if (words.length === 0) throw usage('Name a target, or select several with --tag TAG, --due or --all.');
  return words.length === 1 ? words[0] : undefined;
}

/** The plan is empty only when nothing is due. */
export async function selectDay(options: SelectionOptions, words: string[]): Promise<Selected> {
  const ticket = words.find(isTicket);
  if (ticket)
    throw usage(`A ticket gets the result of one run, so ${ticket} goes alone. Name the targets by their ids.`);
  const { tag: tags, due, all, prod } = options;
  const selected = await ask(options, 'select', {
    targets: words.map((word) => oneLine(word, 100)),
    tags,
    due,
    all,
    prod,
  });
  const { plan, prod_left_out, unreadable } = selected;
  if (unreadable.length > 0)
    printProgress(
      warning(`Left out, since their entries are not valid: ${unreadable.join(', ')}. Run "smith validate".`),
    );
  if (plan.length === 0 && !due)
    throw usage(`Only prod targets fit: ${prod_left_out.join(', ')}. Add --prod to run them.`);
  if (prod_left_out.length > 0) printProgress(`Left out, since --prod was not given: ${prod_left_out.join(', ')}.`);
  const objection = planObjection(plan);
  if (objection) throw usage(objection);
  return selected;
}
