import { escapeXml } from '../markup.js';
import { hasTimeline, type SignalResult, type StoredRecord } from '../record.js';
import type { TurnedAway } from '../run.js';
import { seconds } from '../text.js';
import type { IssueKind } from '../verdict/issues.js';
import { judge } from '../verdict/judge.js';

interface TestCase {
  name: string;
  seconds?: number | null;
  /** Absent when the case passed. An `error` is a question that the run left open. */
  result?: { tag: 'failure' | 'error' | 'skipped'; type: string; message: string };
}

const FAILURES: Record<'detection' | 'alert' | 'failover' | 'restore', IssueKind[]> = {
  detection: ['detection_late', 'detection_missing'],
  alert: ['alert_late', 'alert_missing'],
  failover: ['failover_broken', 'blast_radius_exceeded', 'failed_open'],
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
  return [
    signal('detection', record.detection),
    signal('alert', record.alert),
    { name: 'failover', result: judged('failover') ?? failover() },
    { name: 'restore', result: judged('restore') ?? restore() },
  ];
}

function casesNotRun({ outcome, gate, reason }: TurnedAway): TestCase[] {
  const message = `The run was ${outcome} (${gate}): ${reason}`;
  return Object.keys(FAILURES).map((name) => ({ name, result: { tag: 'error', type: outcome, message } }));
}

const attributes = (values: Record<string, string | number | undefined>): string =>
  Object.entries(values)
    .flatMap(([name, value]) => (value === undefined ? [] : [`${name}="${escapeXml(String(value))}"`]))
    .join(' ');

function caseXml(suite: string, { name, seconds: time, result }: TestCase): string[] {
  const open = `    <testcase ${attributes({ classname: suite, name, time: time ?? 0 })}`;
  if (!result) return [`${open}/>`];
  const { tag, type, message } = result;
  const detail = attributes({ type: tag === 'skipped' ? undefined : type, message });
  return [`${open}>`, `      <${tag} ${detail}>${escapeXml(message)}</${tag}>`, '    </testcase>'];
}

/** A JUnit report with one case each for detection, alert, failover and restore. Only a PASS is green. */
export function junitOf(outcome: StoredRecord | TurnedAway): string {
  const record = 'verdict' in outcome ? outcome : undefined;
  const cases = 'verdict' in outcome ? casesOf(outcome) : casesNotRun(outcome);
  const count = (tag: string): number => cases.filter(({ result }) => result?.tag === tag).length;
  const totals = { tests: cases.length, failures: count('failure'), errors: count('error') };
  const name = `smith.${outcome.target}`;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites ${attributes({ name: 'smith', ...totals })}>`,
    `  <testsuite ${attributes({ name, ...totals, skipped: count('skipped'), timestamp: record?.timestamp })}>`,
    ...cases.flatMap((testCase) => caseXml(name, testCase)),
    ...(record
      ? [`    <system-out>${escapeXml(`${record.verdict}. Hypothesis: ${record.hypothesis}`)}</system-out>`]
      : []),
    '  </testsuite>',
    '</testsuites>',
    '',
  ].join('\n');
}
