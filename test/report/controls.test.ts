import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { syntheticRun } from '../../bench/synthetic-run.js';
import { rulesOf } from '../../src/claims/judge.js';
import report from '../../src/cli/commands/report.js';
import { definitionHash, entryHash } from '../../src/registry/definition.js';
import { describeProblems, loadRegistry } from '../../src/registry/registry.js';
import { answerOf } from '../../src/report/report-words.js';
import { NO_COVERAGE } from '../../src/rules/coverage/coverage.js';
import { cardOf } from '../../src/shared/target.js';
import { iso } from '../../src/shared/text.js';
import { addRun, callAsync, daysAgo, edit, HOSTILE, UNCONFIRMED } from '../evidence/scratch.js';
import { modelOf, naming, rootWith } from './support.js';

const silent = { alertedAfter: null };
const cancelled = { alter: (timeline) => (timeline.stop = { reason: 'cancelled' }) };

const controlsIn = async (root, options = {}) =>
  (await callAsync(report, root, { json: true, ...options })).json.controls;

describe('attested_control', () => {
  const targetWith = (typed: string) => loadRegistry(rootWith(typed, 'proxy')).targets[0]!;

  test.each([
    ['CC7.2, CC7.3', 'CC7.2, CC7.3'],
    ['[PCI DSS 10.7.2, DORA 10(1)]', ['PCI DSS 10.7.2', 'DORA 10(1)']],
    ['[10.10, 10.1, 007, "a, b"]', ['10.10', '10.1', '007', 'a, b']],
    ['[CC7.2, " CC7.2"]', 'CC7.2'],
    ['[]', null],
    ['none', null],
  ])('%s goes into a record as %j', (typed, stored) => {
    expect(rulesOf(cardOf(targetWith(typed))).attested_control).toEqual(stored);
  });

  test.each(['[CC7.2, ""]', '[CC7.2, ~]', '[CC7.2, [a]]', '[CC7.2, PCI: 10]'])('%s is refused at its item', (typed) => {
    expect(describeProblems(loadRegistry(rootWith(typed, 'proxy')))).toEqual([
      expect.stringContaining('attested_control[1]'),
    ]);
  });

  test('is no part of the definition, and a list of one is the same entry as its item', () => {
    expect(definitionHash(targetWith('[A, B]'))).toBe(definitionHash(targetWith('none')));
    expect(entryHash(targetWith('[A]'))).toBe(entryHash(targetWith('A')));
  });

  test('a finding names each control, and goes to compliance', async () => {
    const root = rootWith('[A1, B2]', 'proxy');
    await addRun(root, 'proxy', 1, silent, naming(['A1', 'B2']));
    expect(readFileSync(join(root.findings, readdirSync(root.findings)[0]!), 'utf8')).toMatch(
      /keymaker.*attested control A1,.*attested control B2,/s,
    );
  });
});

describe('the view by control', () => {
  // prettier-ignore
  test.each([
    ['a PASS', [[1, {}, 'A']], 'proven', 'PASS'],
    ['no run', [], 'never_tested', undefined],
    ['a PASS for another control', [[1, {}, 'B']], 'never_tested', undefined],
    ['a PASS, then a FAIL', [[2, {}, 'A'], [1, silent, 'A']], 'blind', 'FAIL'],
    ['a PASS, then a FAIL that names no control', [[2, {}, 'A'], [1, silent, null]], 'blind', 'PASS'],
    ['a FAIL, then a PASS that names no control', [[2, silent, 'A'], [1, {}, null]], 'blind', 'FAIL'],
    ['a PASS, then a FAIL and a PASS that name no control', [[3, {}, 'A'], [2, silent, null], [1, {}, null]], 'stale', 'PASS'],
    ['a FAIL that names no control, then a PASS', [[2, silent, null], [1, {}, 'A']], 'proven', 'PASS'],
    ['an overdue PASS, then one that names no control', [[91, {}, 'A'], [1, {}, null]], 'stale', 'PASS'],
    ['a PASS of another definition', [[1, { definitionHash: 'other' }, 'A']], 'stale', 'PASS'],
    ['a PASS with recovery unconfirmed', [[1, UNCONFIRMED, 'A']], 'blind', 'NOT RESTORED, after PASS'],
  ])('after %s', async (_, runs, standing, result) => {
    const root = rootWith('A', 'proxy');
    for (const [days, plan, control] of runs) await addRun(root, 'proxy', days, plan, naming(control));
    const [target] = (await controlsIn(root))[0].targets;
    expect([target.standing, target.latest?.result]).toEqual([standing, result]);
  });

  test('counts the runs of the period under the controls that each names, and keeps a target that has left', async () => {
    const root = rootWith('[A 10, A 9]', 'off', 'proxy');
    edit(root.registry, (text) => text.replace('enabled: true', 'enabled: false'));
    await addRun(root, 'proxy', 30, {}, naming('A 9'));
    await addRun(root, 'proxy', 4, {}, naming(['A 9', 'Old']));
    await addRun(root, 'proxy', 3, silent, naming('A 9'));
    await addRun(root, 'proxy', 2, cancelled, naming(['A 9', 'A 10']));
    await addRun(root, 'gone', 2, {}, naming('A 9'));
    await addRun(root, 'long-gone', 30, {}, naming('A 9'));
    const off = { id: 'off', standing: 'not_enrolled', latest: null };
    const runs = (pass, fail, aborted) => ({ id: 'proxy', runs: { pass, fail, aborted } });
    expect(await controlsIn(root, { since: iso(daysAgo(10)) })).toMatchObject([
      {
        name: 'A 9',
        targets: [
          { ...runs(1, 1, 1), open_findings: [expect.any(String)] },
          { id: 'gone', standing: 'not_enrolled' },
          off,
        ],
      },
      { name: 'A 10', targets: [runs(0, 0, 1), off] },
      { name: 'Old', targets: [{ ...runs(1, 0, 0), standing: 'not_enrolled', open_findings: [] }] },
    ]);
  });

  const withoutLine = (index: number) => (text: string) => text.split('\n').toSpliced(index, 1).join('\n');
  test.each([
    ['its record is edited', (root, file) => edit(file, (text) => text.replace('"FAIL"', '"PASS"'))],
    ['its record is deleted', (root, file) => rmSync(file)],
    ['its record is renamed', (root, file) => renameSync(file, join(root.runs, 'old.json'))],
    ['its record is dated back', (root, file) => renameSync(file, join(root.runs, '2020-01-01-proxy.json'))],
    [
      'its record and its audit line are deleted',
      async (root, file) => {
        await addRun(root, 'other', 1);
        rmSync(file);
        edit(root.audit, withoutLine(1));
      },
    ],
    [
      'it is cut from the end of a log that was committed',
      (root, file) => {
        const git = (...args) =>
          execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], { cwd: root.dir });
        for (const args of [
          ['init', '-q'],
          ['add', '.'],
          ['commit', '-qm', 'Runs'],
        ])
          git(...args);
        rmSync(file);
        edit(root.audit, withoutLine(1));
      },
    ],
  ])('the PASS before a FAIL does not come back when %s', async (_, spoil) => {
    const root = rootWith('A', 'proxy');
    await addRun(root, 'proxy', 3, {}, naming('A'));
    await spoil(root, await addRun(root, 'proxy', 2, silent, naming('A')));
    expect((await controlsIn(root))[0].targets).toMatchObject([
      { standing: 'inconclusive', latest: { verifies: false } },
    ]);
  });

  test('a PASS whose signature is not sound is no evidence', async () => {
    const root = rootWith('A', 'proxy');
    const request = { by: 'ops', key: 'SHA256:x', statement: 'x', signature: 'x' };
    await addRun(root, 'proxy', 1, {}, (run) => ({ ...naming('A')(run), signatures: { request, approval: null } }));
    expect((await controlsIn(root))[0].targets).toMatchObject([
      { standing: 'inconclusive', latest: { verifies: false } },
    ]);
  });

  test.each(['html', 'md', 'csv'])(
    'the %s claims no compliance, and names an entry that it cannot read',
    async (format) => {
      const root = rootWith(JSON.stringify(HOSTILE), 'proxy', 'typo');
      edit(root.registry, (text) => `${text}    retest_dys: 1\n`);
      const { stdout } = await callAsync(report, root, { format, out: '-' });
      expect(stdout).toMatch(/not a statement of compliance.*not valid: typo/);
      expect(stdout.includes('<script>')).toBe(format === 'csv');
    },
  );

  test('the CSV keeps text as text', async () => {
    const root = rootWith(`[10.10, "=1+1", 'Prüfung "§8", 監査', "@x", "z;=1+1;"]`, 'proxy');
    await addRun(root, 'proxy', 1, {}, naming('10.10'));
    const out = join(root.dir, 'controls.CSV');
    await callAsync(report, root, { out });
    const [headings, ...rows] = readFileSync(out, 'utf8').split('\r\n');
    expect(headings).toMatch(/^\uFEFFcontrol,target,/);
    expect(rows.map((row) => row.split(',proxy,')[0])).toEqual([
      "'@x",
      "'=1+1",
      "'10.10",
      '"Prüfung ""§8"", 監査"',
      `"z;'=1+1;"`,
      '',
    ]);
    expect(rows[2]).toMatch(/,Proven,[^,]+,PASS,[\d-]{10},1,1,0,0,0,0,,proxy-\d+,[^,]+\.json,yes,All runs,/);
  });
});

describe('a model in memory', () => {
  test.each([
    [{}, '1 of 1', 'proven'],
    [{ delivery: 'blocked' }, '0 of 1', 'stale'],
    [{ firing: 'impossible' }, '0 of 1', 'stale'],
    [{ delivery: 'blocked', name: 'FollowedLongAgo' }, '1 of 1', 'proven'],
  ])('with the rule behind a PASS as %j, %s target is proven', (today, count, standing) => {
    const rule = { name: 'NodeDown', group: 'nodes' };
    const pass = naming('DORA 10(1)')(syntheticRun({ target: 'proxy-0', startedAt: daysAgo(1) }));
    const rules = [{ ...rule, standing: 'proven', targets: ['proxy-0'], drills: [], ...today }];
    const model = modelOf(1, [{ ...pass, alert_path: { rule } }], { coverage: { ...NO_COVERAGE, rules } });
    expect(answerOf(model).headline).toBe(`${count} target is proven.`);
    expect(model.controls[0]!.targets[0]!.standing).toBe(standing);
  });
});
