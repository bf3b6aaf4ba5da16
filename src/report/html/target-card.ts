// This module draws each target's card in the report: its standing, its trends and as many of its runs as have room.

import { peopleWords } from '../../approvals/statements.js';
import { NOT_RESTORED, verdictText } from '../../claims/summary.js';
import { pathOf } from '../../evidence/alert-path-schema.js';
import { hasTimeline, type RunRecord, type StoredRecord, type Verdict } from '../../evidence/record.js';
import { summaryOf } from '../../evidence/standing.js';
import { reasonsOf } from '../../findings/finding-status.js';
import { diagnosisOf } from '../../rules/path/diagnosis.js';
import { groupBy } from '../../shared/group.js';
import { minuteOf, plural } from '../../shared/text.js';
import type { Refusal, ReportedRun, ReportedTarget } from '../model.js';
import {
  rejudgedWords,
  factsOf,
  furtherResults,
  shownStanding,
  type ShownStanding,
  signalWords,
  STANDING_WORDS,
} from '../report-words.js';
import { badge, icon, type Markup, markup, type Sign } from './html.js';
import { fitting, leftOut, ROOM } from './room.js';
import { drawTrend, drawWaterfall } from './sla-charts.js';
import { drawTimeline, TIMELINE_KEY } from './timeline-chart.js';

export const STANDING_SIGNS: Record<ShownStanding, Sign> = {
  proven: 'good',
  blind: 'bad',
  late: 'warn',
  stale: 'stale',
  inconclusive: 'unsure',
  never_tested: 'none',
  not_enrolled: 'none',
};
const VERDICT_SIGNS: Record<Verdict, Sign> = { PASS: 'good', FAIL: 'bad', ABORTED: 'unsure' };

/** In a longer report, only each target's latest run starts unfolded. */
const MAX_UNFOLDED_RUNS = 30;

export const targetAnchor = (id: string): string => `control-${encodeURIComponent(id.replace(/\p{Cs}/gu, ''))}`;
export const runAnchor = (path: string): string => `run-${path.replace(/^.*\/|\.json$/g, '').replace(/[^\w.-]/g, '_')}`;

function provenance(record: RunRecord): string {
  const { restored_by, inject_action, restore_action } = record;
  return [
    `${inject_action}, then ${restore_action}`,
    ...peopleWords(record),
    restored_by && restored_by !== 'workflow' && `restored by ${restored_by}`,
  ]
    .filter(Boolean)
    .join(' · ');
}

function runBody(record: StoredRecord): Markup {
  if (hasTimeline(record)) {
    const path = pathOf(record);
    const waterfall = path && drawWaterfall(path, record.rules.alert_sla_seconds, diagnosisOf(record));
    const results = furtherResults(record).map((result) => markup`<p class="note">${result}</p>`);
    return markup`${drawTimeline(record)}${waterfall}${results}<p class="note">${provenance(record)}</p>`;
  }
  const { detection, alert } = record;
  return markup`<p>Detection: ${signalWords(detection)}. Alert: ${signalWords(alert)}. The record holds no timeline to draw.</p>`;
}

function runBlock(run: ReportedRun, open: boolean): Markup {
  const { path, record } = run;
  const rejudged = rejudgedWords(run);
  const { verdict, remarks } = reasonsOf(record);
  return markup`
    <details class="run" id="${runAnchor(path)}"${open && markup` open`}>
      <summary>
        ${record.restore_confirmed === false ? badge('bad', NOT_RESTORED) : badge(VERDICT_SIGNS[record.verdict], record.verdict)}
        <time>${minuteOf(record.timestamp)}</time>
        <span>
          ${record.restore_confirmed === false && `After ${record.verdict}. `}${verdict}
          ${rejudged && markup` <b class="warn">${icon('warn')}${rejudged}</b>`}
        </span>
      </summary>
      ${runBody(record)}
      ${remarks && markup`<p class="note">${remarks}</p>`}
      <p class="note"><code>${path}</code></p>
    </details>`;
}

/** One line for each gate, since a schedule can be refused for the same reason every day. */
function refusalLines(refusals: Refusal[]): Markup[] {
  return [...groupBy(refusals, ({ gate }) => gate).values()].flatMap(([latest, ...earlier]) =>
    latest
      ? markup`
        <p class="refusal">
          ${badge('none', latest.outcome.toUpperCase())}
          <time>${minuteOf(latest.at)}</time>
          <span><code>${latest.gate}</code> ${latest.reason}${earlier.length > 0 && markup` (${earlier.length + 1} times)`}</span>
        </p>`
      : [],
  );
}

function runTally(runs: ReportedRun[]): string {
  const byResult = groupBy(runs, ({ record }) => (record.restore_confirmed === false ? NOT_RESTORED : record.verdict));
  return `${plural(runs.length, 'run')}: ${[...byResult].map(([result, { length }]) => `${length} ${result}`).join(', ')}.`;
}

function card(target: ReportedTarget, body: Markup): Markup {
  const standing = shownStanding(target);
  return markup`
    <article id="${targetAnchor(target.id)}">
      <header>
        <h3>${target.id}</h3>
        ${badge(STANDING_SIGNS[standing], STANDING_WORDS[standing].name)}
        <p class="note">${factsOf(target).join(' · ')}</p>
      </header>
      ${target.about && markup`<blockquote>${target.about.hypothesis}</blockquote>`}
      ${body}
    </article>`;
}

function fullBody({ why, trends, runs, refusals }: ReportedTarget, drawnRuns: Markup[]): Markup {
  // One point makes no trend, and its run's timeline shows it better.
  const drawn = trends.filter(({ points }) => points.length > 1);
  const repeatsLatestRun = runs[0] && why === summaryOf(runs[0].record);
  const earlier = runs.length - drawnRuns.length;
  return markup`
    ${!repeatsLatestRun && markup`<p>${why}</p>`}
    ${drawn.length > 0 && markup`<div class="trends">${drawn.map(drawTrend)}</div>`}
    ${drawnRuns}
    ${earlier > 0 && markup`<p class="note left-out">${runTally(runs)} Not drawn here: ${plural(earlier, 'earlier run')}.</p>`}
    ${refusalLines(refusals)}`;
}

function briefBody({ why, runs, refusals }: ReportedTarget): Markup {
  const latest = runs[0]?.record;
  const counts = [
    ...(latest ? [runTally(runs), `Latest: ${verdictText(latest)}, ${minuteOf(latest.timestamp)}.`] : []),
    ...(refusals.length > 0 ? [`${plural(refusals.length, 'refusal')}.`] : []),
  ];
  return markup`<p>${why}</p><p class="note">${counts.join(' ')}</p>`;
}

/** The worst targets come first, so they are the ones drawn in full. `drawnRuns` holds the paths of the runs drawn. */
export function targetCards(targets: ReportedTarget[]): { cards: Markup; drawnRuns: Set<string> } {
  const total = targets.reduce((sum, { runs }) => sum + runs.length, 0);
  // The rest of the room is for the cards themselves and their trends.
  const roomOfRun = (ROOM.fullCards * 0.6) / total;
  const drawnRuns = new Set<string>();
  const full = fitting(targets, ROOM.fullCards, (target) => {
    const { runs } = target;
    const { drawn } = fitting(runs, roomOfRun * runs.length, (run) => {
      drawnRuns.add(run.path);
      return runBlock(run, total <= MAX_UNFOLDED_RUNS || run === runs[0]);
    });
    return card(target, fullBody(target, drawn));
  });
  const brief = fitting(full.left, ROOM.briefCards, (target) => card(target, briefBody(target)));
  const shortened =
    (drawnRuns.size < total || full.left.length > 0) &&
    markup`<p class="shortened">To stay small, this page draws ${drawnRuns.size} of ${plural(total, 'run')}: the latest of each target, with the worst targets first, until the room is used up. Every count is of all the runs. For more drawings, shorten the period with <code>--since</code> or <code>--quarter</code>. <code>smith report --json</code> has every run.</p>`;
  return {
    cards: markup`${shortened}${total > 0 && TIMELINE_KEY}${full.drawn}${brief.drawn}${leftOut(brief.left, 'more target')}`,
    drawnRuns,
  };
}
