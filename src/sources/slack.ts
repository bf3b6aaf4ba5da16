// This module is the alert source for a Slack channel's history, which shows that an alert reached people.
// It reads a message as a person sees it: its text or blocks, and each attachment as a notice of its own.

import * as z from 'zod';
import { allPages, openApi, partialResult } from '../platform/http/api.js';
import { checkEndpoint, endpointFields } from '../platform/http/endpoint.js';
import { Unreadable } from '../platform/http/failure.js';
import { matching } from '../platform/yaml/fields.js';
import { textsIn, timeFrom, withoutAddresses, wordsField } from './alert-fields.js';
import { alertsInMessage, type Notice, noticesIn, type Search, searchFor, wordingFields } from './notices.js';
import { isSigned, OWN_EVENT_TYPE, slackRefusal, slackService } from './slack-api.js';
import { alertKind, noticeFields, type FoundAlert } from './source-kind.js';

/** Slack allows an internal app about 50 reads of history a minute. */
const LEAST_POLL_SECONDS = 1.2;

const schema = z
  .strictObject({
    type: z.literal('slack'),
    ...endpointFields,
    ...noticeFields,
    ...wordingFields,
    channel: matching(
      /^[A-Z][A-Z0-9_]+$/,
      "the channel's id, such as C024BE91L, since Slack gives no history by name",
    ).describe("The channel's id."),
    bot_id: matching(/^B[A-Z0-9]+$/, "a bot's id, such as B01ALERTS")
      .optional()
      .describe("Only this bot's messages."),
    match: wordsField,
  })
  .superRefine(checkEndpoint);

/** The greens of Slack's `good`, as sent and as stored, and of Grafana and Datadog. */
const GREEN = /^#?(good|2eb886|2eb67d|36a64f|41c464)$/i;
/** PagerDuty's app shows an incident's state only as a coloured dot: red, or yellow once acknowledged. */
const OPEN_INCIDENT = /^:(?:red_circle|large_yellow_circle): ?(?=\*?<https:\/\/[\w.-]+\.pagerduty\.com\/incidents\/)/;

const words = z.string().nullish().catch(undefined);
const blocks = z.array(z.looseObject({ type: z.string() })).nullish();
const attachmentShape = z.object({
  pretext: words,
  title: words,
  text: words,
  fallback: words,
  color: words,
  fields: z.array(z.object({ title: words, value: words })).nullish(),
  blocks,
  is_share: z.boolean().optional(),
  is_msg_unfurl: z.boolean().optional(),
});

const contentShape = z.object({ text: words, blocks, attachments: z.array(attachmentShape).nullish() });

type Blocks = z.output<typeof blocks>;
type Attachment = z.output<typeof attachmentShape>;
type LinesOf = (...texts: (string | null | undefined)[]) => string[];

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

function visible(text: string, matchWords: string[]): string {
  const unlinked = text
    .replace(OPEN_INCIDENT, 'Triggered: ')
    .replace(/<https?:[^|<>]*\|([^<>]*)>/g, '$1')
    .replace(/<(https?:[^<>]*)>/g, '$1')
    .replaceAll('&lt;', '<')
    .replaceAll('&gt;', '>')
    .replaceAll('&amp;', '&');
  return withoutAddresses(unlinked, matchWords);
}

/** Buttons are left out, since "Silence" and "Resolve" are offers and not states. */
function blockTexts(all: Blocks, type: 'header' | 'other'): string[] {
  return (all ?? [])
    .filter((block) => block.type !== 'actions' && (block.type === 'header') === (type === 'header'))
    .flatMap(({ text, fields, elements }) => [
      ...textsIn([{ text }, elements], ['text']),
      ...textsIn(fields, ['text']).map((field) => field.replace('\n', ' ')),
    ]);
}

/** Text with no title of its own has its heading, if any, in its first line. */
const titled = (heading: string[], body: string[]): Notice[] =>
  heading.length > 0 ? [{ heading, body }] : noticesIn(body.join('\n'));

function noticesOfAttachment(attachment: Attachment, linesOf: LinesOf): Notice[] {
  const { pretext, title, text, fallback, fields, color } = attachment;
  const heading = linesOf(pretext, title, ...blockTexts(attachment.blocks, 'header'));
  const fieldLines = (fields ?? []).map((field) => [field.title, field.value].filter(Boolean).join(': '));
  const body = linesOf(text, ...fieldLines, ...blockTexts(attachment.blocks, 'other'));
  // The fallback is what a phone shows. Alertmanager's has the group's state and labels, whatever the title is.
  const summary = linesOf(fallback).map((line) => line.replace(/[ |]+$/, ''));
  const isOneMore = summary.length === 1 && !body.some((line) => line.includes(summary[0] ?? ''));
  const notices =
    heading.length + body.length === 0
      ? titled([], summary)
      : titled([...heading, ...(isOneMore ? summary : [])], body);
  return notices.map((notice) => ({ ...notice, isGreen: GREEN.test(color ?? '') }));
}

/** `matchWords` are the words of `match`: an address among them is kept where the message shows it. */
function noticesOfMessage(message: z.output<typeof contentShape>, matchWords: string[]): Notice[] {
  const linesOf: LinesOf = (...texts) =>
    texts.flatMap((text) => (text ? visible(text, matchWords).split(/\r?\n/) : []));
  // Slack copies plain text into rich_text blocks. Any other blocks are shown in place of the text.
  const shown = message.blocks?.filter(({ type }) => type !== 'rich_text' || !message.text);
  const [headers, body] = [linesOf(...blockTexts(shown, 'header')), linesOf(...blockTexts(shown, 'other'))];
  const text = linesOf(message.text);
  const own =
    body.length === 0
      ? titled(headers, text)
      : titled([...headers, ...(text.length === 1 && !body.includes(text[0] ?? '') ? text : [])], body);
  const attached = (message.attachments ?? [])
    .filter(({ is_share, is_msg_unfurl }) => !is_share && !is_msg_unfurl)
    .flatMap((attachment) => noticesOfAttachment(attachment, linesOf));
  const [only, ...others] = own;
  const isJustHeading = only && others.length === 0 && only.body.length === 0;
  if (!isJustHeading || attached.length === 0) return [...own, ...attached];
  return attached.map((notice) => ({ ...notice, heading: [...only.heading, ...notice.heading] }));
}

/** A person who writes of the outage is no alert, nor is a reminder or a change of the channel's topic. */
function isFromMonitor({ subtype, user, bot_id, metadata }: Message, spec: Spec): boolean {
  if (metadata?.event_type === OWN_EVENT_TYPE || user === 'USLACKBOT') return false;
  if (subtype && !['bot_message', 'thread_broadcast', 'file_share'].includes(subtype)) return false;
  return spec.bot_id ? bot_id === spec.bot_id : Boolean(bot_id) || !user;
}

function alertsIn(message: Message, search: Search): FoundAlert[] {
  if (textsIn(message).some(isSigned)) return [];
  const notices = noticesOfMessage(message, search.words);
  // Datadog's reminder says that an alert fires, and not since when.
  const isReminder = notices.some(({ heading }) => heading.some((line) => /\bre-triggered\b/i.test(line)));
  return alertsInMessage(notices, search).map((alert) => {
    // Some senders edit the firing message once the alert is over.
    const at = timeFrom((alert.state === 'resolved' && message.edited?.ts) || message.ts, 'ts');
    return isReminder && at !== null ? { ...alert, noticedAt: at } : { ...alert, beganAt: at };
  });
}

export const slackHistory = alertKind({
  schema,
  shows: 'notices',
  showsDelivery: true,
  groupsAlerts: true,
  isDownstream: true,

  async read(spec, { target, home, code }, sinceMs) {
    const api = await openApi(spec, home, slackService());
    const search = searchFor(spec, { target, code });
    const asked = { channel: spec.channel, oldest: (sinceMs / 1000).toFixed(6), inclusive: 'true', limit: '200' };
    const alerts = await allPages('', async (cursor) => {
      const form = { ...asked, include_all_metadata: 'true', ...(cursor && { cursor }) };
      const reply = await api.json('/conversations.history', replyShape, { form });
      if (!reply.ok) throw new Unreadable(slackRefusal(reply.error));
      const next = reply.response_metadata?.next_cursor || undefined;
      if (reply.has_more && !next) throw partialResult();
      const fromMonitors = reply.messages.filter((message) => isFromMonitor(message, spec));
      return { items: fromMonitors.flatMap((message) => alertsIn(message, search)), next };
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
