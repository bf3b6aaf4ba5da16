// This module draws a run for the terminal: its gates, its result and its recovery.

import { wordedFor } from '../claims/drill.js';
import { judge } from '../claims/judge.js';
import { cardFacts, resultFacts, titleOf, verdictText } from '../claims/summary.js';
import { pathsOf } from '../evidence/alert-path-schema.js';
import type { RunRecord } from '../evidence/record.js';
import { describeFollowUps } from '../findings/finding-text.js';
import { fields, mark, paint, screen, verdictCell, warning, wrap } from '../platform/screen.js';
import { diagnosisOf } from '../rules/path/diagnosis.js';
import { waterfallLines } from '../rules/path/waterfall.js';
import type { Preflight, Recorded, TurnedAway } from './run-request.js';

const GATE_WIDTH = 16;

export function preflightScreen({ target, card, gates, refusal }: Preflight, mode: 'DRY RUN' | 'LIVE'): string {
  const lines = gates.flatMap((gate) => [
    `${mark(gate.passed)} ${gate.gate.padEnd(GATE_WIDTH)}${wrap(gate.detail, GATE_WIDTH + 4)}`,
    ...(gate.warning ? [warning(gate.warning)] : []),
  ]);
  const title = `Preflight: ${target}${card ? ` [${card.env}]` : ''} (${mode})`;
  if (refusal) return screen(title, lines, [paint.red(`Refused at ${refusal.gate}. Nothing was injected.`)]);
  const ending = mode === 'DRY RUN' ? [`Nothing was run, sent or written. To run it: smith run ${target}`] : [];
  return screen(title, lines, fields(cardFacts(card)), ending);
}

export const turnedAwayText = ({ outcome, gate, reason }: TurnedAway): string =>
  `${mark(false)} ${wrap(`${outcome === 'declined' ? '' : `Refused at ${gate}. `}${reason} Nothing was injected.`, 4)}`;

function nextSteps({ record, record_path, finding_path }: Recorded): string[] {
  const { severity, suggested_next } = judge(record.timeline, record.rules);
  return [
    record.restore_confirmed === false && 'Check the target now, then run "smith recover". The kill switch is engaged.',
    `Commit ${[record_path, ...(finding_path ? [finding_path] : [])].join(', ')} and review-resilience/smith/audit.jsonl.`,
    severity &&
      `Route the ${severity} finding to ${record.owner}. Suggested follow-up: ${describeFollowUps(suggested_next)}.`,
    record.verdict === 'PASS' &&
      record.restore_confirmed &&
      !record.drill &&
      record.env === 'staging' &&
      'Staging passed: consider its prod twin.',
  ].filter((step) => typeof step === 'string');
}

function pathLines(record: RunRecord): string[] {
  if (!record.alert_path) return record.alert_path_unknown ? [wrap(record.alert_path_unknown, 0)] : [];
  const { what = [], fixes = [] } = diagnosisOf(record) ?? {};
  const diagnosis = fields([
    ['Cause', what.join(' ')],
    ['Fix', fixes.join(' ')],
  ]);
  const drawn = pathsOf(record).flatMap((path) => waterfallLines(path, record.rules.alert_sla_seconds));
  return [...drawn.map((line) => wordedFor(record.rules, line)), ...diagnosis];
}

export function summaryScreen(outcome: Recorded): string {
  const { record } = outcome;
  return screen(
    `${titleOf(record)} Complete`,
    fields([
      ['Target', `${record.target} [${record.env}]`],
      ['Hypothesis', record.hypothesis],
      ['Verdict', verdictCell(record.restore_confirmed === false ? 'FAIL' : record.verdict, verdictText(record))],
      ...record.reasons.map((reason): [string, string] => ['', reason]),
      ...resultFacts(record),
      ['Record', outcome.record_path],
      ['Finding', outcome.finding_path ?? 'none'],
    ]),
    pathLines(record),
    [paint.bold('Next'), ...nextSteps(outcome).map((step) => `- ${wrap(step, 2)}`)],
  );
}
