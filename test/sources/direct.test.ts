import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { afterEach, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { identify, stateOf } from '../../src/platform/processes.js';
import { serve, type Loopback } from '../support/loopback.js';
import { reservePort } from '../support/ports.js';
import { has } from '../support/programs.js';
import { until } from '../support/wait.js';
import { home, sourcesOf } from './support.js';

const service = async (service_probe: object) => (await sourcesOf({ service_probe }).service.read()).status;

/** What the same check says as `service_probe` and as `must_deny`. */
async function both(check: object) {
  const { status } = await sourcesOf({ must_deny: check }).mustDeny[0]!.readBaseline();
  return [await service(check), status];
}

let server: Loopback;
beforeEach(async () => void (server = await serve()));
afterEach(() => server.stop());

const answering = (code: number, body = '', headers = {}) =>
  void (server.handler = (_, response) => void response.writeHead(code, headers).end(body));
const sampleOf = (settings: object) =>
  sourcesOf({ service_probe: { type: 'http', url: server.url, timeout_seconds: 30, ...settings } }).service.read();

test.each([
  [200, {}, undefined],
  [302, { expect_status: [302, 401] }, undefined],
  [301, {}, 'answered HTTP 301, a redirect, which Smith does not follow'],
  [304, {}, 'answered HTTP 304, which is not the expected status'],
  [200, { expect_status: 403 }, 'answered HTTP 200, which is not the expected status'],
  [503, {}, 'answered HTTP 503'],
  [302, { expect_location: '/login' }, undefined],
  [302, { expect_location: '/log*' }, undefined],
  [302, { expect_location: 'https://sso.example/login?app=shop' }, undefined],
  [302, { expect_location: '/log' }, 'answered HTTP 302, to another place than expect_location'],
  [302, { expect_location: '/login?app=admin' }, 'answered HTTP 302, to another place than expect_location'],
  [302, { expect_location: 'https://other.example/login' }, 'answered HTTP 302, to another place than expect_location'],
  [200, { expect_location: '/login' }, 'answered HTTP 200, which is not the expected status'],
])('HTTP %s with %j is up, or down with its cause', async (code, settings, why) => {
  answering(code, '', { location: 'https://sso.example/login?app=shop&state=7' });
  const sample = await sampleOf(settings);
  expect([sample.status, sample.why]).toEqual([why ? 'down' : 'up', why]);
});

test.each([
  ['{"status":"UP"}', { expect_json: { status: 'UP' } }, undefined],
  ['\uFEFF{"a":[{"ok":true}],"b.c":3}', { expect_json: { '$.a[0].ok': true, 'a.0.ok': 'true', 'b.c': 3 } }, undefined],
  ['{"status":"DOWN","db":{"status":"UP"}}', { expect_json: { status: 'UP' } }, /another value at "status"/],
  ['{"status":["UP"]}', { expect_json: { status: 'UP' } }, /another value/],
  ['{}', { expect_json: { error: null } }, /no "error"/],
  ['{}', { expect_json: { 'constructor.name': 'Object' } }, /no "constructor.name"/],
  ['<h1>UP</h1>', { expect_json: { status: 'UP' } }, /not JSON/],
  ['All (3) are well', { expect_body: '(3) are well' }, undefined],
  ['Back soon', { expect_body: 'well' }, /without the text of expect_body/],
])('a 200 that says %s, with %j', async (body, settings, why) => {
  answering(200, body);
  expect(await sampleOf(settings)).toMatchObject(
    why ? { status: 'down', why: expect.stringMatching(why) } : { status: 'up' },
  );
});

test('the method, headers and body are sent as written, and keys and values as JSON', async () => {
  await sampleOf({ method: 'put', body: ' a=1\n', headers: { Host: 'shop.example', 'X-Try': 2 } });
  await sampleOf({ body: { id: 7 } });
  expect(server.requests).toMatchObject([
    { method: 'PUT', body: ' a=1\n', headers: { host: 'shop.example', 'x-try': '2' } },
    { method: 'POST', body: '{"id":7}', headers: { 'content-type': 'application/json' } },
  ]);
});

test.each([
  [{ headers: { Authorization: 'Bearer x' } }, /headers_env/],
  [{ headers: { 'Content-Length': 3 } }, /only Smith may set/],
  [{ headers: { 'X-A': 'b\r\nX-C: d' } }, /one line/],
  [{ method: 'HEAD', expect_body: 'ok' }, /no body/],
  [{ expect_json: {} }, /at least one path/],
  [{ expect_status: 200, expect_location: '/login' }, /needs a redirect/],
])('%j is refused', (settings, fix) => expect(() => sampleOf(settings)).toThrow(fix));

test('an answer slower than max_latency_ms is degraded, and a wrong one is still down', async () => {
  let code = 200;
  server.handler = (_, response) => void setTimeout(() => response.writeHead(code).end(), 30);
  expect(await sampleOf({ max_latency_ms: 10 })).toMatchObject({
    status: 'degraded',
    why: expect.stringMatching(/max_latency_ms/),
  });
  expect(await sampleOf({ max_latency_ms: 30_000 })).toMatchObject({
    status: 'up',
    latencyMs: expect.toSatisfy((ms) => ms >= 25),
  });
  code = 500;
  expect(await sampleOf({ max_latency_ms: 10 })).toMatchObject({ status: 'down' });
});

test('a refusal, a timeout or a failed handshake is down, with its cause', async () => {
  const closed = await reservePort();
  const down = (why: RegExp) => ({ status: 'down', why: expect.stringMatching(why) });
  expect(await sampleOf({ url: server.url.replace('http', 'https') })).toMatchObject(down(/TLS handshake.*plain HTTP/));
  expect(await sampleOf({ url: `http://127.0.0.1:${closed}` })).toMatchObject(down(/ECONNREFUSED/));
  expect(await sampleOf({ proxy: `http://127.0.0.1:${closed}` })).toMatchObject(down(/has a proxy that/));
  server.handler = () => undefined;
  expect(await sampleOf({ timeout_seconds: 0.05 })).toMatchObject(down(/in time .*timeout_seconds is 0\.05/));
  expect(await both({ type: 'tcp', host: '127.0.0.1', port: closed })).toEqual(['down', 'denied']);
  expect(await both({ type: 'tcp', host: '127.0.0.1', port: server.port })).toEqual(['up', 'through']);
});

test.each(['silent', 'gone at once'])(
  'a peer that accepts a connection and is %s is down at every stage',
  async (manner) => {
    const peer = createServer((socket) =>
      manner === 'silent' ? socket.on('error', () => undefined).resume() : socket.destroy(),
    );
    await once(peer.listen(0, '127.0.0.1'), 'listening');
    const at = `127.0.0.1:${(peer.address() as AddressInfo).port}`;
    const routes = [
      { url: `http://${at}` },
      { url: `https://${at}` },
      { url: `https://${at}`, proxy: `http://${at}` },
      { proxy: `https://${at}` },
    ];
    for (const route of routes)
      expect(await sampleOf({ ...route, timeout_seconds: 0.2 })).toMatchObject({ status: 'down' });
    // This ends only once Smith has closed every connection.
    await once(peer.close(), 'close');
  },
);

test('a 200 that breaks off has failed its user, and has still got through', async () => {
  server.handler = (_, response) => void response.write('half', () => response.socket!.end());
  expect(await both({ type: 'http', url: server.url })).toEqual(['down', 'through']);
});

test("a fault on Smith's side is neither down nor denied", async () => {
  expect(await both({ type: 'http', url_env: 'NEVER_SET' })).toEqual(['unknown', 'unknown']);
  expect(await both({ type: 'http', url: server.url, ca_file: 'absent.pem' })).toEqual(['unknown', 'unknown']);
});

test('a check that Smith slept through is neither an outage nor a denial', async () => {
  const now = performance.now.bind(performance);
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + 60_000 * server.requests.length);
  onTestFinished(() => clock.mockRestore());
  server.handler = () => undefined;
  expect(await both({ type: 'http', url: server.url, timeout_seconds: 1 })).toEqual(['unknown', 'unknown']);
});

test('each check makes a connection of its own', async () => {
  const connected = vi.fn();
  server.server.on('connection', connected);
  const { service } = sourcesOf({ service_probe: { type: 'http', url: server.url } });
  for (let count = 0; count < 3; count++) await service.read();
  expect(connected).toHaveBeenCalledTimes(3);
});

test("a check of Smith's own cannot stand for the monitoring", () => {
  expect(() => sourcesOf({ probe: { type: 'http', url: server.url } })).toThrow(/proves nothing about the monitoring/);
});

describe('a command', () => {
  const script = (text: string, rest = {}) =>
    service({ type: 'command', run: ['sh', '-c', text], timeout_seconds: 30, ...rest });

  test('is up on 0, down on failure, and unknown if it could not be run', async () => {
    expect([await script('exit 0'), await script('exit 1'), await script('./absent')]).toEqual([
      'up',
      'down',
      'unknown',
    ]);
    expect(await service({ type: 'command', run: ['./absent'] })).toBe('unknown');
    expect(await script('sleep 100', { timeout_seconds: 0.05 })).toBe('down');
  });

  test('sees only the variables that it lists', async () => {
    vi.stubEnv('LISTED', '1').stubEnv('UNLISTED', '1');
    expect(await script('[ "$LISTED" ] && [ -z "$UNLISTED" ]', { env: ['LISTED'] })).toBe('up');
  });

  test('leaves no child behind', async () => {
    expect(await script('sleep 100 & echo $! > child')).toBe('up');
    const child = identify(Number(readFileSync(join(home, 'child'), 'utf8')));
    await until('the child to end', () => stateOf(child) === 'ended');
  });
});

describe.skipIf(!has('openssl'))('a private network', () => {
  const pem = (name: string) => readFileSync(join(home, name));
  const identity = { ca_file: 'server.pem', cert_file: 'client.pem', key_file: 'client.key' };
  const http = (settings: object) => ({ type: 'http', timeout_seconds: 30, ...settings });

  beforeAll(() => {
    for (const name of ['server', 'client']) {
      const subject = `-subj /CN=${name} -addext subjectAltName=IP:127.0.0.1`;
      const command = `req -x509 -newkey rsa:2048 -nodes ${subject} -keyout ${name}.key -out ${name}.pem`;
      execFileSync('openssl', command.split(' '), { cwd: home, stdio: 'ignore' });
    }
  });

  async function guarded() {
    const tls = { cert: pem('server.pem'), key: pem('server.key'), ca: pem('client.pem'), requestCert: true };
    const secured = await serve(undefined, tls);
    onTestFinished(secured.stop);
    return secured;
  }

  test('is reached with its CA and a client certificate, and a failed handshake is no denial', async () => {
    const { url } = await guarded();
    expect(await both(http({ url, ...identity }))).toEqual(['up', 'through']);
    expect(await both(http({ url, ...identity, ca_file: undefined }))).toEqual(['down', 'unknown']);
    expect(await both(http({ url, ...identity, key_file: 'server.key' }))).toEqual(['unknown', 'unknown']);
    expect(await service(http({ url, ca_file: 'server.pem' }))).toBe('down');
  });

  test('is through once a proxy that refused the tunnel grants it, whatever the server then says', async () => {
    const origin = await guarded();
    origin.handler = (_, response) => void response.writeHead(403).end();
    let isOpen = false;
    server.server.on('connect', (_, socket) => {
      if (!isOpen) return void socket.end('HTTP/1.1 403 No\r\n\r\n');
      const upstream = connect(origin.port, '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
      pipeline(socket, upstream, socket, () => undefined);
    });
    const must_deny = http({ url: origin.url, proxy: server.url, expect_status: 403, ...identity });
    const check = sourcesOf({ must_deny }).mustDeny[0]!;
    const { status, reference } = await check.readBaseline();
    isOpen = true;
    const later = await check.read(reference, new AbortController().signal);
    expect([status, later.status]).toEqual(['denied', 'through']);
  });

  test('is asked for by its name, which its certificate must bear', async () => {
    const { url } = await guarded();
    const sample = await sampleOf({ url: url.replace('127.0.0.1', 'localhost'), ...identity });
    expect(sample).toMatchObject({ status: 'down', why: expect.stringMatching(/ALTNAME/) });
  });

  test.each(['http', 'https'])(
    'is tunnelled to by an %s proxy, which alone sees its own credentials',
    async (scheme) => {
      const origin = await guarded();
      const proxy = scheme === 'https' ? await guarded() : server;
      proxy.server.on('connect', ({ url, headers }, socket) => {
        const isAllowed =
          headers['proxy-authorization'] === `Basic ${btoa('me:p@ss')}` && url === `127.0.0.1:${origin.port}`;
        if (!isAllowed) return void socket.end('HTTP/1.1 407 No\r\n\r\n');
        const upstream = connect(origin.port, '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
        socket
          .on('error', () => upstream.destroy())
          .pipe(upstream.on('error', () => socket.destroy()))
          .pipe(socket);
      });
      vi.stubEnv('EGRESS', proxy.url.replace('//', '//me:p%40ss@'));
      expect(await service(http({ url: origin.url, proxy: proxy.url, ...identity }))).toBe('down');
      expect(await service(http({ url: origin.url, proxy_env: 'EGRESS', ...identity }))).toBe('up');
      expect(origin.requests.map(({ headers }) => headers['proxy-authorization'])).toEqual([undefined]);
    },
  );

  test('is asked for in plain HTTP by its whole address', async () => {
    const url = `http://127.0.0.1:${await reservePort()}/health?deep=1`;
    expect(await service(http({ url, proxy: server.url }))).toBe('up');
    expect(server.requests[0]!.url.href).toBe(url);
  });
});
