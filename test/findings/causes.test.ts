import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import report from '../../src/cli/commands/report.js';
import verify from '../../src/cli/commands/verify.js';
import { readRecords } from '../../src/evidence/records.js';
import { withOpenFinding } from '../../src/findings/finding-files.js';
import { addRun, call, callAsync, edit, scratchRoot } from '../evidence/scratch.js';

const load = (p95_ms: number) => ({ requests: 9, failures: 0, p50_ms: 1, p95_ms });
const slow = (timeline) => void (timeline.traffic = { baseline: load(5), fault: load(900) });
const ends = ({ alerts }) => void (alerts[0].ended_at = alerts[0].seen_at + 100);
const RUNS = {
  clean: {},
  slow: { alter: slow },
  ended: { alter: ends },
  'slow+ended': { alter: (timeline) => [slow, ends].forEach((change) => change(timeline)) },
  missed: { alertedAfter: null },
  'missed+slow': { alertedAfter: null, alter: slow },
  silenced: { alertedAfter: null, alter: ({ alerts }) => alerts[0].dismissed.push('silenced') },
};

/** With `isOld`, each run files its own finding, as releases up to 0.2.0 did. */
async function history(names: string, isOld = false) {
  const root = scratchRoot('proxy', 'other');
  let days = 50;
  const run = (name: string, target = 'proxy') =>
    addRun(root, target, days--, RUNS[name], (record) => (isOld ? record : withOpenFinding(root, record)));
  for (const name of names.split(' ')) await run(name);
  const findings = async () => (await callAsync(report, root)).json.findings;
  const listed = async () =>
    (await findings()).map(({ severity, state, repeats }) => `${severity} ${state} ${repeats.length}`).join(', ');
  const files = () => readdirSync(root.findings).map((name) => join(root.findings, name));
  return { root, run, listed, files };
}

test.each([
  ['slow slow slow', 'medium open 2'],
  ['missed missed+slow missed', 'high open 2'],
  ['slow ended', 'medium answered 0, medium open 0'],
  ['missed silenced', 'high open 0, high open 0'],
  ['slow clean slow', 'medium answered 0, medium open 0'],
  ['missed slow slow', 'high answered 0, medium open 1'],
  ['missed+slow slow', 'high answered 0, medium open 0'],
  ['slow missed+slow slow', 'high answered 0, medium open 1'],
  ['slow+ended slow', 'medium open 1'],
  ['slow+ended slow ended', 'medium answered 1, medium open 0'],
])('the runs %s leave one file for each of: %s', async (names, expected) => {
  const { root, listed, files } = await history(names);
  expect(await listed()).toBe(expected);
  expect(files()).toHaveLength(expected.split(',').length);
  expect(call(verify, root).code).toBe(0);
});

test('the repeats of an older release are listed once, with their files, and the next run adds none', async () => {
  const { root, listed, files } = await history('missed slow slow slow', true);
  expect(await listed()).toBe('high answered 0, medium open 2');
  const { stdout } = await callAsync(report, root, { format: 'md' });
  expect(stdout).toMatch(/1 finding is open.*seen in 2 later runs.*also filed as/s);
  const [, first, , last] = readRecords(root).records.map(({ record }) => record);
  expect(withOpenFinding(root, last as never)).toMatchObject({ finding_id: first!['finding_id'] });
  expect(files()).toHaveLength(4);
});

test('another target with the same cause has a finding of its own', async () => {
  const { run, listed } = await history('slow');
  await run('slow', 'other');
  expect(await listed()).toBe('medium open 0, medium open 0');
});

test('a cause that comes back after its file was closed or deleted is filed again', async () => {
  const { run, listed, files } = await history('missed');
  edit(files()[0]!, (text) => text.replace('status: open', 'status: fixed'));
  await run('missed');
  expect(await listed()).toBe('high closed 0, high open 0');
  rmSync(files()[1]!);
  await run('missed');
  expect([await listed(), files().length]).toEqual(['high closed 0, high open 1', 2]);
});

test('a PASS from another branch does not answer a finding that was seen again after it', async () => {
  const { root, listed } = await history('missed missed');
  await addRun(root, 'proxy', 49.5);
  expect(await listed()).toBe('high open 1');
});
