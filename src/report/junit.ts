// This module writes runs as a JUnit report, in which only a PASS is green.

import { failed, type Row, skipped, type TestCase } from '../claims/claim.js';
import { CLAIMS, claimsIn } from '../claims/claims.js';
import { judge, RESTORE_UNCONFIRMED } from '../claims/judge.js';
import { verdictText } from '../claims/summary.js';
import { hasTimeline, isDrill, type StoredRecord } from '../evidence/record.js';
import type { LostRun } from '../game-days/day.js';
import type { TurnedAway } from '../run/run-request.js';
import { escapeXml } from '../shared/markup.js';

export interface Suite {
  name: string;
  cases: TestCase[];
  timestamp?: string;
  output?: string;
}

function casesOf(record: StoredRecord): TestCase[] {
  const issues = hasTimeline(record) ? judge(record.timeline, record.rules).issues : [];
  const aborted: TestCase['result'] =
    record.verdict === 'ABORTED'
      ? {
          tag: 'error',
          type: record.abort_reason ?? 'aborted',
          message: `ABORTED: ${issues[0]?.sentence ?? record.abort_reason ?? 'no reason was recorded'}`,
        }
      : undefined;
  const failureBy = (rows: Row[]): TestCase['result'] => {
    const found = issues.filter(({ kind }) => rows.some((row) => row.kind === kind));
    return found[0] && failed(found.map(({ sentence }) => sentence).join(' '), found[0].kind);
  };
  const restore = (): TestCase['result'] => {
    if (record.restore_confirmed === null) return skipped('Nothing was injected.');
    return record.restore_confirmed ? undefined : failed('Recovery is NOT confirmed.');
  };
  return [
    ...(hasTimeline(record) ? claimsIn(record.rules) : CLAIMS).flatMap((claim) => {
      const failure = failureBy(claim.rows.filter(({ effect }) => effect !== 'none'));
      return claim.testCases?.(record, { failure, aborted }) ?? [];
    }),
    { name: 'restore', result: failureBy([RESTORE_UNCONFIRMED]) ?? restore() },
  ];
}

function casesNotRun({ outcome, gate, reason }: TurnedAway | LostRun): TestCase[] {
  const message = `The run was ${outcome} (${gate}): ${reason}`;
  return ['detection', 'alert', 'failover', 'restore'].map((name) => ({
    name,
    result: { tag: 'error', type: outcome, message },
  }));
}

const attributes = (values: Record<string, string | number | undefined>): string =>
  Object.entries(values)
    .flatMap(([name, value]) => (value === undefined ? [] : [`${name}="${escapeXml(String(value))}"`]))
    .join(' ');

function caseXml(suite: string, { name, seconds: time, result, output }: TestCase): string[] {
  const open = `    <testcase ${attributes({ classname: suite, name, time: time ?? 0 })}`;
  const detail =
    result && attributes({ type: result.tag === 'skipped' ? undefined : result.type, message: result.message });
  const inside = [
    ...(result ? [`      <${result.tag} ${detail}>${escapeXml(result.message)}</${result.tag}>`] : []),
    ...(output ? [`      <system-out>${escapeXml(output)}</system-out>`] : []),
  ];
  return inside.length === 0 ? [`${open}/>`] : [`${open}>`, ...inside, '    </testcase>'];
}

type Result = StoredRecord | TurnedAway | LostRun;

const count = (cases: TestCase[], tag: string): number => cases.filter(({ result }) => result?.tag === tag).length;
const totalsOf = (cases: TestCase[]): Record<string, number> => ({
  tests: cases.length,
  failures: count(cases, 'failure'),
  errors: count(cases, 'error'),
});

function suiteXml({ name, cases, timestamp, output }: Suite): string[] {
  return [
    `  <testsuite ${attributes({ name, ...totalsOf(cases), skipped: count(cases, 'skipped'), timestamp })}>`,
    ...cases.flatMap((testCase) => caseXml(name, testCase)),
    ...(output ? [`    <system-out>${escapeXml(output)}</system-out>`] : []),
    '  </testsuite>',
  ];
}

export function junitXml(suites: Suite[]): string {
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites ${attributes({ name: 'smith', ...totalsOf(suites.flatMap(({ cases }) => cases)) })}>`,
    ...suites.flatMap(suiteXml),
    '</testsuites>',
    '',
  ].join('\n');
}

function suiteOf(result: Result): Suite {
  const name = `smith.${result.target}`;
  if (!('verdict' in result)) return { name, cases: casesNotRun(result) };
  const output = `${isDrill(result) ? 'Drill: ' : ''}${verdictText(result)}. Hypothesis: ${result.hypothesis}`;
  return { name, cases: casesOf(result), timestamp: result.timestamp, output };
}

/** A suite for each run, with a case for detection, alert, failover, each `must_deny` check and restore. */
export const junitOf = (...results: Result[]): string => junitXml(results.map(suiteOf));
