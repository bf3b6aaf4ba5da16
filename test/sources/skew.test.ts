import { expect, onTestFinished, test } from 'vitest';
import { skewOfReply } from '../../src/platform/http/api.js';
import { serve } from '../support/loopback.js';
import { sourcesOf } from './support.js';

const AT = Date.parse('2027-01-05T15:00:00Z');
const dated = (offsetMs: number) => ({ date: new Date(AT + offsetMs).toUTCString() });

test.each([
  ['a right clock', dated(0), 0, undefined],
  ['a clock that is 5 s behind', dated(-5000), 0, -4500],
  ['a clock that is 60 s ahead', dated(60_000), 200, 60_400],
  ['a difference that whole seconds explain', dated(-3000), 0, undefined],
  ['a slow reply', dated(8000), 9000, undefined],
  ['a reply from a cache', { ...dated(-60_000), age: '60' }, 0, undefined],
  ['no Date', {}, 0, undefined],
])('the skew of %s', (_, headers, tookMs, skewMs) => {
  const reply = { status: 200, headers, body: Buffer.alloc(0) };
  expect(skewOfReply(reply, { sentAt: AT, receivedAt: AT + tookMs })).toBe(skewMs);
});

test("Prometheus's clock is that of its queries, whatever a proxy's Date says", async () => {
  let offsetMs = -60_000;
  const server = await serve(({ url }) => {
    const at = (Date.now() + offsetMs) / 1000;
    const value = [at, url.search.includes('timestamp') ? String(at) : '1'];
    return { status: 'success', data: { resultType: 'vector', result: [{ value }] } };
  });
  onTestFinished(server.stop);
  const { probe } = sourcesOf({ probe: { type: 'prometheus', url: server.url, query: 'up' } });
  expect(await probe.read()).toMatchObject({ status: 'up', skewMs: expect.closeTo(-60_000, -4) });
  offsetMs = 60_000;
  expect(await probe.read()).toMatchObject({ detail: expect.stringMatching(/its clock is .* ahead of Smith's/) });
  offsetMs = 0;
  expect(await probe.read()).not.toHaveProperty('skewMs');
});
