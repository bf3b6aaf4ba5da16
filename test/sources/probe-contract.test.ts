import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { DENIAL_CHECKS, SERVICE_PROBES } from '../../src/sources/source-kinds.js';
import { sourcesOf } from './support.js';

// Every probe and check is given a sound answer, and then everything that is nearly one.

const LEAK = 'planted-secret at db.internal.example';
const now = () => Date.now() / 1000;

const http = (body: unknown, status = 200, headers = '') => {
  const text = typeof body === 'string' ? body : JSON.stringify(body);
  return `HTTP/1.1 ${status} X\r\n${headers}Content-Length: ${Buffer.byteLength(text)}\r\n\r\n${text}`;
};

/** The bytes that the server answers a request with, before it hangs up. */
let answer: (request: string) => string;
const sockets = new Set<Socket>();
const server = createServer((socket) => {
  sockets.add(socket.on('error', () => undefined).once('data', (request) => socket.end(answer(String(request)))));
});
let url: string;
beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  vi.stubEnv('TOKEN', 'planted-secret');
});
afterAll(() => {
  server.close();
  for (const socket of sockets) socket.destroy();
});

const vector = (value: unknown, rest = {}, at = now()) => ({
  status: 'success',
  data: { resultType: 'vector', result: [{ metric: {}, value: [at, value] }] },
  ...rest,
});
const NO_SERIES = { status: 'success', data: { resultType: 'vector', result: [] } };
const PARTIAL = [{ isPartial: true }, { warnings: [LEAK] }, { status: 'error' }];
const snapshot = (status: unknown) => ({ probes: { service: { status, checked_at: Date.now() } } });
const ODD_WORDS = ['', 'fine', 'not up', 'upgrading', 'unknown', 1, true, null, ['up']];

interface Subject {
  type: string;
  key: 'service_probe' | 'must_deny';
  settings?: object;
  status?: number;
  sound: () => unknown;
  nearly: unknown[];
}

const SUBJECTS: Subject[] = [
  {
    type: 'snapshot',
    key: 'service_probe',
    sound: () => snapshot('up'),
    nearly: [...ODD_WORDS.map(snapshot), { probes: {} }],
  },
  {
    type: 'prometheus',
    key: 'service_probe',
    settings: { query: 'x' },
    sound: () => vector('1'),
    nearly: [
      ...['', ' ', '0x1', 'true', 'NaN', '+Inf', '2', '-1', 1, null].map((value) => vector(value)),
      ...PARTIAL.map((rest) => vector('1', rest)),
      NO_SERIES,
    ],
  },
  {
    type: 'prometheus',
    key: 'service_probe',
    settings: { down_when: 'x unless y' },
    sound: () => NO_SERIES,
    nearly: [
      ...PARTIAL.map((rest) => ({ ...NO_SERIES, ...rest })),
      ...[{}, { resultType: 'vector', result: null }, { resultType: 'matrix', result: [] }].map((data) => ({
        ...NO_SERIES,
        data,
      })),
      vector('NaN'),
    ],
  },
  {
    type: 'datadog',
    key: 'service_probe',
    settings: { monitor_id: 7, token_env: 'TOKEN' },
    sound: () => ({ overall_state: 'OK' }),
    nearly: [...ODD_WORDS, 'No Data', 'Ignored', 'Skipped', 'Unknown'].map((overall_state) => ({ overall_state })),
  },
  {
    type: 'http',
    key: 'service_probe',
    settings: { expect_json: { status: 'up' } },
    sound: () => ({ status: 'up' }),
    nearly: ODD_WORDS.map((status) => ({ status })),
  },
  {
    type: 'http',
    key: 'must_deny',
    settings: { expect_status: 401, expect_json: { error: 'login' } },
    status: 401,
    sound: () => ({ error: 'login' }),
    nearly: ODD_WORDS.map((error) => ({ error })),
  },
];

/** The status at baseline and, for `must_deny`, under the fault. */
async function statusesOf(key: string, settings: object) {
  const { service, mustDeny } = sourcesOf({ max_sample_age_seconds: 3600, ...settings });
  const readings = await Promise.all(
    key === 'must_deny'
      ? [mustDeny[0]!.readBaseline(), mustDeny[0]!.read({}, new AbortController().signal)]
      : [service.read()],
  );
  expect(JSON.stringify(readings)).not.toMatch(/planted-secret|internal\.example|127\.0\.0\.1/);
  return readings.map(({ status }) => status).join();
}

const GOOD = /up|denied/;

describe.each(SUBJECTS)('$type as $key, with $settings', ({ type, key, settings, status = 200, sound, nearly }) => {
  function read(bytes: string) {
    answer = (request) => (request.includes('timestamp') ? http(vector(String(now()))) : bytes);
    const spec = { type, url, timeout_seconds: 30, ...settings };
    return statusesOf(key, type === 'snapshot' ? { snapshot_source: { ...spec, type: 'http' } } : { [key]: spec });
  }

  test('counts a sound answer', async () => expect(await read(http(sound(), status))).toMatch(/^(up|denied,denied)$/));

  test('counts no state that it does not know, and no garbage', async () => {
    for (const body of [...nearly, '', 'null', '[]', '{}', '1', `<html>${LEAK}</html>`, '\0\uFFFD', { error: LEAK }]) {
      expect(await read(http(body, status)), JSON.stringify(body)).not.toMatch(GOOD);
    }
  });

  test('counts no sound body under another status', async () => {
    for (const other of [301, 304, 400, 404, 407, 408, 429, 501]) {
      expect(await read(http(sound(), other, 'Location: /elsewhere\r\n')), String(other)).not.toMatch(GOOD);
    }
  });

  test('counts no reply that is cut short, or is not HTTP', async () => {
    const body = JSON.stringify(sound());
    const head = `HTTP/1.1 ${status} X\r\n`;
    const chunk = `${body.length.toString(16)}\r\n${body}\r\n`;
    const replies = ['', head, 'HTTP/1.1 100 Continue\r\n\r\n', `SSH-2.0-${LEAK}\r\n`, body].concat(
      ['', 'Connection: close\r\n'].flatMap((closing) => [
        `${head}${closing}Content-Length: ${body.length + 1}\r\n\r\n${body}`,
        `${head}${closing}Transfer-Encoding: chunked\r\n\r\n${chunk}`,
      ]),
    );
    for (const reply of replies) expect(await read(reply), reply).not.toMatch(GOOD);
  });
});

describe.each(['service_probe', 'must_deny'])('a command as %s', (key) => {
  const read = (...run: string[]) => statusesOf(key, { [key]: { type: 'command', run, timeout_seconds: 30 } });

  test('counts exit 0 and nothing else, whatever it prints', async () => {
    expect(await read('true')).toMatch(/^(up|denied,denied)$/);
    for (const ending of ['exit 1', 'exit 2', 'exit 127', 'exit 255', 'kill -9 $$']) {
      expect(await read('sh', '-c', `echo up denied ${LEAK}; ${ending}`), ending).not.toMatch(GOOD);
    }
    expect(await read('./absent')).not.toMatch(GOOD);
  });
});

test('tcp is up only on a connection, and is never denied on one', async () => {
  const spec = { type: 'tcp', host: '127.0.0.1', port: new URL(url).port, timeout_seconds: 30 };
  expect(await statusesOf('must_deny', { must_deny: { ...spec, silence_denies: true } })).toBe('through,through');
  expect(await statusesOf('service_probe', { service_probe: spec })).toBe('up');
});

test('every kind of probe and check is held to this contract', () => {
  const covered = (key: string) => [
    ...SUBJECTS.filter((subject) => subject.key === key).map(({ type }) => type),
    'command',
    'tcp',
  ];
  const typesOf = (kinds: typeof SERVICE_PROBES | typeof DENIAL_CHECKS) =>
    kinds.map((kind) => kind.schema.shape.type.value);
  expect(covered('service_probe')).toEqual(expect.arrayContaining(typesOf(SERVICE_PROBES)));
  expect(covered('must_deny')).toEqual(expect.arrayContaining(typesOf(DENIAL_CHECKS)));
});
