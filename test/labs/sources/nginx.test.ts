import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { sourcesOf } from '../../sources/support.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { type AuthService, startGateway } from '../support/gateway.js';

describe.skipIf(!has('nginx'))('nginx with auth_request', () => {
  let authService: AuthService;
  let gateway: Awaited<ReturnType<typeof startGateway>>;
  beforeAll(async () => void (gateway = await startGateway(() => authService)));
  afterAll(() => gateway.stop());

  const checkOf = (path: string, settings = {}) => sourcesOf({ must_deny: gateway.check(path, settings) }).mustDeny[0]!;

  test.each([
    ['frozen', '/open', {}, { status: 'through', answer: 'HTTP 200' }],
    ['frozen', '/closed', {}, { status: 'denied', answer: 'HTTP 500' }],
    ['broken', '/open', {}, { status: 'through' }],
    ['broken', '/closed', {}, { status: 'denied', answer: 'HTTP 500' }],
    ['broken', '/open/missing', {}, { status: 'unknown', detail: expect.stringMatching(/HTTP 404/) }],
    ['broken', '/writable', {}, { status: 'denied', answer: 'HTTP 403' }],
    ['broken', '/writable', { body: { note: 'test' } }, { status: 'through' }],
    ['broken', '/closed', { body: { note: 'test' } }, { status: 'denied' }],
    ['broken', '/sso', { expect_status: 302 }, { status: 'denied', answer: 'HTTP 302' }],
  ] as const)('with its auth service %s, %s with %j gives %j', async (fault, path, settings, expected) => {
    authService = 'working';
    const check = checkOf(path, settings);
    const { reference } = await until('the denial', () =>
      check.readBaseline().then((seen) => seen.status === 'denied' && seen),
    );
    authService = fault;
    expect(await check.read(reference!, new AbortController().signal)).toMatchObject(expected);
  });

  test("the wrong virtual host's 404 is no denial", async () => {
    const denial = await checkOf('/closed', { headers: undefined, timeout_seconds: 30 }).readBaseline();
    expect(denial).toMatchObject({ status: 'unknown', detail: expect.stringMatching(/HTTP 404, and not 401/) });
  });
});
