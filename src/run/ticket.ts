// This module picks a target from a Linear ticket, and reports the result back to it.

import { loadSettings } from '../adapters/config/settings.js';
import { commentOnTicket, readTicket } from '../adapters/linear/tickets.js';
import type { Root } from '../adapters/root/root.js';
import { codeBlock } from '../domain/markup.js';
import { closingMessage } from '../domain/messages.js';
import type { Outcome, TurnedAway } from '../domain/run.js';
import { targetsNamedIn } from '../domain/ticket.js';

const LISTED = 20;

const routeOf = (root: Root | undefined): [Parameters<typeof readTicket>[1], string] =>
  root ? [loadSettings(root).settings.linear, root.home] : [undefined, process.cwd()];

/** A ticket only ever selects one of the enrolled ids. Nothing else in it is used. */
export async function targetOfTicket(
  root: Root | undefined,
  ticket: string,
  enrolled: string[],
): Promise<string | TurnedAway> {
  const named = targetsNamedIn((await readTicket(ticket, ...routeOf(root))).text, enrolled);
  if (named.length === 1 && named[0]) return named[0];
  const list = (ids: string[]): string => ids.slice(0, LISTED).join(', ') + (ids.length > LISTED ? ', …' : '');
  const reason =
    named.length > 1
      ? `${ticket} names several enrolled targets: ${list(named)}. Run one by its id, or edit the ticket.`
      : `${ticket} names no enrolled target. ${enrolled.length > 0 ? `Name one of these in it: ${list(enrolled)}.` : 'No targets are enrolled.'}`;
  return { outcome: 'refused', target: ticket, gate: 'ticket', reason };
}

export async function reportToTicket(root: Root | undefined, ticket: string, outcome: Outcome): Promise<void> {
  await commentOnTicket(ticket, codeBlock(closingMessage(outcome)), ...routeOf(root));
}
