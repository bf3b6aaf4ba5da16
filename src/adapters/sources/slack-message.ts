// This module reads a Slack message as a person sees it: its text or blocks, and each attachment as a notice of its own.

import * as z from 'zod';
import { textsIn } from './matching.js';
import type { Notice } from './notice-text.js';
import { noticesIn, withoutAddresses } from './plain-notices.js';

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

export const contentShape = z.object({ text: words, blocks, attachments: z.array(attachmentShape).nullish() });

type Blocks = z.output<typeof blocks>;
type Attachment = z.output<typeof attachmentShape>;
type LinesOf = (...texts: (string | null | undefined)[]) => string[];

function visible(text: string, wanted: string[]): string {
  const unlinked = text
    .replace(OPEN_INCIDENT, 'Triggered: ')
    .replace(/<https?:[^|<>]*\|([^<>]*)>/g, '$1')
    .replace(/<(https?:[^<>]*)>/g, '$1')
    .replaceAll('&lt;', '<')
    .replaceAll('&gt;', '>')
    .replaceAll('&amp;', '&');
  return withoutAddresses(unlinked, wanted);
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

/** `wanted` are the words of `match`: an address among them is kept where the message shows it. */
export function noticesOfMessage(message: z.output<typeof contentShape>, wanted: string[]): Notice[] {
  const linesOf: LinesOf = (...texts) => texts.flatMap((text) => (text ? visible(text, wanted).split(/\r?\n/) : []));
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
