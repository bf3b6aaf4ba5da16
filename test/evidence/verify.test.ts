import { fork } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { syntheticRun } from '../../bench/synthetic-run.js';
import verify from '../../src/cli/commands/verify.js';
import { appendAudit, readAudit } from '../../src/evidence/audit-log.js';
import { readRecords, writeRecord } from '../../src/evidence/records.js';
import { trustedRecords } from '../../src/evidence/trust.js';
import { startJournal } from '../../src/journal/store.js';
import { identify } from '../../src/platform/processes.js';
import { addRun, baseRecord, call, daysAgo, edit, scratchRoot } from './scratch.js';

async function threeRuns() {
  const root = scratchRoot();
  const files = [
    await addRun(root, 'proxy', 3),
    await addRun(root, 'proxy', 2, { alertedAfter: null }),
    await addRun(root, 'proxy', 1),
  ] as const;
  return { root, files };
}

function damageOf(root, options = {}) {
  const { code, json } = call(verify, root, { json: true, ...options });
  expect(code).toBe(json.damage.length > 0 ? 3 : 0);
  return json.damage.map(({ path, line, problem }) => `${basename(path)}${line ? `:${line}` : ''} ${problem}`);
}

const naming = (file: string, words: string) => expect.stringMatching(new RegExp(`^${basename(file)} .*${words}`));
const withoutLine = (index: number) => (text: string) => text.split('\n').toSpliced(index, 1).join('\n');
const note = { event: 'concern', detail: 'a note' } as const;

describe('verify catches', () => {
  test('an edited record, which then counts for nothing and hides no other', async () => {
    const { root, files } = await threeRuns();
    edit(files[1], (text) => text.replace('"FAIL"', '"PASS"'));
    expect(damageOf(root)).toEqual([naming(files[1], 'does not match its hash.*timeline gives FAIL')]);
    expect(trustedRecords(root, 'proxy').records.map(({ path }) => join(root.dir, path))).toEqual([files[0], files[2]]);
  });

  test('a deleted record, even after a later run takes its name', async () => {
    const { root, files } = await threeRuns();
    rmSync(files[1]);
    expect(damageOf(root)).toEqual([naming(files[1], 'missing')]);
    expect(await addRun(root, 'proxy', 2, { startedAt: daysAgo(2) + 1 })).toBe(files[1]);
    expect(damageOf(root)).toEqual([naming(files[1], 'missing')]);
  });

  test('an added record', async () => {
    const { root, files } = await threeRuns();
    const copy = files[0].replace(/json$/, '2.json');
    copyFileSync(files[0], copy);
    expect(damageOf(root)).toEqual([naming(copy, 'No audit line')]);
  });

  test('a record that was swapped for one with only the base fields', async () => {
    const { root, files } = await threeRuns();
    writeFileSync(files[1], JSON.stringify(baseRecord('proxy')));
    expect(damageOf(root)).toEqual([naming(files[1], 'does not match its hash')]);
  });

  test('a false verdict that the chain vouches for', async () => {
    const root = scratchRoot();
    const run = syntheticRun({ target: 'proxy', startedAt: daysAgo(1), alertedAfter: 70 });
    const { path, sha256 } = writeRecord(root, { ...run, verdict: 'PASS' });
    await appendAudit(root, { event: 'record', target: 'proxy', run_id: run.run_id, verdict: 'PASS', path, sha256 });
    expect(damageOf(root)).toEqual([naming(path, 'timeline gives FAIL')]);
  });

  test.each([
    ['', 'not valid JSON'],
    ['[]', 'no run record'],
    ['{"target":"proxy","verdict":"PASS"}', 'field env'],
    [JSON.stringify({ ...baseRecord('proxy'), alert: { fired: false } }), 'PASS, but the alert'],
    [JSON.stringify({ ...baseRecord('proxy'), timeline: null }), 'field run_id'],
    [JSON.stringify(baseRecord('mesh')), 'another target'],
  ])('a file that is no sound record (%#)', (text, words) => {
    const root = scratchRoot();
    writeFileSync(join(root.runs, '2026-01-05-proxy.json'), text);
    expect(damageOf(root)).toEqual([naming('2026-01-05-proxy.json', words)]);
    expect(trustedRecords(root, 'proxy').records).toEqual([]);
  });

  test('an edited audit line, and blames no other line', async () => {
    const { root, files } = await threeRuns();
    edit(root.audit, (text) => text.replace('"FAIL"', '"PASS"'));
    expect(damageOf(root)).toEqual([naming('audit.jsonl:2', 'edited'), naming(files[1], 'No audit line')]);
  });

  test.each([0, 1, 2])('audit line %i removed along with its record, before and after a later write', async (index) => {
    const { root, files } = await threeRuns();
    edit(root.audit, withoutLine(index));
    rmSync(files[index]!);
    expect(damageOf(root)).toHaveLength(1);
    expect(trustedRecords(root, 'proxy').damage).toHaveLength(1);
    await appendAudit(root, note);
    expect(damageOf(root)).toEqual([naming(`audit.jsonl:${index + 1}`, 'chain breaks')]);
  });

  test('a last line that was cut to look like a crash', async () => {
    const root = scratchRoot();
    await appendAudit(root, note);
    edit(root.audit, (text) => text.slice(0, -20));
    expect(damageOf(root)).toEqual([naming('audit.jsonl', 'cut or replaced')]);
  });

  test('a cut log in a copy without .local, given a head that was kept elsewhere', async () => {
    const root = scratchRoot();
    const [first, second] = [await appendAudit(root, note), await appendAudit(root, note)];
    edit(root.audit, withoutLine(1));
    rmSync(root.local, { recursive: true });
    expect(damageOf(root, { head: first.slice(0, 12) })).toEqual([]);
    expect(damageOf(root, { head: second })).toEqual([naming('audit.jsonl', 'No line has the head')]);
    expect(() => damageOf(root, { head: '' })).toThrow('12 hex digits');
  });
});

describe('verify passes', () => {
  test('after rival processes store the same runs, each of them once', async () => {
    const root = scratchRoot();
    const script = join(import.meta.dirname, 'rival-writer.ts');
    const rivals = [1, 2, 3].map(() => fork(script, [root.dir], { execArgv: ['--import', 'tsx'] }));
    await Promise.all(rivals.map((rival) => once(rival, 'message')));
    for (const rival of rivals) rival.send('start');
    expect(await Promise.all(rivals.map(async (rival) => (await once(rival, 'exit'))[0]))).toEqual([0, 0, 0]);

    expect(call(verify, root).json).toMatchObject({ ok: true, records: 12, audit_lines: 12 + 3 * 12 });
    const names = readRecords(root).records.map(({ path }) => basename(path));
    expect(names.slice(0, 2)).toEqual(['2023-11-14-proxy.json', '2023-11-14-proxy.2.json']);
  });

  test('after a crash at any point of a line, and the retry writes that line once', async () => {
    const root = scratchRoot();
    await appendAudit(root, note);
    const headFile = join(root.local, 'audit-head');
    const [before, headBefore] = [readFileSync(root.audit), readFileSync(headFile)];
    await appendAudit(root, { ...note, detail: 'größer' }, { key: 'once' });
    const line = readFileSync(root.audit).subarray(before.length);

    for (const length of [1, line.indexOf('ö') + 1, line.indexOf('"prev"') + 9, -10, -2, -1, line.length]) {
      writeFileSync(root.audit, Buffer.concat([before, line.subarray(0, length)]));
      writeFileSync(headFile, headBefore);
      expect(damageOf(root)).toEqual([]);
      await appendAudit(root, { ...note, detail: 'größer' }, { key: 'once' });
      const head = await appendAudit(root, note);
      expect(call(verify, root).json).toMatchObject({ ok: true, audit_lines: 3, head });
    }
  });

  test('after a checkout with CRLF and a byte-order mark, and a further write', async () => {
    const { root, files } = await threeRuns();
    for (const file of [root.audit, ...files]) edit(file, (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`);
    appendFileSync(root.audit, '\r\n');
    await appendAudit(root, note);
    expect(call(verify, root).json).toMatchObject({ ok: true, records: 3, audit_lines: 4 });
  });

  test('with a record of only the base fields, which it lists as unchained', () => {
    const root = scratchRoot();
    writeFileSync(join(root.runs, '2026-01-05-proxy.json'), JSON.stringify(baseRecord('proxy')));
    const { code, stdout } = call(verify, root, {});
    expect(code).toBe(0);
    expect(stdout).toMatch(/1 unchained record.*\n.*2026-01-05-proxy\.json/);
    expect(trustedRecords(root, 'proxy').records).toHaveLength(1);
  });

  test("while a run's record waits for its audit line, though the record does not count yet", () => {
    const root = scratchRoot();
    const { record } = writeRecord(root, syntheticRun({ target: 'proxy', startedAt: daysAgo(0) }));
    writeFileSync(root.inflight, JSON.stringify({ run_id: record.run_id }));
    expect(call(verify, root).json).toMatchObject({ ok: true, records: 0 });
  });

  test('the same for a run that never injected, but only while it is alive', () => {
    const root = scratchRoot();
    const { record, path } = writeRecord(root, syntheticRun({ target: 'proxy', startedAt: daysAgo(0) }));
    const pinned = { target: { id: 'proxy', failsafe_seconds: 10 }, started_at: Date.now() };
    const entries = [
      { type: 'admitted', pinned },
      { type: 'lease', process: identify(process.pid) },
      { type: 'stop', stop: { reason: 'cancelled' }, by: 'workflow' },
    ];
    startJournal(
      root,
      record.run_id,
      entries.map((entry, index) => ({ ...entry, writer: 'worker', n: index + 1, at: Date.now() })),
    );
    expect(call(verify, root).json).toMatchObject({ ok: true, records: 0 });

    vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000);
    onTestFinished(() => void vi.restoreAllMocks());
    expect(damageOf(root)).toEqual([naming(path, 'No audit line')]);
  });
});

test('verify lists a run that injected and has no record, unless it is in flight', async () => {
  const root = scratchRoot();
  const inject = (run_id: string) => appendAudit(root, { event: 'inject', target: 'proxy', run_id, action: 'stop-b' });
  const idOf = (days: number) => syntheticRun({ target: 'proxy', startedAt: daysAgo(days) }).run_id;
  await inject(idOf(2));
  await addRun(root, 'proxy', 2);
  await inject(idOf(1));
  const failure = await addRun(root, 'proxy', 1, { alertedAfter: null });
  expect(call(verify, root).json.unrecorded).toEqual([]);

  edit(root.audit, withoutLine(3));
  for (const path of [failure, root.local]) rmSync(path, { recursive: true });
  expect(call(verify, root).json).toMatchObject({ ok: true, unrecorded: [{ run_id: idOf(1), target: 'proxy' }] });
  expect(call(verify, root, {}).stdout).toMatch(
    new RegExp(`1 run injected a fault and left no record:\\n.*${idOf(1)}`),
  );

  writeFileSync(root.inflight, JSON.stringify({ run_id: idOf(1) }));
  expect(call(verify, root).json.unrecorded).toEqual([]);
});

test("an event's own fields cannot stand in for the chain's", async () => {
  const root = scratchRoot();
  const head = await appendAudit(root, { event: 'anomaly', hash: 'x', prev: 'y', at: 'z' });
  expect(readAudit(root)).toMatchObject({ damage: [], lines: [{ prev: null, hash: head }] });
});
