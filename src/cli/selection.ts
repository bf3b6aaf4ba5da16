// This module reads the targets and selectors that `run` and `dry-run` are given, and tells one run from a game day.
import type { Command } from 'commander';
import { hasSelector, planObjection } from '../game-days/day.js';
import type { Selected } from '../game-days/select-targets.js';
import { printProgress } from '../platform/output.js';
import { warning } from '../platform/screen.js';
import { isTicket } from '../run/run-request.js';
import { misuse } from '../shared/errors.js';
import { oneLine } from '../shared/text.js';
import { ask } from './ask.js';
import { type GlobalOptions, repeated } from './context.js';

export interface SelectionOptions extends GlobalOptions {
  tag?: string[];
  due?: boolean;
  live?: boolean;
  all?: boolean;
  prod?: boolean;
}

/** The target or ticket, if exactly one is named and nothing is selected. */
export function theOneNamed({ tag: tags, due, live, all }: SelectionOptions, words: string[]): string | undefined {
  if (live && !due) throw misuse('--live says how to tell what is due. Add --due.');
  if (hasSelector({ targets: words, tags, due, all })) return undefined;
  if (words.length === 0) throw misuse('Name a target, or select several with --tag TAG, --due or --all.');
  return words.length === 1 ? words[0] : undefined;
}

/** The plan is empty only when nothing is due. */
export async function selectDay(options: SelectionOptions, words: string[]): Promise<Selected> {
  const ticket = words.find(isTicket);
  if (ticket)
    throw misuse(`A ticket gets the result of one run, so ${ticket} goes alone. Name the targets by their ids.`);
  const { tag: tags, due, live, all, prod } = options;
  const selected = await ask(options, 'select', {
    targets: words.map((word) => oneLine(word, 100)),
    tags,
    due,
    live,
    all,
    prod,
  });
  const { plan, prod_left_out, unreadable } = selected;
  if (unreadable.length > 0)
    printProgress(
      warning(`Left out, since their entries are not valid: ${unreadable.join(', ')}. Run "smith validate".`),
    );
  if (plan.length === 0 && !due)
    throw misuse(`Only prod targets fit: ${prod_left_out.join(', ')}. Add --prod to run them.`);
  if (prod_left_out.length > 0) printProgress(`Left out, since --prod was not given: ${prod_left_out.join(', ')}.`);
  const objection = planObjection(plan);
  if (objection) throw misuse(objection);
  return selected;
}

export const withTargets = (command: Command): Command =>
  command
    .argument(
      '[targets...]',
      "a target's id, several for a game day, or a Linear ticket such as SEC-123 that names one",
    )
    .option('--tag <tag>', 'a game day of the targets with this tag; may be repeated', repeated)
    .option('--due', 'a game day of the targets that are due')
    .option('--live', "with --due, also those whose rule's proof a scan shows to be stale")
    .option('--all', 'a game day of every enabled target')
    .option('--prod', 'let --tag, --due and --all take prod targets too');
