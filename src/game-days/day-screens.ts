// This module draws a game day for the terminal: its plan, its progress and its summary table.
import type { SignalResult } from '../evidence/record.js';
import { type Cell, fields, mark, paint, screen, table, verdictCell, warning, wrap } from '../platform/screen.js';
import { howToApprove, quoted } from '../run/progress-screens.js';
import { type GateResult, longestRunMs, type Outcome, type TurnedAway } from '../run/run-request.js';
import type { TargetCard } from '../shared/target.js';
import { oneLine, plural, seconds } from '../shared/text.js';
import { approvalWords, dayAnnouncement, hoursAndMinutes, tally, turnWords } from './day-words.js';
import { type Day, type DayStatus, longestDayMs, type LostRun, type Planned, type Turn } from './day.js';

/** One target, as a dry run of it alone gives it. */
export type DayPreview =
  { outcome: 'ready'; target: string; gates: GateResult[]; card: TargetCard; if_passed?: string } | TurnedAway;

export const NOTHING_DUE = `${mark(true)} Nothing is due, so there is nothing to run.`;

const HEADINGS = ['#', 'Target', 'Env', 'Blast radius', 'Fault', 'At most'];

const planRow = ({ target, card }: Planned, index: number): Cell[] => [
  String(index + 1),
  target,
  ...(card ? [card.env, card.blast_radius, card.inject_action, hoursAndMinutes(longestRunMs(card))] : ['', '', '', '']),
];

const planFields = (plan: Planned[]): string[] =>
  fields([
    ['Longest time', `${hoursAndMinutes(longestDayMs(plan))} in all, if every fault and restore takes its longest`],
    ['Approval', approvalWords(plan)],
  ]);

function gatesCell(run: DayPreview | undefined): Cell {
  if (run?.outcome !== 'ready') return { text: `refused (${run?.gate})`, colour: paint.red };
  return { text: run.if_passed ? 'after its twin' : 'ready', colour: paint.green };
}

function gateNotes(run: DayPreview): string[] {
  if (run.outcome !== 'ready') return [`${mark(false)} ${wrap(`${run.target}: ${run.reason}`, 4)}`];
  return run.gates.flatMap((gate) => (gate.warning ? [warning(`${run.target}: ${gate.warning}`)] : []));
}

export const dayPreviewScreen = (plan: Planned[], runs: DayPreview[]): string =>
  screen(
    `Game day: ${plural(plan.length, 'target')} (DRY RUN)`,
    table(
      [...HEADINGS, 'Gates now'],
      plan.map((planned, index) => [...planRow(planned, index), gatesCell(runs[index])]),
    ),
    runs.flatMap(gateNotes),
    planFields(plan),
    ['Nothing was run, sent or written. Each run checks its gates again in its turn.'],
  );

export const dayPlanScreen = (plan: Planned[]): string =>
  screen(`Game day: ${plural(plan.length, 'target')} (LIVE)`, table(HEADINGS, plan.map(planRow)), planFields(plan));

function resultCell(turn: Turn): Cell {
  const { result } = turn;
  const text = turnWords(turn);
  if (result?.outcome === 'recorded' && result.restore_confirmed !== false) return verdictCell(result.verdict, text);
  return { text, colour: result ? paint.red : paint.dim };
}

/** What the day has done or is about to do, in order. Each run tells its own steps. */
export function dayNarration(status: DayStatus): string[] {
  const { id, link, plan, announced, phase, approved_by, turns, current } = status;
  if (plan.length === 0) return [];
  const step = (text: string): string => `${paint.cyan('→')} ${oneLine(text)}`;
  const turnLines = turns.flatMap((turn, index) => {
    const place = `${index + 1} of ${turns.length}: ${oneLine(turn.target)}`;
    const heading = turn.result || turn.run_id === current ? [`\n${paint.bold(place)}`] : [];
    return turn.result
      ? [...heading, `${mark(turnWords(turn) === 'PASS')} ${oneLine(turn.target)}: ${turnWords(turn)}`]
      : heading;
  });
  return [
    step(`Game day ${id}`),
    link && `  ${oneLine(link)}`,
    announced === 'slack' && step('Announced in Slack'),
    announced === 'printed_only' &&
      `${step('Slack is not set up, so the announcement is only printed')}\n${quoted(dayAnnouncement(plan))}`,
    phase === 'awaiting_approval' && step(`Waiting for one approval of the whole day: ${howToApprove(status)}`),
    approved_by && step(`Approved by ${approved_by}`),
    ...turnLines,
  ].filter((line) => typeof line === 'string');
}

const signalWords = ({ within_sla, elapsed_s }: SignalResult): string =>
  elapsed_s === null ? 'not seen' : `${seconds(elapsed_s)}${within_sla ? '' : ', late'}`;

function signalCells(outcome: Outcome | LostRun | undefined): string[] {
  if (outcome?.outcome !== 'recorded' || outcome.record.restore_confirmed === null) return [];
  const { detection, alert, failover, restore_confirmed } = outcome.record;
  const held = failover.held === null ? '' : failover.held ? 'held' : 'broke';
  return [signalWords(detection), signalWords(alert), held, restore_confirmed ? 'yes' : 'NO'];
}

function resultNotes({ target, result }: Turn, outcome: Outcome | LostRun | undefined): string[] {
  if (!result || !outcome || (outcome.outcome === 'recorded' && turnWords({ result }) === 'PASS')) return [];
  const why = outcome.outcome === 'recorded' ? outcome.record.reasons.join(' ') : outcome.reason;
  return [`${mark(false)} ${wrap(`${target}: ${why}`, 4)}`];
}

/** `outcomes` are in the order of the day's turns. */
export function daySummaryScreen({ turns, ending }: Day, outcomes: (Outcome | LostRun)[]): string {
  const recorded = outcomes.filter((outcome) => outcome.outcome === 'recorded');
  const findings = recorded.flatMap(({ record, finding_path }) => (finding_path ? [{ record, finding_path }] : []));
  const steps = [
    ...recorded.flatMap(({ record }) =>
      record.restore_confirmed === false
        ? [`Check ${record.target} now, then run "smith recover". The kill switch is engaged.`]
        : [],
    ),
    ...findings.map(({ record, finding_path }) => `Route ${finding_path} to ${record.owner}.`),
    ...(recorded.length > 0
      ? [
          `Commit review-resilience/smith/runs/${findings.length > 0 ? ', findings/' : ''} and review-resilience/smith/audit.jsonl.`,
        ]
      : []),
  ];
  return screen(
    `Game Day ${ending ? 'Ended' : 'Complete'}: ${tally(turns)}`,
    table(
      ['#', 'Target', 'Result', 'Detection', 'Alert', 'Failover', 'Restored'],
      turns.map((turn, index) => [String(index + 1), turn.target, resultCell(turn), ...signalCells(outcomes[index])]),
    ),
    [
      ...turns.flatMap((turn, index) => resultNotes(turn, outcomes[index])),
      ...(ending ? [warning(ending.reason)] : []),
    ],
    steps.length > 0 ? [paint.bold('Next'), ...steps.map((step) => `- ${wrap(step, 2)}`)] : [],
  );
}
