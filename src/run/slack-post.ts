// This module posts Smith's announcements to Slack, each signed, so that none is ever taken for an alert.
import type { RouteSettings } from '../platform/http/endpoint.js';
import { OWN_EVENT_TYPE, SIGNATURE } from '../sources/slack-api.js';
import type * as Client from './slack-client.js';

/** Slack splits a longer message, and the second part would not carry Smith's signature. */
const MAX_LENGTH = 3900;

export interface SlackSettings extends RouteSettings {
  channel: string;
}

export const slackIsSetUp = (): boolean => Boolean(process.env.SLACK_BOT_TOKEN?.trim());

function asMessage(text: string): string {
  const escaped = (text.startsWith(SIGNATURE) ? text : `${SIGNATURE} — ${text}`)
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;');
  if (escaped.length <= MAX_LENGTH) return escaped;
  return `${escaped.slice(0, MAX_LENGTH - 1).replace(/&\w*$|[\ud800-\udbff]$/, '')}…`;
}

// Slack's client is large, and the failsafe seldom needs it.
const callSlack: typeof Client.callSlack = async (...args) => (await import('./slack-client.js')).callSlack(...args);

/** Posts text as text: no mention fires, and no markup or link preview is made of it. */
export function postToSlack(slack: SlackSettings, home: string, text: string): Promise<void> {
  return callSlack(slack, home, 'The message could not be posted', (client) =>
    client.chat.postMessage({
      channel: slack.channel,
      text: asMessage(text),
      mrkdwn: false,
      unfurl_links: false,
      unfurl_media: false,
      metadata: { event_type: OWN_EVENT_TYPE, event_payload: { agent: 'smith' } },
    }),
  );
}

/** Checks the token and the way to Slack, and posts nothing. */
export function checkSlack(slack: SlackSettings, home: string): Promise<void> {
  return callSlack(slack, home, 'The token could not be checked', (client) => client.auth.test());
}
