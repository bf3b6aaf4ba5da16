// This module draws the screens of a run: its gates, and its result.

import { diagnosisOf } from '../../domain/alert-path/trials.js';
import { describeFollowUps } from '../../domain/evidence/follow-up.js';
import type { RunRecord } from '../../domain/record.js';
import type { Preflight, Recorded, TurnedAway } from '../../domain/run.js';
import { cardFacts, resultFacts, verdictText } from '../../domain/summary.js';
import { judge } from '../../domain/verdict/judge.js';
import { fields, mark, paint, screen, verdictCell, warning, wrap } from './screen.js';
import { waterfallLines } from './waterfall.js';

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
      record.env === 'staging' &&
      'Staging passed: consider its prod twin.',
  ].filter((step) => typeof step === 'string');
}

function pathLines(record: RunRecord): string[] {
  if (!record.alert_path) return [];
  const { what = [], fixes = [] } = diagnosisOf(record) ?? {};
  const diagnosis = fields([
    ['Cause', what.join(' ')],
    ['Fix', fixes.join(' ')],
  ]);
  return [...waterfallLines(record.alert_path, record.rules.alert_sla_seconds), ...diagnosis];
}

export function summaryScreen(outcome: Recorded): string {
  const { record } = outcome;
  return screen(
    'Experiment Complete',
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
