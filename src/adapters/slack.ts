import { setTimeout as sleep } from 'node:timers/promises';
import type { FetchFunction, WebClient } from '@slack/web-api';
import { SmithError } from '../domain/errors.js';
import { resolveEndpoint, type Endpoint } from './http/endpoint.js';
import { send, type Reply, type Request } from './http/request.js';
import type { RouteSettings } from './http/settings.js';
import { deadlineIn } from './http/socket.js';
import { OWN_EVENT_TYPE, SIGNATURE, slackRefusal, slackService } from './slack-api.js';
import { unknownFrom, Unreadable } from './unreadable.js';

/** For all of one call, its wait for a rate limit included. */
const TIMEOUT_SECONDS = 8;
const LONGEST_WAIT_SECONDS = 3;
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

/** Only a rate-limited request is sent again: after a timeout or a 500, the message may be in the channel already. */
async function deliver(endpoint: Endpoint, request: Request): Promise<Reply> {
  const deadline = deadlineIn(TIMEOUT_SECONDS);
  const reply = await send(endpoint, request, deadline);
  const waitSeconds = Number(reply.headers['retry-after']);
  if (reply.status !== 429 || !(waitSeconds <= LONGEST_WAIT_SECONDS)) return reply;
  await sleep(waitSeconds * 1000);
  return send(endpoint, request, deadline);
}

function asResponse(url: string, reply: Reply): Awaited<ReturnType<FetchFunction>> {
  if (reply.status !== 200) throw new Unreadable(`answered HTTP ${reply.status}`);
  const text = reply.body.toString();
  return {
    ok: true,
    status: 200,
    statusText: 'OK',
    url,
    headers: { get: () => null, entries: () => [] },
    text: () => Promise.resolve(text),
    json: () => Promise.resolve(text).then(JSON.parse),
    arrayBuffer: () => Promise.resolve(new Uint8Array(reply.body).buffer),
  };
}

/** Gives Slack's client the proxy, certificates and limits of every other request. */
const fetchThrough =
  (endpoint: Endpoint): FetchFunction =>
  async (url, { headers, body } = {}) => {
    const request = { headers, body: typeof body === 'string' ? body : '' };
    return asResponse(String(url), await deliver({ ...endpoint, url: new URL(url) }, request));
  };

async function callSlack(
  slack: SlackSettings,
  home: string,
  failure: string,
  call: (client: WebClient) => Promise<unknown>,
): Promise<void> {
  const { WebClient, WebAPIPlatformError, WebAPIRequestError, LogLevel } = await import('@slack/web-api');
  try {
    const endpoint = await resolveEndpoint(slack, home, slackService());
    const options = { slackApiUrl: endpoint.url.href, retryConfig: { retries: 0 }, logLevel: LogLevel.ERROR };
    await call(new WebClient(undefined, { ...options, fetch: fetchThrough(endpoint) }));
  } catch (error) {
    const detail =
      error instanceof WebAPIPlatformError
        ? slackRefusal(error.data.error)
        : unknownFrom(error instanceof WebAPIRequestError ? error.original : error).detail;
    throw new SmithError(`${failure}: Slack ${detail}. Its settings are SLACK_BOT_TOKEN and "slack" in config.yaml.`);
  }
}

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
