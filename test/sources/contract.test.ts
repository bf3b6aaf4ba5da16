import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { ALERT_SOURCES, MONITORING_PROBES } from '../../src/sources/source-kinds.js';
import { serve, type Handler, type Loopback } from '../support/loopback.js';
import { reservePort } from '../support/ports.js';
import { FOREIGN, RUNS, sourcesOf } from './support.js';

const SECRET = 'planted-secret-4711';
const AT = Math.floor(Date.now() / 1000) * 1000;
const ISO = new Date(AT).toISOString();

interface Adapter {
  type: string;
  role: 'alert_source' | 'probe';
  settings?: object;
  /** The service's reply when one alert, for `name`, has been firing since AT. */
  reply(name: string): object;
  /** For an alert source: the same reply, with `word` as the alert's state or, if it has none, as all that is said. */
  saying?(word: unknown): object;
}

const snapshot = (name: string, state: unknown = 'firing') => ({
  probes: { node: { status: 'down', checked_at: ISO } },
  alerts: [{ target: name, state, fired_at: ISO }],
});
const monitor = (name: string, status: unknown = 'Alert') => ({
  overall_state: 'Alert',
  state: { groups: { [`host:${name}`]: { status, last_triggered_ts: AT / 1000 } } },
});
const hit = (fields: object) => ({
  timed_out: false,
  _shards: { total: 1, failed: 0 },
  hits: { total: { value: 1 }, hits: [{ _source: { '@timestamp': ISO, ...fields } }] },
});
const search = (type: string): Adapter => ({
  type,
  role: 'alert_source',
  settings: { index: 'alerts' },
  reply: (name) => hit({ message: `${name} is down` }),
  saying: (word) => hit({ host: 'proxy-1', [type === 'opensearch' ? 'state' : 'message']: word }),
});
const listed = (server: string, state: unknown = 'active') => [
  { labels: { server }, startsAt: ISO, status: { state } },
];
const posted = (text: string) => ({ ok: true, messages: [{ ts: `${AT / 1000}.000100`, bot_id: 'B1', text }] });
const found = (_raw: string) => ({ preview: false, messages: [], results: [{ _time: ISO, _raw }] });
const incident = (name: string, status: unknown = 'triggered') => ({
  incidents: [{ id: 'P1', title: `${name} is down`, status, created_at: ISO }],
  more: false,
});

const ADAPTERS: Adapter[] = [
  { type: 'snapshot', role: 'alert_source', reply: snapshot, saying: (word) => snapshot('proxy-1', word) },
  { type: 'snapshot', role: 'probe', reply: snapshot },
  {
    type: 'datadog',
    role: 'alert_source',
    settings: { monitor_id: 7 },
    reply: monitor,
    saying: (word) => monitor('proxy-1', word),
  },
  { type: 'datadog', role: 'probe', settings: { monitor_id: 7 }, reply: monitor },
  search('opensearch'),
  search('elasticsearch'),
  {
    type: 'prometheus',
    role: 'probe',
    settings: { query: 'up', freshness_query: 'timestamp(up)' },
    reply: () => ({ status: 'success', data: { resultType: 'vector', result: [{ value: [AT / 1000, '0'] }] } }),
  },
  { type: 'alertmanager', role: 'alert_source', reply: listed, saying: (word) => listed('proxy-1', word) },
  {
    type: 'slack',
    role: 'alert_source',
    settings: { channel: 'C1' },
    reply: (name) => posted(`${name} is down`),
    saying: (word) => posted(`proxy-1 ${JSON.stringify(word)}`),
  },
  {
    type: 'splunk',
    role: 'alert_source',
    settings: { search: 'index=alerts' },
    reply: (name) => found(`${name} is down`),
    saying: (word) => found(`host=proxy-1 ${JSON.stringify(word)}`),
  },
  { type: 'pagerduty', role: 'alert_source', reply: incident, saying: (word) => incident('proxy-1', word) },
];

const leak = `${SECRET} at db.internal.example`;
const status =
  (code: number, headers = {}): Handler =>
  (_, response) =>
    void response.writeHead(code, headers).end(leak);

const FAILURES: [string, Handler, RegExp][] = [
  ['HTTP 500', status(500), /HTTP 500/],
  ['HTTP 401', status(401), /credentials/],
  ['HTTP 429', status(429), /rate limit/],
  ['a redirect', status(302, { location: '/elsewhere' }), /no redirect/],
  ['text that is not JSON', status(200), /JSON|form of its API/],
  ['no body', (_, response) => void response.end(), /empty|form of its API/],
  ['JSON of another shape', () => ({ error: leak }), /snapshot|form of its API/],
  ['a dropped connection', (_, response) => void response.write('[', () => response.destroy()), /dropped/],
  ['over 10 MB', (_, response) => void response.write(Buffer.alloc(11 << 20, ' ')), /10 MB/],
];

let server: Loopback;
beforeEach(async () => {
  server = await serve();
  vi.stubEnv('PLANTED', SECRET);
});
afterEach(() => server.stop());

test('every kind of source that speaks HTTP is held to this contract', () => {
  const covered = (role: string) => ADAPTERS.filter((adapter) => adapter.role === role).map(({ type }) => type);
  const typesOf = (kinds: typeof ALERT_SOURCES | typeof MONITORING_PROBES) =>
    kinds.map((kind) => kind.schema.shape.type.value);
  // Each of these is tried with the same foreign words in a test file of its own.
  const notHttp = ['webhook', 'email'];
  // A person gives a code, and no words.
  const wordless = ['person'];
  expect([...covered('alert_source'), 'command', ...notHttp, ...wordless].sort()).toEqual(
    typesOf(ALERT_SOURCES).sort(),
  );
  expect(covered('probe').sort()).toEqual([...typesOf(MONITORING_PROBES), 'snapshot'].sort());
});

describe.each(ADAPTERS)('$type as $role', ({ type, role, settings, reply, saying }) => {
  function read(overrides: object = {}) {
    const endpoint = { url: `${server.url}/${SECRET}`, token_env: 'PLANTED', ...overrides };
    const sources = sourcesOf(
      type === 'snapshot'
        ? { snapshot_source: { type: 'http', ...endpoint } }
        : { [role]: { type: type.toUpperCase(), ...settings, ...endpoint } },
    );
    return role === 'probe' ? sources.probe.read() : sources.alerts[0]!.read(AT - 1000);
  }

  async function expectUnknown(detail: RegExp, overrides?: object) {
    const reading = await read(overrides);
    expect(reading).toEqual({ status: 'unknown', cause: 'unreadable', detail: expect.stringMatching(detail) });
    expect(JSON.stringify(reading)).not.toMatch(/planted-secret|internal\.example|127\.0\.0\.1/);
  }

  test('reads a good reply, sending its credentials', async () => {
    const scrapeTime = { status: 'success', data: { resultType: 'scalar', result: [1, `${AT / 1000}`] } };
    server.handler = ({ url }) => (url.search.includes('timestamp') ? scrapeTime : reply('proxy-1'));
    expect(await read({ headers_env: { 'X-Tenant': 'PLANTED' } })).toMatchObject(
      role === 'probe' ? { status: 'down' } : { status: 'read', alerts: [{ state: 'firing', beganAt: AT }] },
    );
    const headers = { authorization: expect.stringContaining(SECRET), 'x-tenant': SECRET };
    for (const request of server.requests) expect(request.headers).toMatchObject(headers);
  });

  if (role === 'alert_source') {
    async function expectNoFiring(answer: unknown) {
      server.handler = () => answer;
      expect(JSON.stringify(await read())).not.toContain('"state":"firing"');
    }

    test('takes no unknown state and no foreign text for firing', () =>
      fc.assert(
        fc.asyncProperty(FOREIGN, (word) => expectNoFiring(saying!(word))),
        RUNS,
      ));

    test('takes no other JSON for an alert, though it names the target', () => {
      const leaves = fc.constantFrom('proxy-1', ISO, 'error', true, false, 0, null);
      const key = fc.constantFrom(...JSON.stringify(reply('proxy-1')).match(/(?<=")[\w@]+(?=":)/g)!);
      const garbage = fc.anything({ key, values: [leaves], maxDepth: 5 });
      return fc.assert(fc.asyncProperty(garbage, expectNoFiring), RUNS);
    });

    test('lets no text of an alert out', async () => {
      const readWith = async (more: string) => {
        server.handler = () => JSON.parse(JSON.stringify(reply('proxy-1')).replace(' is down', ` is down ${more}`));
        return JSON.stringify(await read());
      };
      const marked = await readWith(`[FIRING] ${leak}`);
      expect(marked).toContain('firing');
      expect(marked + (await readWith(leak))).not.toMatch(/planted|example|proxy-1/);
    });

    test('takes a name and a word on delivery, and a look-back if it shows notices', () => {
      const endpoint = type === 'snapshot' ? {} : { url: server.url };
      const open = (more: object) =>
        sourcesOf({ alert_source: { type, ...settings, ...endpoint, ...more } }).alerts[0]!;
      expect(open({}).name).toBe(type);
      expect(open({ name: 'Pager log', shows_delivery: 'yes' })).toMatchObject({
        name: 'Pager log',
        showsDelivery: true,
      });
      const lookBack = () => open({ lookback_seconds: '2h' }).lookbackSeconds;
      if (open({}).shows === 'notices') expect(lookBack()).toBe(7200);
      else expect(lookBack).toThrow(/Unrecognized key/);
    });

    test("tells that the service's clock is off", async () => {
      server.handler = (_, response) => (
        response.setHeader('date', new Date(Date.now() - 600_000).toUTCString()),
        reply('proxy-1')
      );
      expect(await read()).toMatchObject({ skewMs: expect.toSatisfy((ms) => ms < -500_000) });
    });

    test('counts no alert for a target with a similar name', async () => {
      for (const name of ['proxy-10', 'proxy-1-b', 'old-proxy-1', 'proxy-1_b', 'proxy-1.5', 'proxy']) {
        server.handler = () => reply(name);
        expect(await read(), name).toEqual({ status: 'read', alerts: [] });
      }
    });
  }

  test.each(FAILURES)('is unknown on %s, and repeats nothing of it', async (_, handler, detail) => {
    server.handler = handler;
    await expectUnknown(detail);
  });

  test('gives up on a reply that never comes or never ends', async () => {
    server.handler = () => undefined;
    await expectUnknown(/in time/, { timeout_seconds: 0.05 });
    server.handler = (_, response) => void response.write('[');
    await expectUnknown(/in time/, { timeout_seconds: 0.05 });
  });

  test('is unknown when the connection is refused', async () => {
    await expectUnknown(/ECONNREFUSED/, { url: `http://127.0.0.1:${await reservePort()}` });
  });

  test('names a variable that is not set, and sends nothing', async () => {
    await expectUnknown(/NEVER_SET/, { token_env: 'NEVER_SET' });
    expect(server.requests).toEqual([]);
  });

  test('neither asks again nor blocks during a Retry-After', async () => {
    server.handler = status(429, { 'retry-after': '200' });
    // A path of its own, since the limit outlives this server and its port may be used again.
    const limited = { url: `${server.url}/limited` };
    await expectUnknown(/rate limit/, limited);
    await expectUnknown(/rate limit/, limited);
    expect(server.requests).toHaveLength(1);
  });

  test('refuses credentials in the registry, and unknown keys', () => {
    expect(() => read({ url: 'http://user:word@127.0.0.1' })).toThrow(/no credentials/);
    expect(() => read({ url: 'http://127.0.0.1/?api_key=word' })).toThrow(/no credentials/);
    expect(() => read({ proxy: 'http://user:word@127.0.0.1' })).toThrow(/no credentials/);
    expect(() => read({ token: 'word' })).toThrow(/Unrecognized key/);
    expect(() => read({ token_env: 'xoxb-123-abc' })).toThrow(/not its value/);
  });
});
