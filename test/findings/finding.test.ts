import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { spanOf, syntheticRun } from '../../bench/synthetic-run.js';
import { readFindings, writeFinding } from '../../src/findings/finding-files.js';
import { findingOf } from '../../src/findings/finding-text.js';
import { junitOf } from '../../src/report/junit.js';
import { edit, HOSTILE, scratchRoot } from '../evidence/scratch.js';

const run = (plan = {}) => syntheticRun({ target: 'proxy', startedAt: Date.parse('2027-01-05T15:00:00Z'), ...plan });
const silenced = { alertedAfter: null, alter: ({ alerts }) => alerts[0].dismissed.push('silenced') };
const undelivered = {
  alertedAfter: null,
  alter: ({ alerts, fault_at }) => {
    alerts.unshift({ ...alerts[0], source: 'alertmanager', seen_at: fault_at + 9, began_at: fault_at + 9 });
    Object.assign(alerts[1], { source: 'slack', shows_delivery: true });
  },
};
const outage = { alter: (timeline) => (timeline.service = [spanOf('down', timeline.fault_at, timeline.fault_at + 9)]) };
const unrecovered = { alter: ({ restore }) => (restore.confirmed = false) };

describe('a finding', () => {
  test('is not raised by a clean PASS', () => expect(findingOf(run(), 'runs/x.json')).toBeNull());

  test.each([
    ['a silenced alert', silenced, 'high', 'Find the silence in snapshot'],
    ['a broken receiver', undelivered, 'high', 'receiver that lead to slack'],
    ['a blind rule', { alertedAfter: null }, 'high', 'The probe turned after 4 s, so the data is there'],
    ['a late alert', { alertedAfter: 70 }, 'medium', 'Detection took 4 s and alerting a further 66 s'],
    ['an outage', outage, 'critical', 'Check that a spare exists'],
    ['an unconfirmed recovery', { ...silenced, ...unrecovered }, 'critical', 'smith recover'],
  ])('of %s leads with the fix for it', (_, plan, severity, fix) => {
    const finding = findingOf(run(plan), 'runs/x.json')!;
    expect(finding.severity).toBe(severity);
    expect(finding.actions[0]).toContain(fix);
  });

  test('advises a spare only where failover was claimed, and else names the key that allows an outage', () => {
    const record = run(outage);
    const advice = (expects_failover: boolean) =>
      findingOf({ ...record, rules: { ...record.rules, expects_failover } }, 'runs/x.json')!.actions.join(' ');
    expect(advice(true)).toMatch(/spare.*timeout_seconds in service_probe/);
    expect(advice(false)).not.toContain('spare');
    expect(advice(false)).toContain('set failover_tolerance_seconds');
  });

  test.each([
    ['failing open', { alter: ({ stop }) => (stop.reason = 'failed_open') }, true],
    ['an unconfirmed recovery', unrecovered, true],
    ['an outage', outage, true],
    ['a silenced alert', silenced, false],
  ])('of %s names the quarantine before the next run, if one can follow', (_, plan, canFollow) => {
    const last = findingOf(run(plan), 'runs/x.json')!.actions.at(-1)!;
    expect(last.match(/"smith .*?"/g)).toEqual([
      ...(canFollow ? ['"smith quarantine release proxy"'] : []),
      '"smith run proxy"',
    ]);
  });

  test.each([
    ['a byte-order mark and CRLF', (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
    ['UTF-16LE', (text) => Buffer.from(`\ufeff${text}`, 'utf16le')],
    ['UTF-16BE', (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16()],
    ['Windows-1252', (text) => Buffer.from(text.replaceAll('—', '\x97'), 'latin1')],
  ])('reads the same once an editor saves it with %s', (_, save) => {
    const root = scratchRoot();
    const file = join(root.dir, writeFinding(root, findingOf(run(silenced), 'runs/x.json')!));
    const { findings } = readFindings(root);
    writeFileSync(file, save(readFileSync(file, 'utf8')));
    expect(readFindings(root)).toEqual({ findings, damage: [] });
    expect(findings).toHaveLength(1);
  });

  test.each([true, false])('of a blind probe doubts the inject only if no check saw the fault (%s)', (witnessed) => {
    const record = run({ detectedAfter: null, alter: ({ restore }) => (restore.witnessed = witnessed) });
    expect(findingOf(record, 'runs/x.json')!.actions.join(' ').includes('really breaks it')).toBe(!witnessed);
  });

  test('keeps hostile text as text, and what people write in it', () => {
    const root = scratchRoot();
    const record = { ...run(silenced), owner: 'x: "y"\n---\nstatus: closed', hypothesis: `${HOSTILE}\n## What` };
    const finding = findingOf(record, 'runs/x.json')!;
    const file = join(root.dir, writeFinding(root, finding));
    const [, front, body] = readFileSync(file, 'utf8').split(/^---$/m);

    expect(parse(front!, { version: '1.1' })).toEqual({
      schema_version: 1,
      id: expect.stringMatching(/^2027-01-05-smith-resilience-proxy-[0-9a-f]{6}$/),
      agent: 'smith',
      timestamp: '2027-01-05T15:00:00.000Z',
      severity: 'high',
      domain: '7 — Security Operations',
      subject: 'resilience:proxy',
      owner: 'x: "y" --- status: closed',
      status: 'open',
      evidence: [{ system: 'smith-run-record', url: 'runs/x.json', note: `Run ${record.run_id}: FAIL` }],
      suggested_next: ['niobe'],
    });
    expect(body!.match(/^#.*/gm)).toEqual(['## What', '## Why it matters', '## Recommended action']);
    expect(body).not.toMatch(/<|[^\\][[\]`*]/);

    edit(file, (text) => text.replace('status: open', 'status: fixed'));
    writeFinding(root, finding);
    expect(readFindings(root).findings).toMatchObject([{ status: 'fixed' }]);
  });
});

describe('JUnit gives detection, alert, failover and restore', () => {
  const results = (xml: string) =>
    xml
      .split('<testcase')
      .slice(1)
      .map((it) => /<(failure|error|skipped)/.exec(it)?.[1] ?? 'ok');

  test.each([
    ['a PASS', run(), 'ok ok ok ok'],
    ['a missing alert', run(silenced), 'ok failure ok ok'],
    ['an unconfirmed recovery', run(unrecovered), 'ok ok ok failure'],
    ['an outage', run(outage), 'error error failure ok'],
    [
      'an abort after both signals',
      run({ alter: ({ stop }) => (stop.reason = 'kill_switch') }),
      'error error error ok',
    ],
    ['a refusal', { target: 'proxy', outcome: 'refused', gate: 'blackout', reason: 'No.' }, 'error error error error'],
  ])('for %s', (_, outcome, expected) => expect(results(junitOf(outcome)).join(' ')).toBe(expected));
});
