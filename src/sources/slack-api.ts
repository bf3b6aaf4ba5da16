// This module holds what posting to Slack and reading it have in common.
import type { ServiceDefaults } from '../platform/http/endpoint.js';

export const SIGNATURE = '🕴️ Smith';
export const OWN_EVENT_TYPE = 'smith_announcement';

/** Slack gives the signature's emoji back as one of its shortcodes. A message that quotes Smith holds it too. */
export const isSigned = (text: string): boolean => /(🕴\S{0,4}|business_suit_levitating:)\s*\*?Smith/u.test(text);

export const slackService = (): ServiceDefaults => ({
  url: process.env.SLACK_API_URL?.trim() || 'https://slack.com/api/',
  tokenEnv: 'SLACK_BOT_TOKEN',
});

const BAD_TOKEN = 'check the bot token';
const FIXES = new Map([
  ['channel_not_found', 'check the channel, and invite the bot if it is private'],
  ['not_in_channel', 'invite the bot to the channel'],
  ['is_archived', 'choose a channel that is not archived'],
  ['missing_scope', 'give the bot chat:write to post, and channels:history or groups:history to read'],
  ['restricted_action', "ask the workspace's admin to let the bot post there"],
  ['ratelimited', 'wait a minute'],
  ['invalid_auth', BAD_TOKEN],
  ['not_authed', BAD_TOKEN],
  ['token_revoked', BAD_TOKEN],
  ['token_expired', BAD_TOKEN],
  ['account_inactive', BAD_TOKEN],
]);

/** Only codes that Smith knows are repeated, since a reply can hold anything. */
export function slackRefusal(code: unknown): string {
  const fix = FIXES.get(String(code));
  return fix ? `answered ${String(code)}; ${fix}` : 'refused the request';
}
