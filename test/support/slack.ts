import type { ServerResponse } from 'node:http';
import { serve, type Asked } from './loopback.js';

export interface SlackMessage {
  channel: string;
  ts: string;
  /** As it was sent. The history gives Smith's emoji back as a shortcode, as Slack does. */
  text: string;
  [key: string]: unknown;
}

/** An HTTP status, a reply that never comes, or one of Slack's error codes such as `not_in_channel`. */
type Failure = number | 'hang' | (string & {});
type Method = 'chat.postMessage' | 'conversations.history' | 'auth.test' | 'webhook';

const TOKEN = 'xoxb-loopback-token';
const CHANNEL_ID = 'C0SECURITY';

export type LoopbackSlack = Awaited<ReturnType<typeof startSlack>>;

/** A Slack on loopback that answers as the Web API's documentation says. All channels share one history. */
export async function startSlack() {
  const messages: SlackMessage[] = [];
  const failures: Partial<Record<Method, Failure>> = {};

  function add(message: Partial<SlackMessage>, atMs = Date.now()): SlackMessage {
    const ts = ((atMs * 1000 + (messages.length % 1000)) / 1e6).toFixed(6);
    messages.push({ type: 'message', channel: CHANNEL_ID, text: '', ts, ...message });
    return messages.at(-1)!;
  }

  function history({ channel, oldest = '0', cursor = '0', limit = '100' }: Record<string, string>) {
    if (channel !== CHANNEL_ID) return { ok: false, error: 'channel_not_found' };
    const all = messages.filter(({ ts }) => Number(ts) >= Number(oldest)).sort((a, b) => Number(b.ts) - Number(a.ts));
    const end = Number(cursor) + Math.min(Number(limit), slack.pageSize);
    const page = all
      .slice(Number(cursor), end)
      .map((message) => ({ ...message, text: message.text.replaceAll('🕴️', ':man_in_business_suit_levitating:') }));
    const has_more = end < all.length;
    return { ok: true, messages: page, has_more, response_metadata: { next_cursor: has_more ? `${end}` : '' } };
  }

  function answer({ url, headers, body }: Asked, response: ServerResponse) {
    const method = url.pathname.split('/').at(-1) as Method;
    const failure = failures[method];
    if (failure === 'hang') return undefined;
    if (typeof failure === 'number') return void response.writeHead(failure, { 'retry-after': '1' }).end();
    if (failure) return { ok: false, error: failure };
    if (method === 'webhook') {
      add({ ...JSON.parse(body), channel: CHANNEL_ID, subtype: 'bot_message', bot_id: 'B0ALERTS' });
      return void response.end('ok');
    }
    if (headers.authorization !== `Bearer ${TOKEN}`) return { ok: false, error: 'invalid_auth' };
    const form = Object.fromEntries([...url.searchParams, ...new URLSearchParams(body)]);
    if (method === 'auth.test') return { ok: true, user_id: 'U0SMITH', bot_id: 'B0SMITH' };
    if (method === 'conversations.history') return history(form);
    if (method !== 'chat.postMessage') return { ok: false, error: 'unknown_method' };
    const { ts } = add({ ...form, metadata: JSON.parse(form.metadata ?? '{}'), user: 'U0SMITH', bot_id: 'B0SMITH' });
    return { ok: true, channel: CHANNEL_ID, ts };
  }

  const { url, requests, stop } = await serve(answer);
  const slack = {
    /** The variables that point Smith here. */
    env: { SLACK_BOT_TOKEN: TOKEN, SLACK_API_URL: `${url}/api/` },
    /** An incoming webhook, for Alertmanager's `api_url`. */
    webhookUrl: `${url}/services/webhook`,
    channelId: CHANNEL_ID,
    /** Oldest first. */
    messages,
    /** Set `failures['chat.postMessage'] = 500` to break a method, and delete the key to mend it. */
    failures,
    pageSize: 100,
    requests,
    add,
    stop,
  };
  return slack;
}
