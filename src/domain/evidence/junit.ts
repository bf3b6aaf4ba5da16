// This module writes runs as a JUnit report, in which only a PASS is green.

import type { LostRun } from '../game-day/day.js';
import { escapeXml } from '../markup.js';
import { hasTimeline, type RunRecord, type SignalResult, type StoredRecord } from '../record.js';
import type { TurnedAway } from '../run.js';
import { verdictText } from '../summary.js';
import { seconds } from '../text.js';
import type { IssueKind } from '../verdict/issues.js';
import { judge } from '../verdict/judge.js';

interface TestCase {
  name: string;
  seconds?: number | null;
  /** Absent when the case passed. An `error` is a question that the run left open. */
  result?: { tag: 'failure' | 'error' | 'skipped'; type: string; message: string };
  output?: string;
}

const FAILURES: Record<'detection' | 'alert' | 'failover' | 'restore', IssueKind[]> = {
  detection: ['detection_late', 'detection_missing'],
  alert: ['alert_late', 'alert_missing'],
  failover: ['failover_broken', 'blast_radius_exceeded'],
  restore: ['restore_unconfirmed'],
};

const skipped = (message: string): TestCase['result'] => ({ tag: 'skipped', type: 'skipped', message });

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
  const judged = (name: keyof typeof FAILURES): TestCase['result'] => {
    const found = issues.filter(({ kind }) => FAILURES[name].includes(kind));
    return found[0] && { tag: 'failure', type: found[0].kind, message: found.map((it) => it.sentence).join(' ') };
  };
  const failed = (message: string): TestCase['result'] => ({ tag: 'failure', type: 'failed', message });

  // A signal that came in time proves nothing in a run that was aborted.
  const signal = (name: 'detection' | 'alert', { within_sla, elapsed_s }: SignalResult): TestCase => {
    const missed = elapsed_s === null ? 'It did not come in time.' : `It came late, after ${seconds(elapsed_s)}.`;
    return { name, seconds: elapsed_s, result: judged(name) ?? aborted ?? (within_sla ? undefined : failed(missed)) };
  };
  const failover = (): TestCase['result'] => {
    if (!record.failover.claimed) return skipped('The target does not claim failover.');
    return aborted ?? (record.failover.held ? undefined : failed('Failover did not hold.'));
  };
  const restore = (): TestCase['result'] => {
    if (record.restore_confirmed === null) return skipped('Nothing was injected.');
    return record.restore_confirmed ? undefined : failed('Recovery is NOT confirmed.');
  };
  const resolve = ({ resolve: result }: RunRecord): TestCase => {
    const late = issues.find(({ kind }) => kind === 'resolve_late');
    const otherwise = aborted ?? (result ? undefined : skipped('No alert came.'));
    return {
      name: 'resolve',
      seconds: result?.elapsed_s,
      result: late ? { tag: 'failure', type: late.kind, message: late.sentence } : otherwise,
    };
  };
  const denial = ({ name, held, answers }: RunRecord['must_deny'][number]): TestCase => {
    const through = {
      tag: 'failure',
      type: 'failed_open',
      message: `A request got through: ${answers.at(-1)}.`,
    } as const;
    const result = held === false ? through : (aborted ?? (held ? undefined : failed('No denial was seen.')));
    return { name: `must_deny: ${name}`, result, output: `Answers: ${answers.join(', ') || 'none'}` };
  };
  return [
    signal('detection', record.detection),
    signal('alert', record.alert),
    ...(hasTimeline(record) && record.rules.resolve_sla_seconds !== undefined ? [resolve(record)] : []),
    { name: 'failover', result: judged('failover') ?? failover() },
    ...(hasTimeline(record) ? record.must_deny.map(denial) : []),
    { name: 'restore', result: judged('restore') ?? restore() },
  ];
}

function casesNotRun({ outcome, gate, reason }: TurnedAway | LostRun): TestCase[] {
  const message = `The run was ${outcome} (${gate}): ${reason}`;
  return Object.keys(FAILURES).map((name) => ({ name, result: { tag: 'error', type: outcome, message } }));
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

function suiteXml(result: Result, cases: TestCase[]): string[] {
  const record = 'verdict' in result ? result : undefined;
  const name = `smith.${result.target}`;
  return [
    `  <testsuite ${attributes({ name, ...totalsOf(cases), skipped: count(cases, 'skipped'), timestamp: record?.timestamp })}>`,
    ...cases.flatMap((testCase) => caseXml(name, testCase)),
    ...(record
      ? [`    <system-out>${escapeXml(`${verdictText(record)}. Hypothesis: ${record.hypothesis}`)}</system-out>`]
      : []),
    '  </testsuite>',
  ];
}

/** A suite for each run, with a case for detection, alert, failover, each `must_deny` check and restore. */
export function junitOf(...results: Result[]): string {
  const suites = results.map((result) => ({
    result,
    cases: 'verdict' in result ? casesOf(result) : casesNotRun(result),
  }));
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites ${attributes({ name: 'smith', ...totalsOf(suites.flatMap(({ cases }) => cases)) })}>`,
    ...suites.flatMap(({ result, cases }) => suiteXml(result, cases)),
    '</testsuites>',
    '',
  ].join('\n');
}
