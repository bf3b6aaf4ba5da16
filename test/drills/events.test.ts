import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { carriesCode, deniedKeyOf, drillKindOf } from '../../src/drills/drill-kinds.js';
import { drillProblem, problemFrom } from '../../src/drills/steps.js';
import { packagePath } from '../../src/platform/own-folders.js';
import { describeProblems } from '../../src/registry/registry.js';
import { alertsInEvent } from '../../src/sources/siem-events.js';
import { read, registryOf, rootWith, targetWith, type Typed } from '../registry/files.js';
import { serve } from '../support/loopback.js';

const CODE = 'K7QM4XRD';
const OF_FAULTS = 'inject restore probe service_probe expects_failover detect_sla_seconds max_duration_seconds';
const typed = (drill: object, rest: Typed = {}): Typed => ({
  ...Object.fromEntries(OF_FAULTS.split(' ').map((key) => [key, undefined])),
  drill: JSON.stringify(drill),
  harmless: 'true',
  ...rest,
});
const LOG = { type: 'log', path: 'app.log', line: 'Failed login for {code}' };
const SYSLOG = { ...LOG, path: undefined, syslog: './log.sock' };
const REQUEST = { type: 'request', url: 'http://127.0.0.1:1/login' };

/** As a run does it. Gives the problem, if there is one. */
async function sent(drill: object, home = '/', code = CODE) {
  const target = targetWith(typed({ interval_seconds: 0, ...drill }));
  const send = () =>
    drillKindOf(target.drill!).send(target.drill!, { target, home, code, mark: '' }, { notes: null }, 60);
  return (await drillProblem(target, home)) ?? (await send().catch(problemFrom));
}

afterEach(() => vi.unstubAllEnvs());

describe('in the registry', () => {
  test.each<[string, Typed, string]>([
    ...[undefined, 'false', 'yes', '"true"', '1'].map((harmless): [string, Typed, string] => [
      `harmless: ${harmless}`,
      typed(LOG, { harmless }),
      'write harmless: true beside drill',
    ]),
    ['harmless beside a fault', { harmless: 'true' }, 'only for a drill'],
    ['no bound', typed({ ...REQUEST, count: 1001 }), 'from 1 to 1000'],
    ['too many for the time', typed({ ...LOG, count: 100 }, { max_duration_seconds: '90' }), 'does not fit'],
    ...['\n', '\r', '\0', '\x1b', '\x85', '\u2028'].map((sign): [string, Typed, string] => [
      `${JSON.stringify(sign)} in a line`,
      typed({ ...LOG, line: `one${sign}two` }),
      'one line',
    ]),
    ['a second header in one', typed({ ...REQUEST, headers: { a: 'b\r\nc: d' } }), 'one line'],
    ['a credential in a header', typed({ ...REQUEST, headers: { Authorization: 'Bearer abc' } }), 'headers_env'],
    ['no place to write', typed({ ...LOG, path: undefined }), 'needs path'],
    ['two places', typed({ ...SYSLOG, path: 'app.log' }), 'Keep one'],
    ['a tag for a file', typed({ ...LOG, tag: 'sshd' }), 'only for syslog'],
    ...[false, 'loghost', 'udp://loghost:70000', 'https://loghost', '-h:514'].map((syslog): [string, Typed, string] => [
      `syslog: ${syslog}`,
      typed({ ...SYSLOG, syslog }),
      'udp://HOST:PORT',
    ]),
  ])('%s is refused', (_, entry, why) => {
    expect(describeProblems(read(registryOf(entry)))).toEqual([expect.stringContaining(why)]);
  });

  test.each([
    [true, undefined, 0],
    ['true', undefined, 1],
    [true, 'false', 1],
  ])('harmless: %j inside the drill, with %s beside it, gives %i problems', (inside, harmless, count) => {
    const registry = read(registryOf(typed({ ...LOG, harmless: inside }, { harmless })));
    expect(describeProblems(registry)).toHaveLength(count);
  });

  test('harmless has no default', () => {
    const registry = read(`defaults: { harmless: true }\n${registryOf(typed(LOG, { harmless: undefined }))}`);
    expect(describeProblems(registry).join()).toMatch(/cannot have a default[^]*must say that it does no harm/);
  });

  test("the manual's examples are valid", () => {
    const manual = readFileSync(packagePath('docs/drills.md'), 'utf8');
    const drills = [...manual.matchAll(/^drill:\n( {2}.*\n)+/gm)].map(([all]) =>
      all.slice(6).replaceAll('\n', '\n    '),
    );
    expect(drills.map((drill) => targetWith({ ...typed({}), drill }).drill?.type)).toEqual(['request', 'log']);
  });

  test.each([
    [true, { socket: '/dev/log' }],
    ['/run/app/log', { socket: '/run/app/log' }],
    ['unix:///run/app/log', { socket: '/run/app/log' }],
    ['loghost:5514', { protocol: 'udp', server: 'loghost', port: 5514 }],
    ['udp://[::1]', { protocol: 'udp', server: '::1', port: 514 }],
    ['TCP://loghost:601', { protocol: 'tcp', server: 'loghost', port: 601 }],
    ['@@loghost', { protocol: 'tcp', server: 'loghost', port: 514 }],
  ])('syslog: %s is understood', (syslog, meant) => {
    expect(targetWith(typed({ ...SYSLOG, syslog })).drill).toMatchObject({ syslog: meant });
  });

  test.each([
    [{ ...LOG, path: '/var/log/vault/audit.log' }, 'path'],
    [{ ...LOG, via: { ssh: 'root@vault-1' } }, 'via'],
    [{ ...SYSLOG, syslog: 'tcp://openbao.example:514' }, 'syslog'],
    [{ ...REQUEST, url: 'https://keys.vault.example/login' }, 'url'],
    [{ ...REQUEST, url: 'https://gateway.example/v1/%73ecret/data' }, 'url'],
    [{ ...REQUEST, url: 'https://gateway.example/1password/' }, 'url'],
    [{ ...REQUEST, headers: { Host: 'vault.example' } }, 'headers'],
    [{ ...REQUEST, url: 'https://shop.example/auth/password', body: 'password=wrong' }, undefined],
    [{ ...LOG, line: 'Failed password for {code}' }, undefined],
  ])('the hard deny of %j is at %s', (drill, key) => {
    expect(deniedKeyOf(targetWith(typed(drill)))).toEqual(key && ['drill', key]);
  });

  test('the code is asked for only where it is sent', () => {
    const marked = [LOG, ...[{ url: 'http://a/{code}' }, { body: { a: '{code}' } }, { headers: { a: '{code}' } }]];
    for (const drill of marked)
      expect(carriesCode(targetWith(typed('type' in drill ? drill : { ...REQUEST, ...drill })))).toBe(true);
    for (const drill of [REQUEST, { ...LOG, line: 'code' }]) expect(carriesCode(targetWith(typed(drill)))).toBe(false);
  });
});

describe('a request', () => {
  const answering = async (status: number, headers = {}) => {
    const server = await serve((_, response) => void response.writeHead(status, headers).end());
    onTestFinished(() => server.stop());
    return server;
  };

  test('that is turned away was sent, with the code in each place and the secret from its variable', async () => {
    const { url, requests } = await answering(401);
    vi.stubEnv('CANARY_KEY', 'hush');
    const wording = {
      body: { user: '{code}' },
      headers: { Cookie: 'a={code}' },
      headers_env: { 'X-Key': 'CANARY_KEY' },
    };
    expect(await sent({ ...REQUEST, url: `${url}/{code}?u={code}`, count: 3, ...wording })).toBeUndefined();
    expect(requests).toMatchObject(
      Array(3).fill({
        method: 'POST',
        body: `{"user":"${CODE}"}`,
        headers: { cookie: `a=${CODE}`, 'x-key': 'hush', 'content-type': 'application/json' },
      }),
    );
    expect(requests[0]!.url.href).toBe(`${url}/${CODE}?u=${CODE}`);
  });

  test('follows no redirect', async () => {
    const other = await answering(200);
    const first = await answering(307, { location: other.url });
    expect(await sent({ ...REQUEST, url: first.url })).toBeUndefined();
    expect([first.requests.length, other.requests.length]).toEqual([1, 0]);
  });

  test('that gets no answer is not sent again, and ends the sending', async () => {
    const server = await serve((_, response) => void response.destroy());
    onTestFinished(() => server.stop());
    expect(await sent({ ...REQUEST, url: server.url, count: 3 })).toContain('dropped the connection');
    expect(server.requests).toHaveLength(1);
  });

  test('that its proxy could not pass on was not sent', async () => {
    const [proxy, site] = [await answering(502), await answering(502)];
    expect(await sent({ ...REQUEST, url: site.url, proxy: proxy.url })).toContain('HTTP 502');
    expect(await sent({ ...REQUEST, url: site.url })).toBeUndefined();
  });

  test.each([
    ['/v1/secret', 'secrets manager'],
    ['/{code}', 'not filled in'],
  ])('is refused for %s in a variable', async (path, why) => {
    const { url, requests } = await answering(200);
    vi.stubEnv('CANARY_URL', url + path);
    expect(await sent({ type: 'request', url_env: 'CANARY_URL' })).toContain(why);
    expect(requests).toEqual([]);
  });
});

describe.runIf(process.platform === 'linux')('a line', () => {
  test('is appended as it is written, on a line of its own, and nothing else changes', async () => {
    const { home } = rootWith({ 'app.log': 'unfinished' });
    const file = join(home, 'app.log');
    const { ino, mode } = statSync(file);
    const line = `-n $(touch hit) \`touch hit\`; '"\\n%s\tü {code}`;
    expect(await sent({ ...LOG, line, count: 2 }, home)).toBeUndefined();
    expect(readFileSync(file, 'utf8')).toBe(`unfinished\n${`${line.replace('{code}', CODE)}\n`.repeat(2)}`);
    expect(statSync(file)).toMatchObject({ ino, mode });
    expect(readdirSync(home)).toEqual(['app.log']);
  });

  test('is refused where there is no plain file, or a link leads to a secrets manager', async () => {
    const { home } = rootWith();
    mkdirSync(join(home, 'vault'));
    writeFileSync(join(home, 'vault/audit.log'), '');
    symlinkSync('vault/audit.log', join(home, 'link.log'));
    expect(await sent(LOG, home)).toContain('does not exist');
    expect(await sent({ ...LOG, path: '.' }, home)).toContain('not a regular file');
    expect(await sent({ ...LOG, path: 'link.log' }, home)).toContain('secrets manager');
    expect(await sent(SYSLOG, home)).toContain('no socket');
    expect([existsSync(join(home, 'app.log')), statSync(join(home, 'link.log')).size]).toEqual([false, 0]);
  });

  test('is on no command line while it is written', async () => {
    const { home } = rootWith();
    const logger = '#!/bin/sh\n[ "$1" = --version ] || cat - /proc/[0-9]*/cmdline >seen 2>/dev/null\nexit 0\n';
    writeFileSync(join(home, 'logger'), logger, { mode: 0o755 });
    vi.stubEnv('PATH', `${home}:${process.env.PATH}`);
    const [code, { port, stop }] = [randomUUID(), await serve()];
    expect(await sent({ ...SYSLOG, syslog: `tcp://127.0.0.1:${port}` }, home, code).finally(stop)).toBeUndefined();
    const [line, ...commands] = readFileSync(join(home, 'seen'), 'utf8').split('\n');
    expect(line).toBe(`Failed login for ${code}`);
    expect(commands.join()).toContain('--priority');
    expect(commands.join()).not.toContain(code);
  });

  test('is refused where no syslog listens', async () => {
    const { server, port } = await serve();
    await once(server.close(), 'close');
    expect(await sent({ ...SYSLOG, syslog: `tcp://127.0.0.1:${port}` })).toContain('could not be reached');
  });
});

test.each<[object, string[]]>([
  [{ message: `Failed login for ${CODE}` }, ['firing']],
  [{ user: CODE, status: 401 }, ['firing']],
  [{ message: `Ticket ${CODE} resolved`, status: 'error' }, ['firing']],
  [{ user: CODE, rule: { name: 'Deny all' }, status: 403 }, ['firing']],
  [{ user: CODE, 'kibana.alert.status': 'active', 'kibana.alert.muted': true }, ['muted']],
  [{ message: 'Failed login for K7QM4XRB on proxy-1' }, []],
])('in an index, %j is %j', (document, states) => {
  const search = { match: undefined, stateField: undefined, targetId: 'proxy-1', hasQuery: false };
  const found = alertsInEvent(
    { ...document },
    { ...search, code: CODE, isOfEvents: true, declared: () => undefined },
    () => 1,
  );
  expect(found.map(({ state }) => state)).toEqual(states);
});
