// This module picks a target from a Linear ticket, and reports the result back to it.

import * as z from 'zod';
import { openApi } from '../platform/http/api.js';
import type { RouteSettings } from '../platform/http/endpoint.js';
import { unknownFrom } from '../platform/http/failure.js';
import type { Root } from '../platform/root.js';
import { loadSettings } from '../registry/settings.js';
import { misuse, SmithError } from '../shared/errors.js';
import { codeBlock } from '../shared/markup.js';
import { closingMessage } from './messages.js';
import { isTicket, type Outcome, targetsNamedIn, type TurnedAway } from './run-request.js';

const READ = 'query Ticket($id: String!) { issue(id: $id) { identifier title description } }';
const COMMENT = 'mutation Comment($input: CommentCreateInput!) { commentCreate(input: $input) { success } }';

const replyShape = z.object({
  data: z.unknown().optional(),
  errors: z
    .array(z.object({ message: z.string(), extensions: z.object({ code: z.string().optional() }).optional() }))
    .default([]),
});
const ticketShape = z.object({
  issue: z.object({ identifier: z.string(), title: z.string(), description: z.string().nullish() }).nullable(),
});
const commentShape = z.object({ commentCreate: z.object({ success: z.literal(true) }) });

export interface Ticket {
  identifier: string;
  /** The title and the description. Anyone may have written it, so it only ever selects an enrolled target. */
  text: string;
}

const notFound = (ref: string): SmithError =>
  misuse(`Linear has no ticket ${ref} that this key may read. Check the ticket's id.`);

function refusal(ref: string, errors: z.output<typeof replyShape>['errors']): SmithError {
  const has = (code: string): boolean => errors.some(({ extensions }) => extensions?.code === code);
  if (errors.some(({ message }) => message.startsWith('Entity not found'))) return notFound(ref);
  if (has('RATELIMITED')) return new SmithError("Linear's rate limit was reached. Try again later.");
  if (has('AUTHENTICATION_ERROR')) return new SmithError('Linear did not accept the key. Check LINEAR_API_KEY.');
  return new SmithError(`Linear refused the request for ${ref}. Check that LINEAR_API_KEY may read and comment.`);
}

/** Sent once: a comment that timed out may have been made. */
async function ask(ref: string, json: object, settings: RouteSettings | undefined, home: string): Promise<unknown> {
  if (!process.env.LINEAR_API_KEY?.trim()) {
    throw misuse(`${ref} is a Linear ticket. Set LINEAR_API_KEY to use it, or name a target.`);
  }
  const service = {
    url: process.env.LINEAR_API_URL?.trim() || 'https://api.linear.app/graphql',
    tokenEnv: 'LINEAR_API_KEY',
    authorization: (key: string): string => (key.startsWith('lin_oauth_') ? `Bearer ${key}` : key),
  };
  const { data, errors } = await openApi(settings ?? {}, home, service)
    .then((api) => api.json('', replyShape, { json, accept: [400] }))
    .catch((error: unknown) => {
      throw new SmithError(
        `Linear ${unknownFrom(error).detail}. Its settings are LINEAR_API_KEY, LINEAR_API_URL and "linear" in config.yaml.`,
      );
    });
  if (errors.length > 0) throw refusal(ref, errors);
  return data;
}

export async function readTicket(ref: string, settings: RouteSettings | undefined, home: string): Promise<Ticket> {
  const reply = ticketShape.safeParse(await ask(ref, { query: READ, variables: { id: ref } }, settings, home));
  if (!reply.success) throw new SmithError(`Linear's reply for ${ref} holds no ticket. Check LINEAR_API_URL.`);
  if (!reply.data.issue) throw notFound(ref);
  const { identifier, title, description } = reply.data.issue;
  // A ticket that moved to another team answers with its new identifier.
  return { identifier: isTicket(identifier) ? identifier : ref, text: `${title}\n${description ?? ''}` };
}

export async function commentOnTicket(
  ref: string,
  markdown: string,
  settings: RouteSettings | undefined,
  home: string,
): Promise<void> {
  const variables = { input: { issueId: ref, body: markdown } };
  const reply = commentShape.safeParse(await ask(ref, { query: COMMENT, variables }, settings, home));
  if (!reply.success) throw new SmithError(`Linear did not take the comment on ${ref}. Add the result by hand.`);
}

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
