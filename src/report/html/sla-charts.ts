// This module draws times against an SLA: a signal's trend across a target's runs, and the path of one alert as a
// waterfall.

import type { AlertPath } from '../../evidence/alert-path-schema.js';
import type { Diagnosis } from '../../rules/path/diagnosis.js';
import { pathNotes, type Step, stepWords, waterfallOf } from '../../rules/path/waterfall.js';
import { dayOf, seconds } from '../../shared/text.js';
import { pointWords, SIGNAL_NAMES } from '../report-words.js';
import type { Trend, TrendPoint } from '../trend.js';
import { icon, type Markup, markup, percent } from './html.js';

const FLOOR_Y = 62;
const SLA_Y = 22;
const TOP_Y = 9;
/** More would run into each other. */
const MAX_POINTS = 60;

/** Height is the share of the SLA that was used, so runs under different SLAs compare. */
function heightOf({ elapsed_s, sla_s }: TrendPoint): number {
  return elapsed_s === null ? TOP_Y : Math.max(TOP_Y, Math.round(FLOOR_Y - (elapsed_s / sla_s) * (FLOOR_Y - SLA_Y)));
}

function dot(point: TrendPoint, x: string): Markup {
  const { timestamp, elapsed_s, sla_s } = point;
  const title = markup`<title>${dayOf(timestamp)}: ${pointWords(point)}</title>`;
  if (elapsed_s !== null && elapsed_s <= sla_s)
    return markup`<circle cx="${x}" cy="${heightOf(point)}" r="3.5">${title}</circle>`;
  const sign = elapsed_s === null ? 'bad' : 'warn';
  return markup`<use class="${sign}" href="#${sign}" x="${x}" y="${heightOf(point)}">${title}</use>`;
}

/** For two points or more. */
export function drawTrend({ signal, points: all, warning }: Trend): Markup {
  const points = all.slice(-MAX_POINTS);
  const some = all.length > MAX_POINTS && `last ${MAX_POINTS} of ${all.length} runs · `;
  const [first, latest] = [points[0], points.at(-1)];
  const xOf = (index: number): string => percent(0.14 + (0.74 * index) / (points.length - 1));
  const links = points.map((point, index) => {
    const before = points[index - 1];
    return (
      before &&
      markup`<line class="link" x1="${xOf(index - 1)}" y1="${heightOf(before)}" x2="${xOf(index)}" y2="${heightOf(point)}"/>`
    );
  });
  return markup`
    <figure class="trend">
      <figcaption><b>${SIGNAL_NAMES[signal]}</b> <span>${some}latest: ${latest && pointWords(latest)}</span></figcaption>
      <svg role="img" aria-label="Oldest first: ${points.map(pointWords).join(', ')}">
        <line class="floor" x2="100%" y1="${FLOOR_Y}" y2="${FLOOR_Y}"/>
        <line class="limit" x2="100%" y1="${SLA_Y}" y2="${SLA_Y}"/>
        <text y="${SLA_Y - 5}">SLA</text>
        <text class="centred" x="${xOf(0)}" y="${FLOOR_Y + 14}">${first && dayOf(first.timestamp)}</text>
        <text class="centred" x="${xOf(points.length - 1)}" y="${FLOOR_Y + 14}">${latest && dayOf(latest.timestamp)}</text>
        ${links}${points.map((point, index) => dot(point, xOf(index)))}
      </svg>
      ${warning && markup`<p class="warn">${icon('warn')}${warning}</p>`}
    </figure>`;
}

/** Room on the right, so that a line or a bar at the very end stays in view. */
const MARGIN = 1.03;

function stepRow(step: Step, place: (seconds: number) => number, slaSeconds: number, isTimed: boolean): Markup {
  const { name, from, to, reached, note } = step;
  const { took, at } = stepWords(step);
  const bar = (stroke: string, start: number, end: number): Markup =>
    markup`<rect class="${stroke}" x="${percent(place(start))}" y="6" width="${percent(Math.max(place(end - start), 0.005))}" height="12" rx="2"/>`;
  const isLate = isTimed && to > slaSeconds;
  const deadline = percent(place(slaSeconds));
  return markup`
    <div class="lane step">
      <span>${name}${note && markup` <code>${note}</code>`}</span>
      <svg aria-hidden="true">
        <line class="guide" x2="100%" y1="12" y2="12"/>
        ${bar(reached ? (isTimed ? 'stage' : 'restore') : 'unknown', from, isLate ? Math.max(from, slaSeconds) : to)}
        ${isLate && bar('overdue', Math.max(from, slaSeconds), to)}
        <line class="deadline" x1="${deadline}" x2="${deadline}" y2="100%"/>
      </svg>
      <span class="result ${!reached ? 'bad' : isLate && 'warn'}">${at} <small>${took}</small></span>
    </div>`;
}

export function drawWaterfall(path: AlertPath, slaSeconds: number, diagnosis: Diagnosis | undefined): Markup {
  const waterfall = waterfallOf(path, slaSeconds);
  const notes = pathNotes(path);
  const words = markup`
    ${diagnosis && markup`<p class="cause">${diagnosis.what.join(' ')} <b>${diagnosis.fixes.join(' ')}</b></p>`}
    ${notes.length > 0 && markup`<p class="note">${notes.join(' ')}</p>`}`;
  if (!waterfall) return words;
  const { steps, resolved, length } = waterfall;
  const place = (at: number): number => at / (length * MARGIN);
  return markup`
    <figure class="waterfall">
      <figcaption><b>Path of ${path.rule?.name}</b> <span class="note">Time since the fault. The line is the SLA, ${seconds(slaSeconds)}.</span></figcaption>
      ${steps.map((step) => stepRow(step, place, slaSeconds, true))}
      ${resolved && stepRow(resolved, place, slaSeconds, false)}
      ${words}
    </figure>`;
}
