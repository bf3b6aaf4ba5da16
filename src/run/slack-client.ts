// This module sends the calls of Slack's client through Smith's own HTTP layer. The client's own retries could post a
// message twice, and last for half an hour.
import { setTimeout as sleep } from 'node:timers/promises';
import { LogLevel, WebAPIPlatformError, WebAPIRequestError, WebClient, type FetchFunction } from '@slack/web-api';
import { type Endpoint, resolveEndpoint, type RouteSettings } from '../platform/http/endpoint.js';
import { unknownFrom, Unreadable } from '../platform/http/failure.js';
import { send, type Reply, type Request } from '../platform/http/send.js';
import { deadlineIn } from '../platform/http/socket.js';
import { SmithError } from '../shared/errors.js';
import { slackRefusal, slackService } from '../sources/slack-api.js';

/** For all of one call, its wait for a rate limit included. */
const TIMEOUT_SECONDS = 8;
const LONGEST_WAIT_SECONDS = 3;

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

export async function callSlack(
  slack: RouteSettings,
  home: string,
  failure: string,
  call: (client: WebClient) => Promise<unknown>,
): Promise<void> {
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
