import { execFileSync } from 'node:child_process';
import { utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { timeFrom } from '../../src/sources/alert-fields.js';
import { home, sourcesOf, statesOf } from './support.js';

const AT = Math.floor(Date.now() / 1000) * 1000;
const entry = { status: 'down', latency_ms: 4, checked_at: new Date(AT).toISOString() };
const clean = JSON.stringify({ probes: { node: entry } }, null, 2);
const path = join(home, 'health.json');

function saved(content: string | Buffer | object, settings = {}) {
  writeFileSync(path, typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content));
  return sourcesOf({ snapshot_source: { type: 'file', path: 'health.json' }, ...settings });
}

describe('a probe', () => {
  test.each([
    ['clean', clean],
    ['with a byte-order mark and CRLF', `\ufeff${clean.replaceAll('\n', '\r\n')}`],
    ['in UTF-16', Buffer.from(`\ufeff${clean}`, 'utf16le')],
    ['in a list', { probes: [{ name: 'node-2' }, { name: 'node', ...entry }] }],
    ['in other cases', { Probes: { node: { Status: ' DOWN', latencyMs: '4', CheckedAt: AT } } }],
    ['dated by generated_at', { generated_at: AT / 1000, probes: { node: { ...entry, checked_at: null } } }],
  ])('reads the same %s', async (_, content) => {
    expect(await saved(content).probe.read()).toEqual({ status: 'down', sampledAt: AT, latencyMs: 4 });
  });

  test("with no time takes the file's, and from a command is unknown", async () => {
    const { probe } = saved({ probes: { node: 'up' } });
    utimesSync(path, AT / 1000 - 30, AT / 1000 - 30);
    expect(await probe.read()).toEqual({ status: 'up', sampledAt: AT - 30_000, latencyMs: null });
    const printed = sourcesOf({ snapshot_source: { type: 'command', run: ['cat', 'health.json'] } });
    expect(await printed.probe.read()).toMatchObject({ status: 'unknown', detail: expect.stringMatching(/no time/) });
  });

  test.each([
    ['old', { probes: { node: { ...entry, checked_at: AT - 121_000 } } }, 'stale', /max_sample_age_seconds/],
    ['from the future', { probes: { node: { ...entry, checked_at: AT + 3_600_000 } } }, 'unreadable', /future/],
    ['absent', { probes: { 'node-2': entry } }, 'missing', /no probe/],
    ['listed twice', { probes: [{ name: 'node' }, { name: 'node' }] }, 'unreadable', /twice/],
    ['given two statuses', clean.replace('"latency_ms"', '"st\\u0061tus"'), 'unreadable', /repeats a key, on line 5/],
    ['of an odd status', { probes: { node: { ...entry, status: 'fine' } } }, 'unreadable', /status other/],
    ['followed by a comma', clean.replace('Z"', 'Z",'), 'unreadable', /not valid JSON, on line 6: it has a comma/],
    ['given NaN', '{"note": "// #",\n"latency_ms": NaN}', 'unreadable', /on line 2: it has NaN/],
    ['commented', `// Ours.\n${clean}`, 'unreadable', /on line 1: it has a comment/],
    ['in UTF-16 with no mark', Buffer.from(clean, 'utf16le'), 'unreadable', /byte-order mark/],
    ['half written', clean.slice(0, 30), 'unreadable', /not valid JSON/],
    ['in a file over the limit', clean.padEnd(11 << 20), 'unreadable', /10 MB/],
  ])('is unknown when %s', async (_, content, cause, detail) => {
    expect(await saved(content).probe.read()).toEqual({
      status: 'unknown',
      cause,
      detail: expect.stringMatching(detail),
    });
  });

  test('does not wait on a named pipe', async () => {
    execFileSync('mkfifo', [join(home, 'pipe')]);
    const { probe } = sourcesOf({ snapshot_source: { type: 'file', path: 'pipe' } });
    expect(await probe.read()).toMatchObject({ detail: expect.stringMatching(/plain file/) });
  });
});

describe('a time', () => {
  test.each([
    '2027-01-05T15:00:00Z',
    '2027-01-05 16:00:00,000000123+0100',
    '2027-01-05t10:00-05',
    '2027-01-05 15:00:00 UTC',
    1799161200,
    '1799161200000',
  ])('%s is read', (time) => expect(timeFrom(time, 'at')).toBe(Date.UTC(2027, 0, 5, 15)));

  test.each(['2027-01-05T15:00:00', '01/05/2027', '2027-01-05', '2027-02-30T00:00:00Z', 20270105, 1799161200e6, true])(
    '%s is not guessed at',
    (time) => expect(() => timeFrom(time, 'at')).toThrow(/gave a time/),
  );
});

describe('alerts', () => {
  const printed = (content: object, settings = {}) =>
    statesOf({ type: 'command', run: ['echo', JSON.stringify(content)], ...settings });
  const alert = { target: 'proxy-1', state: 'FIRING' };

  test('keep their state, and belong only to the target that they name', async () => {
    const others = [{ ...alert, target: 'proxy-10', labels: { peer: 'proxy-1' } }];
    const ours = [alert, { ...alert, state: 'Pending' }, { ...alert, silenced: true }, { ...alert, state: 'resolved' }];
    expect(await printed([...others, ...ours])).toEqual(['firing', 'pending', 'silenced', 'resolved']);
    expect(await printed({ alerts: [...others, ...ours] }, { match: { peer: 'proxy-1' } })).toEqual(['firing']);
  });

  test.each([
    [{ silenced_by: [], status: 'critical' }, 'firing'],
    [{ silencedBy: ['a1'] }, 'silenced'],
    [{ status: 'resolved' }, 'resolved'],
    [{ state: 'Error' }, 'rule_error'],
    [{ labels: { alertname: 'DatasourceError' } }, 'rule_error'],
    [{ annotations: { grafana_state_reason: 'NoData' } }, 'rule_error'],
  ])('with %j are %s', async (more, state) => {
    expect(await printed([{ ...alert, ...more }])).toEqual([state]);
  });

  test('are unknown in an odd state, an old snapshot, or a reply that is no snapshot', async () => {
    expect(await printed([{ ...alert, state: 'maybe' }])).toMatch(/state is none of/);
    expect(await printed({ generated_at: AT - 200_000, alerts: [] })).toMatch(/older than/);
    expect(await printed({})).toMatch(/no list of alerts/);
    expect(await printed({ probes: {} })).toEqual([]);
  });

  test.each([
    ['echo "[]"; echo planted-secret >&2; exit 3', 10, 'has a program that exited 3'],
    ['echo planted-secret', 10, 'gave text that is not valid JSON'],
    ['head -c 11000000 /dev/zero', 60, 'gave more than the limit of 10 MB'],
    ['sleep 100', 0.05, 'did not answer in time'],
  ])('from the command `%s` are unknown', async (script, timeout_seconds, detail) => {
    expect(await statesOf({ type: 'command', run: ['sh', '-c', script], timeout_seconds })).toBe(detail);
  });
});
