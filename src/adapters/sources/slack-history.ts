// This module is the alert source for a Slack channel's history, which shows that an alert reached people.

import * as z from 'zod';
import { matching } from '../config/fields.js';
import { openApi } from '../http/api.js';
import { checkEndpoint, endpointFields } from '../http/settings.js';
import { isSigned, OWN_EVENT_TYPE, slackRefusal, slackService } from '../slack/api.js';
import { alertKind, noticeFields, type FoundAlert } from './alert-kind.js';
import { textsIn, wordsField } from './matching.js';
import { picksAlerts } from './notice-state.js';
import { alertsInNotice, datedAt } from './notice-text.js';
import { allPages, partialResult } from './paging.js';
import { contentShape, noticesOfMessage } from './slack-message.js';
import { timeFrom } from './times.js';
import { Unreadable } from './unreadable.js';

/** Slack allows an internal app about 50 reads of history a minute. */
const LEAST_POLL_SECONDS = 1.2;

const schema = z
  .strictObject({
    type: z.literal('slack'),
    ...endpointFields,
    ...noticeFields,
    channel: matching(/^[A-Z][A-Z0-9_]+$/, "the channel's id, such as C024BE91L, since Slack gives no history by name"),
    bot_id: matching(/^B[A-Z0-9]+$/, "a bot's id, such as B01ALERTS").optional(),
    match: wordsField,
  })
  .superRefine(checkEndpoint);

const messageShape = contentShape.extend({
  ts: z.string(),
  edited: z.object({ ts: z.string().optional() }).nullish(),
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

/** A person who writes of the outage is no alert, nor is a reminder or a change of the channel's topic. */
function isFromMonitor({ subtype, user, bot_id, metadata }: Message, spec: Spec): boolean {
  if (metadata?.event_type === OWN_EVENT_TYPE || user === 'USLACKBOT') return false;
  if (subtype && !['bot_message', 'thread_broadcast', 'file_share'].includes(subtype)) return false;
  return spec.bot_id ? bot_id === spec.bot_id : Boolean(bot_id) || !user;
}

function alertsIn(message: Message, { match, bot_id }: Spec, targetId: string): FoundAlert[] {
  if (textsIn(message).some(isSigned)) return [];
  const search = {
    words: match ?? [targetId],
    vouched: bot_id !== undefined || picksAlerts(match),
    ...(!match && { targetId }),
  };
  return noticesOfMessage(message, search.words)
    .flatMap((notice) => alertsInNotice(notice, search))
    .map((alert) => {
      // Some senders edit the firing message once the alert is over.
      const ts = (alert.state === 'resolved' && message.edited?.ts) || message.ts;
      return datedAt(alert, timeFrom(ts, 'ts'));
    });
}

export const slackHistory = alertKind({
  schema,
  shows: 'notices',
  showsDelivery: true,

  async read(spec, { target, home }, sinceMs) {
    const api = await openApi(spec, home, slackService());
    const asked = { channel: spec.channel, oldest: (sinceMs / 1000).toFixed(6), inclusive: 'true', limit: '200' };
    const alerts = await allPages('', async (cursor) => {
      const form = { ...asked, include_all_metadata: 'true', ...(cursor && { cursor }) };
      const reply = await api.json('/conversations.history', replyShape, { form });
      if (!reply.ok) throw new Unreadable(slackRefusal(reply.error));
      const next = reply.response_metadata?.next_cursor || undefined;
      if (reply.has_more && !next) throw partialResult();
      const fromMonitors = reply.messages.filter((message) => isFromMonitor(message, spec));
      return { items: fromMonitors.flatMap((message) => alertsIn(message, spec, target.id)), next };
    });
    return { alerts, skewMs: api.skewMs() };
  },

  warnings: (_, { target }) =>
    Promise.resolve(
      target.poll_interval_seconds < LEAST_POLL_SECONDS
        ? [`Slack may limit reads this frequent. Raise poll_interval_seconds to ${LEAST_POLL_SECONDS} or more.`]
        : [],
    ),
});
