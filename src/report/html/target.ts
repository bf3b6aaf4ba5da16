// This module draws one target's card in the report: its standing, its trends and each of its runs.

import { diagnosisOf, pathOf } from '../../domain/alert-path/trials.js';
import { peopleWords } from '../../domain/approval/people.js';
import { minuteOf } from '../../domain/day.js';
import { summaryOf } from '../../domain/evidence/standing.js';
import { groupBy } from '../../domain/group.js';
import { hasTimeline, type RunRecord, type StoredRecord, type Verdict } from '../../domain/record.js';
import { NOT_RESTORED } from '../../domain/summary.js';
import type { Refusal, ReportedRun, ReportedTarget } from '../model.js';
import { reasonsOf } from '../reasons.js';
import {
  doubtWords,
  factsOf,
  furtherResults,
  shownStanding,
  type ShownStanding,
  signalWords,
  STANDING_WORDS,
} from '../words.js';
import { type Markup, markup } from './html.js';
import { badge, icon, type Sign } from './symbols.js';
import { drawTimeline } from './timeline.js';
import { drawTrend } from './trend-chart.js';
import { drawWaterfall } from './waterfall.js';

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
  const doubt = doubtWords(run);
  const { verdict, remarks } = reasonsOf(record);
  return markup`
    <details class="run" id="${runAnchor(path)}"${open && markup` open`}>
      <summary>
        ${record.restore_confirmed === false ? badge('bad', NOT_RESTORED) : badge(VERDICT_SIGNS[record.verdict], record.verdict)}
        <time>${minuteOf(record.timestamp)}</time>
        <span>
          ${record.restore_confirmed === false && `After ${record.verdict}. `}${verdict}
          ${doubt && markup` <b class="warn">${icon('warn')}${doubt}</b>`}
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

export function targetCard(target: ReportedTarget, openEveryRun: boolean): Markup {
  const { id, why, about, trends, runs, refusals } = target;
  const standing = shownStanding(target);
  // One point makes no trend, and its run's timeline shows it better.
  const drawn = trends.filter(({ points }) => points.length > 1);
  const repeatsLatestRun = runs[0] && why === summaryOf(runs[0].record);
  return markup`
    <article id="${targetAnchor(id)}">
      <header>
        <h3>${id}</h3>
        ${badge(STANDING_SIGNS[standing], STANDING_WORDS[standing].name)}
        <p class="note">${factsOf(target).join(' · ')}</p>
      </header>
      ${about && markup`<blockquote>${about.hypothesis}</blockquote>`}
      ${!repeatsLatestRun && markup`<p>${why}</p>`}
      ${drawn.length > 0 && markup`<div class="trends">${drawn.map(drawTrend)}</div>`}
      ${runs.map((run, index) => runBlock(run, openEveryRun || index === 0))}
      ${refusalLines(refusals)}
    </article>`;
}
