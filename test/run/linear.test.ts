import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { commentOnTicket, readTicket } from '../../src/run/linear.js';
import { isTicket, targetsNamedIn } from '../../src/run/run-request.js';
import { startLinear, type LoopbackLinear } from '../support/linear.js';

let linear: LoopbackLinear;
beforeEach(async () => {
  linear = await startLinear({ 'SEC-1': { title: 'Test the proxy', description: 'Run `proxy-1`.' } });
  for (const [name, value] of Object.entries(linear.env)) vi.stubEnv(name, value);
});
afterEach(() => linear.stop());

test('a ticket is read, and a comment reaches it as it was written', async () => {
  expect(await readTicket('SEC-1', {}, '.')).toEqual({ identifier: 'SEC-1', text: 'Test the proxy\nRun `proxy-1`.' });
  await commentOnTicket('SEC-1', '**PASS** "}) {', {}, '.');
  expect(linear.comments).toEqual([{ ticket: 'SEC-1', body: '**PASS** "}) {' }]);
});

test.each([
  ['an unknown ticket', () => delete linear.tickets['SEC-1'], /no ticket SEC-1/, 2],
  ['no key', () => vi.stubEnv('LINEAR_API_KEY', ''), /Set LINEAR_API_KEY/, 2],
  ['a wrong key', () => vi.stubEnv('LINEAR_API_KEY', 'wrong'), /did not accept the key/, 1],
  ['a rate limit', () => (linear.failure = 'rate_limited'), /rate limit/, 1],
  ['an outage', () => (linear.failure = 503), /HTTP 503/, 1],
])('%s is refused with its cause', async (_, arrange, cause, exitCode) => {
  arrange();
  const error = { message: expect.stringMatching(cause), exitCode };
  await expect(readTicket('SEC-1', {}, '.')).rejects.toMatchObject(error);
  await expect(commentOnTicket('SEC-1', 'PASS', {}, '.')).rejects.toMatchObject(error);
});

test("a ticket's id is never a target's", () => {
  expect(['SEC-123', 'A1-2', 'sec-123', 'proxy-1', 'SEC-', 'SEC-1\n'].filter(isTicket)).toEqual(['SEC-123', 'A1-2']);
});

test.each([
  ['Check Proxy-1.', ['proxy-1']],
  ['_proxy\\-10_ and (proxy-1)', ['proxy-1', 'proxy-10']],
  ['proxy-1-b, proxy-100 and myproxy', []],
])('"%s" names %j', (text, named) => {
  expect(targetsNamedIn(text, ['proxy', 'proxy-1', 'proxy-10'])).toEqual(named);
});
