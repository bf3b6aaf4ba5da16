import * as z from 'zod';
import type { SeenAlert } from '../../domain/readings.js';
import { matching } from '../config/fields.js';
import { openApi } from '../http/api.js';
import { checkEndpoint, endpointFields } from '../http/settings.js';
import { isSigned, OWN_EVENT_TYPE, slackRefusal, slackService } from '../slack/api.js';
import { alertKind } from './kind.js';
import { saysAll, textsIn, wordsField } from './matching.js';
import { allPages, partialResult } from './paging.js';
import { stateInText } from './states.js';
import { timeFrom } from './times.js';
import { Unreadable } from './unreadable.js';

/** Slack allows an internal app about 50 reads of history a minute. */
const LEAST_POLL_SECONDS = 1.2;
const TEXT_KEYS = ['text', 'title', 'pretext', 'fallback', 'value'];
/** Where a notification for a group turns from its firing alerts to its resolved ones. */
const RESOLVED_HEADING = /^[*_# ]*(?:alerts )?resolved[*_: ]*$/im;

const schema = z
  .strictObject({
    type: z.literal('slack'),
    ...endpointFields,
    channel: matching(/^[A-Z][A-Z0-9_]+$/, "the channel's id, such as C024BE91L, since Slack gives no history by name"),
    bot_id: matching(/^B[A-Z0-9]+$/, "a bot's id, such as B01ALERTS").optional(),
    match: wordsField,
  })
  .superRefine(checkEndpoint);

const messageShape = z.looseObject({
  ts: z.string(),
  subtype: z.string().nullish(),
  user: z.string().nullish(),
  bot_id: z.string().nullish(),
  metadata: z.object({ event_type: z.string().optional() }).nullish(),
});
const replyShape = z.discriminatedUnion('ok', [
  z.object({ ok: z.literal(false), error: z.unknown() }),
  z.object({
    ok: z.literal(true),
    messages: z.array(messageShape),
    has_more: z.boolean().optional(),
    response_metadata: z.object({ next_cursor: z.string().optional() }).optional(),
  }),
]);

type Spec = z.output<typeof schema>;
type Message = z.output<typeof messageShape>;

/** What a reader sees. A link's address is dropped, since it can name any target. */
const wordsOf = ({ text, attachments, blocks }: Message): string =>
  textsIn([text, attachments, blocks], TEXT_KEYS)
    .join('\n')
    .replace(/https?:\/\/[^\s|>]*/g, '')
    .replaceAll('&lt;', '<')
    .replaceAll('&gt;', '>')
    .replaceAll('&amp;', '&');

/** A person who writes of the outage is no alert, nor is a change of the channel's topic. */
function isFromMonitor({ subtype, user, bot_id, metadata }: Message, spec: Spec): boolean {
  if (metadata?.event_type === OWN_EVENT_TYPE || subtype?.startsWith('channel_')) return false;
  return spec.bot_id ? bot_id === spec.bot_id : Boolean(bot_id) || !user;
}

function alertsIn(message: Message, spec: Spec, targetId: string): SeenAlert[] {
  const words = wordsOf(message);
  if (!isFromMonitor(message, spec) || isSigned(words) || !saysAll(words, spec.match, targetId)) return [];
  const [upper = '', ...resolved] = words.split(RESOLVED_HEADING);
  const isResolved =
    resolved.some((part) => saysAll(part, spec.match, targetId)) || !saysAll(upper, spec.match, targetId);
  return [{ state: isResolved ? 'resolved' : stateInText(words), beganAt: timeFrom(message.ts, 'ts') }];
}

export const slackHistory = alertKind({
  schema,
  showsDelivery: true,

  async read(spec, { target, home }, sinceMs) {
    const api = await openApi(spec, home, slackService());
    const asked = { channel: spec.channel, oldest: (sinceMs / 1000).toFixed(6), inclusive: 'true', limit: '200' };
    return allPages('', async (cursor) => {
      const form = { ...asked, include_all_metadata: 'true', ...(cursor && { cursor }) };
      const reply = await api.json('/conversations.history', replyShape, { form });
      if (!reply.ok) throw new Unreadable(slackRefusal(reply.error));
      const next = reply.response_metadata?.next_cursor || undefined;
      if (reply.has_more && !next) throw partialResult();
      return { items: reply.messages.flatMap((message) => alertsIn(message, spec, target.id)), next };
    });
  },

  warnings: (_, { target }) =>
    Promise.resolve(
      target.poll_interval_seconds < LEAST_POLL_SECONDS
        ? [`Slack may limit reads this frequent. Raise poll_interval_seconds to ${LEAST_POLL_SECONDS} or more.`]
        : [],
    ),
});
