import { execFileSync } from 'node:child_process';
import {
  appendFileSync,
  copyFileSync,
  mkdtempSync,
  renameSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { beforeEach, expect, test } from 'vitest';
import { AlertLog } from '../../src/journal/alert-log.js';
import { iso } from '../../src/shared/text.js';
import { alertObjection } from '../../src/sources/quiet.js';
import { FOREIGN, home, readAlerts, RUNS, sourcesOf, statesInDrill, statesOf } from './support.js';

const AT = Date.now() - 60_000;
const HOUR = 3_600_000;

const alert = (node = 'proxy-1', rest = {}) => ({
  status: 'firing',
  labels: { alertname: 'NodeDown', node },
  startsAt: iso(AT),
  endsAt: '0001-01-01T00:00:00Z',
  ...rest,
});
const line = (...alerts: object[]) => `${JSON.stringify({ receiver: 'pager', status: 'firing', alerts })}\n`;
const [OURS, OTHER] = [line(alert()), line(alert('proxy-10'))];
const ENDED = { status: 'resolved', endsAt: iso(AT + 5000) };

let path: string;
beforeEach(() => void (path = join(mkdtempSync(join(home, 'log-')), 'pages.log')));
const source = (settings = {}) => ({ type: 'webhook', path, ...settings });
const states = (settings = {}) => statesOf(source(settings), AT - 1000);

test('an alert is dated by its start, shows delivery, and lets no label out', async () => {
  writeFileSync(path, line(alert('proxy-1', { annotations: { summary: 'db.internal.example' } })));
  expect(await readAlerts(source())).toEqual({
    status: 'read',
    alerts: [{ state: 'firing', beganAt: AT, name: 'NodeDown' }],
  });
  expect(sourcesOf({ alert_source: source() }).alerts[0]).toMatchObject({ showsDelivery: true });
});

test.each<[string, string, string[], object?]>([
  ['nothing yet', '', []],
  ['blank lines, CRLF and a byte-order mark', `\ufeff${OURS.trim()}\r\n\r\n\r\n`, ['firing']],
  ['a last line with no end', OTHER + OURS.trim(), ['firing']],
  ['a torn last line', OURS + OTHER.slice(0, 70), ['firing']],
  ['a body after a torn one', OTHER.slice(0, 70) + OURS, ['firing']],
  ['a damaged line further up', `${OTHER.slice(0, 70)}\n${OURS}`, ['firing']],
  ["a logger's own lines and prefix", `listening\n12:00:01 ${OURS}stopping\n`, ['firing']],
  ['zeros from a truncation', '\0'.repeat(200_000) + OURS, ['firing']],
  ['a similar name', OTHER, []],
  ['a resolved alert in a firing body', line(alert('db'), alert('proxy-1', ENDED)), ['resolved']],
  ['a failed rule', line(alert('proxy-1', { annotations: { grafana_state_reason: 'NoData' } })), ['rule_error']],
  ['an old alert', line(alert('proxy-1', { startsAt: iso(AT - HOUR) })), []],
  ['all of a match', OTHER, ['firing'], { match: { alertname: 'NodeDown', node: 'proxy-10' } }],
  [
    'half of a match in each of two alerts',
    line(alert('a'), alert('b', { labels: { alertname: 'DiskFull', node: 'b' } })),
    [],
    { match: { alertname: 'NodeDown', node: 'b' } },
  ],
  ['the receiver asked for', OURS, ['firing'], { receiver: 'pager' }],
  ['another receiver', OURS, [], { receiver: 'tickets' }],
])('a log with %s', async (_, text, expected, settings) => {
  writeFileSync(path, text);
  expect(await states(settings)).toEqual(expected);
  expect(await states(settings)).toEqual(expected);
});

test("a drill counts only the alert with its run's code", async () => {
  writeFileSync(path, line(alert(), alert('edge', { labels: { alertname: 'SmithDrill', smith_drill: 'K7M2QX' } })));
  expect(await statesInDrill(source(), 'K7M2QX')).toEqual(['firing']);
  expect(await statesInDrill(source(), 'W4N9TB')).toEqual([]);
});

test('takes no unknown state for firing', () =>
  fc.assert(
    fc.asyncProperty(FOREIGN, async (status) => {
      writeFileSync(path, line(alert('proxy-1', { status })));
      expect(await states()).toEqual(['unrecognised']);
    }),
    RUNS,
  ));

test('a torn line counts once it is whole, wherever it tore', async () => {
  const bytes = Buffer.from(line(alert('Köln')));
  for (const cut of [1, bytes.indexOf('ö') + 1, bytes.length - 2]) {
    writeFileSync(path, bytes.subarray(0, cut));
    expect(await states({ match: { node: 'Köln' } })).toEqual([]);
    appendFileSync(path, bytes.subarray(cut));
    expect(await states({ match: { node: 'Köln' } })).toEqual(['firing']);
  }
});

test('a repeat of an alert that began earlier never counts, and the result says why', async () => {
  const repeat = line(alert('proxy-1', { startsAt: iso(AT - 24 * HOUR) }));
  writeFileSync(path, repeat);
  expect(await states()).toEqual([]);
  appendFileSync(path, repeat);
  const log = new AlertLog({ name: 'webhook', showsDelivery: true, shows: 'notices' }, AT);
  log.add({ value: await readAlerts(source(), AT), startedAt: Date.now(), endedAt: Date.now() });
  expect(log.trace).toMatchObject({ seen_at: null, dismissed: ['began_before_inject'] });
});

test('an open alert stops a run until its own resolved notice comes', async () => {
  const objection = () => alertObjection(sourcesOf({ alert_source: source() }).alerts, []);
  writeFileSync(
    path,
    OURS + line(alert('proxy-1', { ...ENDED, labels: { alertname: 'NodeDown', node: 'proxy-1', port: '80' } })),
  );
  expect(await objection()).toMatchObject({ reason: 'alert_already_firing' });
  appendFileSync(path, line(alert('proxy-1', ENDED)));
  expect(await objection()).toBeUndefined();
});

const renamedTo = (name: string) => () => renameSync(path, join(dirname(path), name));

test.each<[string, () => void]>([
  ['renamed, with no new file yet', renamedTo('pages.log.1')],
  ['renamed by date', () => (renamedTo('pages.log-20270105')(), writeFileSync(path, OTHER))],
  ['renamed before its extension', () => (renamedTo('pages-2027-01-05T15-00-09.000.log')(), writeFileSync(path, ''))],
  ['copied and truncated', () => (copyFileSync(path, `${path}.1`), truncateSync(path))],
  ['packed', () => (writeFileSync(`${path}.1.gz`, gzipSync(OTHER + OURS)), truncateSync(path))],
  ['truncated, and longer than before', () => writeFileSync(path, OURS + OTHER + OTHER)],
])('an alert is found though the log was %s between two reads', async (_, rotate) => {
  writeFileSync(path, OTHER);
  expect(await states()).toEqual([]);
  appendFileSync(path, OURS);
  rotate();
  expect(await states()).toEqual(['firing']);
  expect(await states()).toEqual(['firing']);
});

test("neither another receiver's log nor an old copy is read", async () => {
  writeFileSync(path, '');
  for (const name of ['pages-2.log', 'pages.log.tickets', 'pages.log.9'])
    writeFileSync(join(dirname(path), name), OURS);
  utimesSync(`${path}.9`, 1, 1);
  expect(await states()).toEqual([]);
});

test('an alert is found at either end of a log far over 10 MB', async () => {
  const filler = line(alert('db', { annotations: { text: 'x'.repeat(10_000) } })).repeat(4000);
  writeFileSync(path, OURS + filler);
  expect(await states({ timeout_seconds: 0.001 })).toMatch(/too long to read in time/);
  expect(await states({ timeout_seconds: 60 })).toEqual(['firing']);
  appendFileSync(path, line(alert('proxy-1', ENDED)));
  expect(await states()).toEqual(['firing', 'resolved']);
});

test.each<[string, () => unknown, RegExp]>([
  ['does not exist', () => undefined, /no log at "path".*create the file empty/],
  ['has no folder', () => (path = join(path, 'pages.log')), /folder of its log \(ENOENT\)/],
  ['is a folder', () => (path = dirname(path)), /plain file/],
  ['is a pipe', () => execFileSync('mkfifo', [path]), /plain file/],
  ['is some other log', () => writeFileSync(path, 'POST /hook 200\n'), /one line of JSON/],
  [
    'spreads a body over lines',
    () => writeFileSync(path, OTHER + JSON.stringify(JSON.parse(OURS), null, 2)),
    /one line of JSON/,
  ],
  [
    'has a broken copy',
    () => (writeFileSync(path, ''), writeFileSync(`${path}.1.gz`, OURS)),
    /rotated copy \(Z_DATA_ERROR\)/,
  ],
])('a log that %s is unknown', async (_, prepare, cause) => {
  prepare();
  expect(await states()).toEqual(expect.stringMatching(cause));
  expect(await states()).not.toContain(home);
});
