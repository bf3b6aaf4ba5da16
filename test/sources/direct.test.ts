import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { afterEach, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { freePort } from '../../src/adapters/system/ports.js';
import { identify, stateOf } from '../../src/adapters/system/processes.js';
import { serve, type Loopback } from '../support/loopback.js';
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

test.each([
  [200, undefined, ['up', 'through']],
  [302, undefined, ['down', 'through']],
  [302, [302, 401], ['up', 'denied']],
  [200, 403, ['down', 'through']],
  [403, undefined, ['down', 'denied']],
  [503, 403, ['down', 'denied']],
])('HTTP %s with expect_status %j is %j', async (code, expect_status, expected) => {
  server.handler = (_, response) => void response.writeHead(code, { location: '/' }).end();
  expect(await both({ type: 'http', url: server.url, expect_status })).toEqual(expected);
  expect(server.requests).toHaveLength(2);
});

test('a refusal or a timeout is down and denied; an accepted connection is up and through', async () => {
  const closed = await freePort();
  server.handler = () => undefined;
  expect(await both({ type: 'http', url: server.url, timeout_seconds: 0.05 })).toEqual(['down', 'denied']);
  expect(await both({ type: 'http', url: `http://127.0.0.1:${closed}` })).toEqual(['down', 'denied']);
  expect(await both({ type: 'tcp', host: '127.0.0.1', port: closed })).toEqual(['down', 'denied']);
  expect(await both({ type: 'tcp', host: '127.0.0.1', port: server.port })).toEqual(['up', 'through']);
});

test('a 200 that breaks off has failed its user, and has still got through', async () => {
  server.handler = (_, response) => void response.write('half', () => response.socket!.end());
  expect(await both({ type: 'http', url: server.url })).toEqual(['down', 'through']);
});

test("a fault on Smith's side is neither down nor denied", async () => {
  expect(await both({ type: 'http', url_env: 'NEVER_SET' })).toEqual(['unknown', 'unknown']);
  expect(await both({ type: 'http', url: server.url, ca_file: 'absent.pem' })).toEqual(['unknown', 'unknown']);
});

test('a check that Smith slept through is not an outage', async () => {
  onTestFinished(() => void vi.useRealTimers());
  server.handler = (_, response) => {
    vi.setSystemTime(Date.now() + 60_000);
    response.destroy();
  };
  expect(await both({ type: 'http', url: server.url })).toEqual(['unknown', 'unknown']);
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
    const url = `http://127.0.0.1:${await freePort()}/health?deep=1`;
    expect(await service(http({ url, proxy: server.url }))).toBe('up');
    expect(server.requests[0]!.url.href).toBe(url);
  });
});
