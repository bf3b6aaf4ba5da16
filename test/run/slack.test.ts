import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { checkSlack, postToSlack } from '../../src/run/slack-post.js';
import { home, statesOf } from '../sources/support.js';
import { startSlack, type LoopbackSlack } from '../support/slack.js';

let slack: LoopbackSlack;
beforeEach(async () => {
  slack = await startSlack();
  for (const [name, value] of Object.entries(slack.env)) vi.stubEnv(name, value);
});
afterEach(() => slack.stop());

const post = (text: string) => postToSlack({ channel: '#security-team' }, home, text);
const states = (settings = {}, sinceMs = 0) =>
  statesOf({ type: 'slack', channel: slack.channelId, ...settings }, sinceMs);

describe('posting', () => {
  test('text stays text, and no mention can fire', async () => {
    await post('🕴️ Smith — <!channel> <@U1> & *bold* @here');
    expect(slack.messages).toMatchObject([
      {
        channel: '#security-team',
        text: '🕴️ Smith — &lt;!channel&gt; &lt;@U1&gt; &amp; *bold* @here',
        mrkdwn: 'false',
      },
    ]);
    expect(slack.messages[0]).not.toHaveProperty('link_names');
  });

  test('a long text is cut to one message, and not inside an escape', async () => {
    await post('<'.repeat(9000));
    expect(slack.messages[0]!.text).toMatch(/^🕴️ Smith — (&lt;){900,990}…$/);
  });

  test.each([
    [500, /HTTP 500/, 1],
    [429, /HTTP 429/, 2],
    ['not_in_channel', /invite the bot/, 1],
    ['planted-secret', /Slack refused the request\./, 1],
  ])('on %s it gives the cause, and sends again only what was surely not posted', async (failure, cause, sent) => {
    slack.failures['chat.postMessage'] = failure;
    await expect(post('hello')).rejects.toMatchObject({ name: 'SmithError', message: expect.stringMatching(cause) });
    expect(slack.requests).toHaveLength(sent);
  });

  test('checking the token posts nothing', async () => {
    await checkSlack({ channel: '#security-team' }, home);
    vi.stubEnv('SLACK_BOT_TOKEN', 'xoxb-wrong');
    await expect(checkSlack({ channel: '#security-team' }, home)).rejects.toThrow(/invalid_auth; check the bot token/);
    expect(slack.messages).toEqual([]);
  });
});

describe('history', () => {
  const mixed = (firing: string, resolved: string) => ({
    attachments: [{ title: '[FIRING:1, RESOLVED:1] Down', text: `**Firing**\n${firing}\n**Resolved**\n${resolved}` }],
  });

  test.each([
    [{ attachments: [{ title: '[FIRING:1] Down (proxy-1 page)' }] }, ['firing']],
    [{ blocks: [{ type: 'section', text: { type: 'mrkdwn', text: '*proxy-1* is down.' } }] }, ['firing']],
    [{ text: '[FIRING:1] proxy-1 could not be resolved' }, ['firing']],
    [{ attachments: [{ title: '[RESOLVED] Down (proxy-1)', text: 'was firing' }] }, ['resolved']],
    [{ text: 'Recovered: proxy-1' }, ['resolved']],
    [mixed('proxy-1', 'db'), ['firing']],
    [mixed('db', 'proxy-1'), ['resolved']],
    [{ text: '[FIRING:1] db <http://127.0.0.1/graph?host=proxy-1|graph>' }, []],
    [{ text: 'is proxy-1 down?', bot_id: undefined, user: 'U1' }, []],
    [{ attachments: [{ text: ':business_suit_levitating: Smith — starting on proxy-1' }] }, []],
  ])('%j reads as %j', async (message, expected) => {
    slack.add({ bot_id: 'B1', ...message });
    expect(await states()).toEqual(expected);
  });

  test("Smith's own message is no alert, by its signature alone too", async () => {
    await post('[FIRING] proxy-1');
    expect(await states()).toEqual([]);
    delete slack.messages[0]!.metadata;
    expect(await states()).toEqual([]);
  });

  test('reads every page since the given time, and counts only what has all the words of match', async () => {
    slack.pageSize = 1;
    const now = Date.now();
    slack.add({ bot_id: 'B1', text: 'NodeDown b' }, now - 60_000);
    for (const text of ['NodeDown b', 'NodeDown c', 'DiskFull b']) slack.add({ bot_id: 'B1', text }, now);
    expect(await states({ match: ['NodeDown', 'b'] }, now - 1000)).toEqual(['firing']);
    expect(await states({ match: 'NodeDown', bot_id: 'B2' })).toEqual([]);
  });

  test('a refusal, or an empty page with more to come, is not "no alerts"', async () => {
    slack.add({ text: 'proxy-1' });
    slack.pageSize = 0;
    expect(await states()).toBe('gave a partial result');
    slack.failures['conversations.history'] = 'missing_scope';
    expect(await states()).toMatch(/channels:history/);
  });
});
