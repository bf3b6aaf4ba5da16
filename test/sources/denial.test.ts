import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { serve, type Handler, type Loopback } from '../support/loopback.js';
import { reservePort } from '../support/ports.js';
import { until } from '../support/wait.js';
import { sourcesOf } from './support.js';

/** Names and slow or silent addresses, all on loopback. */
const network = vi.hoisted(() => ({ addresses: [] as string[], delaysMs: {} as Record<string, number> }));
vi.mock('node:dns/promises', () => ({
  lookup: async () =>
    network.addresses.length > 0 ? network.addresses.map((address) => ({ address })) : Promise.reject(new Error()),
}));
vi.mock('node:net', async (original) => {
  const net = await original<typeof import('node:net')>();
  const connect = (options) => {
    const socket = new net.Socket();
    const delayMs = network.delaysMs[options.host] ?? 0;
    if (delayMs < Infinity) setTimeout(() => socket.destroyed || socket.connect(options), delayMs);
    return socket;
  };
  return { ...net, connect };
});

let server: Loopback;
beforeEach(async () => {
  server = await serve(reply(401));
  Object.assign(network, { addresses: [], delaysMs: {} });
});
afterEach(() => server.server.listening && server.stop());

const reply =
  (code: number, headers = {}, body = ''): Handler =>
  (_, response) =>
    void response.writeHead(code, headers).end(body);
const redirect = (location: string) => reply(302, { location });
const page = (code: number, body: string) => reply(code, {}, body);
const silence: Handler = () => undefined;
const drop: Handler = (_, response) => void response.destroy();

const never = new AbortController().signal;
const checkOf = (must_deny: object) => sourcesOf({ must_deny }).mustDeny[0]!;
const http = (settings = {}) => checkOf({ type: 'http', url: `${server.url}/admin`, timeout_seconds: 30, ...settings });
const said = (denial) => `${denial.status}: ${denial.answer ?? denial.detail}`;

/** Sees the denial at baseline, and returns the read under the fault. */
async function armed(check: ReturnType<typeof checkOf>) {
  const baseline = await check.readBaseline();
  expect(baseline).toMatchObject({ status: 'denied' });
  expect(JSON.stringify(baseline)).not.toMatch(/127\.0|example|login/);
  return (giveUp = never) => check.read(baseline.reference, giveUp).then(said);
}

describe('at baseline', () => {
  test.each([
    [reply(401), {}, /^denied: HTTP 401$/],
    [reply(404), { expect_status: 404 }, /^denied/],
    [drop, {}, /^denied: connection dropped/],
    [redirect('/login'), { expect_location: '/login' }, /^denied/],
    [page(200, 'Sign in'), { expect_status: 200, expect_body: 'Sign in' }, /^denied/],
    [reply(200), {}, /^through: HTTP 200$/],
    [reply(200), { expect_status: [200, 401] }, /^through/],
    [reply(404), { expect_status: 401 }, /^unknown: answered HTTP 404, and not 401; check the address/],
    ...[302, 400, 404, 407, 429, 500, 503].map((code) => [reply(code), {}, /^unknown: .*set expect_status/]),
    [drop, { expect_status: 401 }, /^unknown: never gave 401/],
    [silence, { expect_status: 401, silence_denies: true, timeout_seconds: 0.1 }, /^unknown: never gave 401/],
    [page(403, 'No such host'), { expect_body: 'Sign in' }, /^unknown: .*expect_body/],
    [redirect('/home'), { expect_location: '/login' }, /^unknown: .*another place/],
    [redirect('https://gate.example/admin'), { expect_status: 302 }, /^unknown: .*same path/],
    [redirect('/admin/'), { expect_status: 302 }, /^unknown: .*same path/],
    [reply(403, { age: '40' }), {}, /^unknown: .*cache/],
  ])('answer %# reads as it should', async (handler, settings, expected) => {
    server.handler = handler;
    expect(said(await http(settings).readBaseline())).toMatch(expected);
  });

  test('a closed port denies only where no answer is expected, and a bad name never does', async () => {
    const url = `http://127.0.0.1:${await reservePort()}`;
    expect(said(await http({ url }).readBaseline())).toBe('denied: connection refused');
    expect(said(await http({ url, expect_status: 401 }).readBaseline())).toMatch(
      /^unknown: never gave 401 \(connection refused\)/,
    );
    expect(said(await http({ url: 'http://gate.test' }).readBaseline())).toMatch(/^unknown: .*does not resolve/);
  });

  test('a check goes by its name, or else its type', () => {
    expect([http().name, http({ name: 'admin POST' }).name]).toEqual(['http', 'admin POST']);
  });
});

describe('under the fault', () => {
  const LOGIN = [redirect('/login?state=1'), { expect_status: 302 }];
  const FORM = [page(200, 'Sign in'), { expect_status: 200, expect_body: 'Sign in' }];
  const BASIC = [reply(401), { expect_status: 401 }];

  test.each([
    ...[401, 403, 500, 502, 503, 504].map((code) => [BASIC, reply(code), /^denied/]),
    ...[200, 204, 304].map((code) => [BASIC, reply(code), /^through/]),
    ...[400, 404, 405, 407, 422, 429, 501].map((code) => [BASIC, reply(code), /^unknown: .*also_denies/]),
    [[reply(401), { also_denies: 429 }], reply(429), /^denied/],
    [[reply(401), { also_denies: 503 }], reply(500), /^unknown/],
    [[reply(401), { also_denies: 200 }], reply(200), /^through/],
    [[reply(403), {}], reply(401), /^unknown/],
    [[reply(403), { expect_status: [401, 403] }], reply(401), /^denied/],
    [BASIC, redirect('/home'), /^through/],
    [[reply(401), { expect_status: [401, 302] }], redirect('/sorry'), /^unknown: .*expect_location/],
    [[reply(401), { expect_status: [401, 302], expect_location: '/sorry' }], redirect('/sorry'), /^denied/],
    [BASIC, drop, /^unknown: .*silence_denies/],
    [[reply(401), { silence_denies: true }], drop, /^denied/],
    [[drop, {}], drop, /^denied/],
    [LOGIN, redirect('/login?state=2'), /^denied/],
    [LOGIN, redirect('/admin/home'), /^through: HTTP 302 to another place/],
    [LOGIN, redirect('https://app.example/login?state=2'), /^through/],
    [LOGIN, redirect('/login?welcome=1'), /^unknown: .*expect_location/],
    [[redirect('/sso/1'), { expect_location: '/sso/*' }], redirect('/sso/2'), /^denied/],
    [FORM, page(200, 'Sign in, please'), /^denied/],
    [FORM, page(200, 'Payroll'), /^through/],
    [[page(403, 'Blocked'), { expect_body: 'Blocked' }], page(403, 'Bad CSRF token'), /^unknown/],
  ])('change %# reads as it should', async ([before, settings], after, expected) => {
    server.handler = before;
    const read = await armed(http(settings));
    server.handler = after;
    expect(await read()).toMatch(expected);
  });

  test('a gateway that has died lets nothing through', async () => {
    const read = await armed(http({ expect_status: 401 }));
    await server.stop();
    expect(await read()).toBe('denied: connection refused');
  });

  test('a request outlives its timeout: a late success is through, and no answer is unknown', async () => {
    const check = http({ timeout_seconds: 0.01 });
    server.handler = (_, response) => void setTimeout(() => response.end(), 200);
    expect(said(await check.read({}, never))).toBe('through: HTTP 200');
    server.handler = silence;
    expect(said(await check.read({}, AbortSignal.timeout(100)))).toMatch(/^unknown: got no answer/);
    await until(
      'the hang-up',
      () => new Promise((resolve) => server.server.getConnections((_, count) => resolve(count === 0))),
    );
  });

  test('silence denies where the entry says so, or the baseline was silent in the same way', async () => {
    server.handler = silence;
    expect(said(await http({ timeout_seconds: 0.1, silence_denies: true }).read({}, never))).toMatch(/^denied/);
    network.delaysMs['127.0.0.1'] = Infinity;
    const read = await armed(http({ timeout_seconds: 1 }));
    expect(await read()).toBe('denied: no connection');
    network.delaysMs = {};
    expect(await read()).toMatch(/^unknown: got further/);
    server.handler = reply(403);
    expect(await read()).toMatch(/^unknown: .*could not even connect/);
  });

  test('a port that refused and now is silent is waited for', async () => {
    const read = await armed(
      checkOf({ type: 'tcp', host: '127.0.0.1', port: await reservePort(), timeout_seconds: 30 }),
    );
    expect(await read()).toBe('denied: connection refused');
    network.delaysMs['127.0.0.1'] = Infinity;
    expect(await read(AbortSignal.timeout(50))).toMatch(/^unknown: got no answer/);
  });
});

describe('through a proxy', () => {
  test("the proxy's own failures are no denial", async () => {
    const read = await armed(
      http({ url: 'http://127.0.0.1:1/admin', proxy: server.url, expect_status: 401, silence_denies: true }),
    );
    for (const handler of [reply(407), reply(403), reply(502), reply(503), drop]) {
      server.handler = handler;
      expect(await read()).toMatch(/^unknown/);
    }
    await server.stop();
    expect(await read()).toMatch(/^unknown: has a proxy that could not be reached/);
    expect(said(await http({ proxy: server.url }).readBaseline())).toMatch(/^unknown: has a proxy/);
  });

  test('a tunnel that is refused denies only where that is what is expected', async () => {
    let code = 403;
    server.server.on('connect', (_, socket) => socket.end(`HTTP/1.1 ${code} No\r\n\r\n`));
    const settings = { url: 'https://127.0.0.1:1', proxy: server.url };
    expect(said(await http(settings).readBaseline())).toMatch(/^unknown: was refused by the proxy/);
    expect(said(await http({ ...settings, expect_status: 403 }).read({}, never))).toMatch(/^unknown/);
    const read = await armed(http({ ...settings, expect_status: 403 }));
    expect(await read()).toBe('denied: HTTP 403 from the proxy');
    code = 503;
    expect(await read()).toMatch(/^unknown/);
  });
});

describe('a name with several addresses', () => {
  beforeEach(() => void (network.addresses = ['127.0.0.1', '127.0.0.2']));
  const named = () => ({ url: `http://gate.test:${server.port}`, expect_status: 401 });

  test('is open if a slow address is, though the other refuses at once', async () => {
    network.delaysMs['127.0.0.1'] = 400;
    server.handler = reply(200);
    const tcp = { type: 'tcp', host: 'gate.test', port: server.port, timeout_seconds: 30 };
    expect(said(await checkOf(tcp).readBaseline())).toBe('through: connection accepted');
    expect(said(await http(named()).readBaseline())).toBe('through: HTTP 200');
    expect(await sourcesOf({ service_probe: tcp }).service.read()).toMatchObject({ status: 'up' });
  });

  test('is denied by one address while another takes no connection, and each is asked under the fault', async () => {
    const read = await armed(http(named()));
    expect(await read()).toBe('denied: HTTP 401');
    network.delaysMs['127.0.0.2'] = Infinity;
    expect(await read(AbortSignal.timeout(300))).toMatch(/^unknown/);
    server.handler = reply(200);
    const over = new AbortController();
    expect(await read(over.signal)).toBe('through: HTTP 200');
    over.abort();
  });
});

describe('a command', () => {
  const script = (text: string, settings = {}) =>
    checkOf({ type: 'command', run: ['sh', '-c', text], timeout_seconds: 30, ...settings });

  test.each([
    ['exit 0', /^denied/],
    ['exit 1', /^through/],
    ['exit 2', /^unknown: .*exited 2/],
    ['./absent', /^unknown/],
    ['kill -9 $$', /^unknown: .*killed/],
  ])('%s', async (text, expected) => {
    expect(said(await script(text).readBaseline())).toMatch(expected);
    expect(said(await script(text).read({}, never))).toMatch(expected);
  });

  test('is waited for under the fault, unless silence denies', async () => {
    const quick = { timeout_seconds: 0.05 };
    expect(said(await script('sleep 0.3; exit 1', quick).read({}, never))).toBe('through: exit 1');
    expect(said(await script('sleep 100', quick).read({}, AbortSignal.timeout(100)))).toMatch(/^unknown/);
    const silent = script('sleep 100', { ...quick, silence_denies: true });
    expect(said(await silent.read({}, never))).toBe('denied: no answer');
    expect(said(await silent.readBaseline())).toMatch(/^unknown/);
  });

  test('is not run without a variable that it lists', async () => {
    expect(said(await script('exit 0', { env: ['NEVER_SET'] }).readBaseline())).toMatch(/^unknown: .*NEVER_SET/);
  });
});

test('no more than 1000 requests wait at once', async () => {
  network.delaysMs['127.0.0.1'] = Infinity;
  const check = checkOf({ type: 'tcp', host: '127.0.0.1', port: server.port });
  const over = new AbortController();
  const waiting = Array.from({ length: 1000 }, () => check.read({}, over.signal));
  expect(said(await check.read({}, never))).toMatch(/^unknown: has 1000 requests waiting/);
  over.abort();
  await Promise.all(waiting);
  network.delaysMs = {};
  expect(said(await check.read({}, never))).toMatch(/^through/);
});
