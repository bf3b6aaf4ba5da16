import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { spanOf } from '../../bench/synthetic-run.js';
import due from '../../src/cli/commands/due.js';
import report from '../../src/cli/commands/report.js';
import { appendAudit } from '../../src/evidence/audit-log.js';
import { periodOf } from '../../src/report/period.js';
import { shrinkingMargin } from '../../src/report/trend.js';
import { iso } from '../../src/shared/text.js';
import { addRun, callAsync, daysAgo, edit, HOSTILE, scratchRoot } from '../evidence/scratch.js';

const cancelled = { alter: (timeline) => (timeline.stop = { reason: 'cancelled' }) };
const outage = { alter: (timeline) => (timeline.service = [spanOf('down', timeline.fault_at, timeline.fault_at + 9)]) };
const unrecovered = { alter: (timeline) => (timeline.restore.confirmed = false) };
const silent = { alertedAfter: null };

describe("a target's standing, and whether it is due", () => {
  test.each([
    ['no run', [], 'never_tested', true],
    ['a fresh PASS', [[1, {}]], 'proven', false],
    ['a PASS past retest_days', [[91, {}]], 'stale', true],
    ['a PASS of another definition', [[1, { definitionHash: 'other' }]], 'stale', true],
    ['a PASS dated in the future', [[-9, {}]], 'stale', true],
    ['a PASS with recovery unconfirmed', [[1, unrecovered]], 'blind', true],
    [
      'a PASS, then a FAIL',
      [
        [2, {}],
        [1, silent],
      ],
      'blind',
      false,
    ],
    [
      'a PASS, then an outage',
      [
        [2, {}],
        [1, outage],
      ],
      'blind',
      false,
    ],
    [
      'a PASS, then a cancelled run',
      [
        [2, {}],
        [1, cancelled],
      ],
      'proven',
      false,
    ],
    [
      'a FAIL, then a cancelled run',
      [
        [2, silent],
        [1, cancelled],
      ],
      'blind',
      true,
    ],
    ['only a cancelled run', [[1, cancelled]], 'inconclusive', true],
  ])('after %s', async (_, runs, standing, isDue) => {
    const root = scratchRoot('proxy');
    for (const [days, plan] of runs) await addRun(root, 'proxy', days, plan);
    expect((await callAsync(report, root)).json.targets).toMatchObject([{ id: 'proxy', standing }]);
    expect(await callAsync(due, root)).toMatchObject({
      code: isDue ? 3 : 0,
      json: { due: isDue ? [{ id: 'proxy' }] : [] },
    });
  });

  test('deleting a FAIL does not bring back the PASS before it, and the page names the damage first', async () => {
    const root = scratchRoot('proxy');
    await addRun(root, 'proxy', 2);
    rmSync(await addRun(root, 'proxy', 1, silent));
    expect((await callAsync(report, root)).json.targets[0].standing).toBe('inconclusive');
    expect((await callAsync(report, root, { out: '-' })).stdout).toMatch(
      /<main><section class="damage">.*record is missing.*<h1>/,
    );
  });

  test('an invalid entry stays listed and due, and a disabled one is listed but not due', async () => {
    const root = scratchRoot('off', 'typo');
    edit(root.registry, (text) => `${text.replace('enabled: true', 'enabled: false')}    retest_dys: 1\n`);
    expect((await callAsync(due, root)).json.due).toMatchObject([{ id: 'typo' }]);
    expect((await callAsync(report, root)).json.summary).toMatchObject({ inconclusive: 1, not_enrolled: 1 });
  });
});

test('a refused target is listed with its gate', async () => {
  const root = scratchRoot('proxy');
  await appendAudit(root, {
    event: 'refusal',
    target: 'proxy',
    run_id: null,
    gate: 'blackout',
    reason: 'Frozen.',
    by: 'ops',
  });
  expect((await callAsync(report, root)).json.targets[0].refusals).toMatchObject([
    { gate: 'blackout', reason: 'Frozen.' },
  ]);
});

test('only a later PASS answers a finding: closing or deleting its file does not', async () => {
  const root = scratchRoot('proxy');
  await addRun(root, 'proxy', 9);
  await addRun(root, 'proxy', 5, silent);
  const file = join(root.findings, readdirSync(root.findings)[0]!);
  writeFileSync(join(root.findings, '2026-01-05-niobe-other-abcdef.md'), "another agent's");
  const states = async () => (await callAsync(report, root)).json.findings.map(({ state }) => state);

  expect(await states()).toEqual(['open']);
  edit(file, (text) => text.replace('status: open', 'status: Resolved').replaceAll('\n', '\r\n'));
  expect(await states()).toEqual(['closed']);
  rmSync(file);
  expect(await states()).toEqual(['open']);
  await addRun(root, 'proxy', 1);
  expect(await states()).toEqual(['answered']);
});

test('a period that is over shows how things stood at its end', async () => {
  const root = scratchRoot('proxy');
  for (const [days, plan] of [
    [20, {}],
    [10, silent],
    [1, {}],
  ])
    await addRun(root, 'proxy', days, plan);
  const { json } = await callAsync(report, root, {
    json: true,
    since: iso(daysAgo(15)),
    until: iso(daysAgo(10)).slice(0, 10),
  });
  expect(json).toMatchObject({ targets: [{ standing: 'blind', runs: [{}] }], findings: [{ state: 'open' }] });
});

test('a quarter runs to the end of its last day', () => {
  expect(periodOf({ quarter: 'q1 2027' })).toEqual({
    label: '2027-Q1',
    sinceMs: Date.parse('2027-01-01T00:00:00Z'),
    untilMs: Date.parse('2027-03-31T23:59:59.999Z'),
  });
});

test.each([
  [{ since: '03/04/2027' }, 'year-month-day'],
  [{ until: '2027-02-30' }, 'no real date'],
  [{ since: '2027-02-02', until: '2027-02-01' }, 'is after'],
  [{ quarter: '2027-Q5' }, 'not a quarter'],
  [{ quarter: '2027-Q1', since: '2027-01-01' }, 'sets both dates'],
  [{ format: 'pdf' }, 'html, json or md'],
  [{ format: 'md', json: true }, 'only JSON'],
])('%o is refused with the cause', async (options, cause) => {
  await expect(callAsync(report, scratchRoot(), options)).rejects.toThrow(
    expect.objectContaining({ exitCode: 2, message: expect.stringContaining(cause) }),
  );
});

test('the format follows the name of --out, which may not be the evidence itself', async () => {
  const root = scratchRoot('proxy');
  const out = join(root.dir, 'new/report.md');
  expect((await callAsync(report, root, { out, json: true })).json).toMatchObject({ path: out, format: 'md' });
  expect(readFileSync(out, 'utf8')).toContain('| proxy | Never tested |');
  await expect(callAsync(report, root, { out: root.audit })).rejects.toThrow("Smith's own");
  await expect(callAsync(report, root, { out: root.dir })).rejects.toThrow('it is a folder');
});

test('markup in a hypothesis stays text in Markdown', async () => {
  const root = scratchRoot('proxy');
  edit(root.registry, (text) => text.replace(/hypothesis: .*/, `hypothesis: ${JSON.stringify(`${HOSTILE}\n# x`)}`));
  expect((await callAsync(report, root, { format: 'md' })).stdout).toContain(
    'Hypothesis: &lt;script&gt;document.title="x"&lt;/script&gt;&lt;img src=x onerror=alert(1)&gt; \\]\\]&gt; &amp; ' +
      `"q" 'a' \\[l\\](javascript:x) \\| \\*b\\* \\\`c\\\` # x\n`,
  );
});

test.each([
  [[10], null],
  [[10, 12, 9, 13], null],
  [[50, 50, 20], null],
  [[10, 10, 40], 'The margin is shrinking: from 50 s to 20 s.'],
  [[10, 12, 14, 16, 18, 20, 22, 24, 26, 28], 'The margin is shrinking: from 46 s to 32 s.'],
])('times of %j against an SLA of 60 s warn: %s', (times, warning) => {
  expect(
    shrinkingMargin(
      times.map((elapsed_s) => ({ timestamp: '', elapsed_s, sla_s: 60, resolution_s: 1, definition_hash: '' })),
    ),
  ).toBe(warning);
});

describe('the warning of a shrinking margin', () => {
  const warningsAfter = async (...plans: object[]) => {
    const root = scratchRoot('proxy');
    for (const [index, plan] of plans.entries()) await addRun(root, 'proxy', plans.length - index, plan);
    return (await callAsync(report, root)).json.targets[0].trends.map(({ warning }) => warning);
  };
  /** The last healthy sample was made 15 s before the first bad one. */
  const scrapedEvery15s = (detectedAfter: number) => ({
    detectedAfter,
    alter: ({ probe }) => (probe[0].sampled_to = probe[1].sampled_from - 15_000),
  });

  test('is not given when the SLA was tightened and detection got faster', () => {
    const point = (elapsed_s: number, sla_s: number) => ({
      timestamp: '',
      elapsed_s,
      sla_s,
      resolution_s: 1,
      definition_hash: `${sla_s}`,
    });
    expect(shrinkingMargin([point(10, 60), point(10, 60), point(6, 15)])).toBeNull();
  });

  test('compares only runs of one definition', async () => {
    expect((await warningsAfter({ definitionHash: 'other' }, { detectedAfter: 20 }))[0]).toBeNull();
    expect((await warningsAfter({}, { detectedAfter: 20 }))[0]).toMatch(/from 26 s to 10 s/);
  });

  test('is not given for where the fault falls between two scrapes, but is for more', async () => {
    expect((await warningsAfter(scrapedEvery15s(1), scrapedEvery15s(15)))[0]).toBeNull();
    expect((await warningsAfter(scrapedEvery15s(1), scrapedEvery15s(25)))[0]).toMatch(/shrinking/);
  });
});

describe.each(['html', 'md'])('to an auditor, the %s', (format) => {
  const textOf = async (root) => (await callAsync(report, root, { format, out: '-' })).stdout;

  test('does not say that no finding is open while a file says that one is', async () => {
    const root = scratchRoot('proxy');
    await addRun(root, 'proxy', 5, silent);
    await addRun(root, 'proxy', 1);
    expect(await textOf(root)).toContain('1 finding is answered by a later PASS, but not yet closed.');
    expect(await textOf(root)).not.toMatch(/No finding is open|status: open|was edited/);
    edit(join(root.findings, readdirSync(root.findings)[0]!), (text) => text.replace('status: open', 'status: closed'));
    expect(await textOf(root)).toContain('No finding is open.');
  });

  test('says that a finding was answered by editing the target', async () => {
    const root = scratchRoot('proxy');
    await addRun(root, 'proxy', 5, silent);
    edit(root.registry, (text) => text.replace('probe: node-b', 'probe: node-a'));
    await addRun(root, 'proxy', 1);
    expect(await textOf(root)).toContain('definition was edited before that PASS: the edit was to a probe');
  });

  test('calls a late alert late, and only a missing one blind', async () => {
    const root = scratchRoot('slow', 'mute');
    await addRun(root, 'slow', 1, { alertedAfter: 75 });
    await addRun(root, 'mute', 1, silent);
    expect(await textOf(root)).toContain('1 blind and 1 late.');
    expect((await callAsync(report, root)).json.summary.blind).toBe(2);
  });

  test('does not take a mistyped name for a target', async () => {
    const root = scratchRoot('proxy');
    await appendAudit(root, {
      event: 'refusal',
      target: 'stg-*',
      run_id: null,
      gate: 'enrolled',
      reason: 'No.',
      by: 'ops',
    });
    expect((await callAsync(report, root)).json.targets).toMatchObject([{ id: 'proxy' }]);
    expect(await textOf(root)).toMatch(/refused to run .*stg-.*which the registry does not hold/);
  });

  test("marks a version 1 PASS that today's rules would not give, and no other", async () => {
    const root = scratchRoot('sound', 'slow-inject');
    const asVersion1 = (run) => ({ ...run, schema_version: 1, rules: { ...run.rules, version: 1 } });
    await addRun(root, 'sound', 1, {}, asVersion1);
    expect(await textOf(root)).not.toContain('rules would not give');
    // Version 1 started the SLA clocks when the inject ended.
    const slowInject = (timeline) => {
      timeline.inject_at -= 28_000;
      timeline.service[0].from = timeline.inject_at;
    };
    await addRun(root, 'slow-inject', 1, { alter: slowInject }, asVersion1);
    expect(await textOf(root)).toMatch(
      /2 of 2 targets are proven.*For 1 target.*would not give this PASS. The probe turned after 32/s,
    );
  });

  test('shows a PASS whose recovery is unconfirmed as NOT RESTORED', async () => {
    const root = scratchRoot('proxy');
    await addRun(root, 'proxy', 1, unrecovered);
    expect(await textOf(root)).toContain('NOT RESTORED');
  });
});
