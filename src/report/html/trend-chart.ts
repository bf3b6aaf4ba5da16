// This module draws a signal's times against its SLA, across a target's runs.
import { dayOf } from '../../domain/day.js';
import type { Trend, TrendPoint } from '../trend.js';
import { pointWords, SIGNAL_NAMES } from '../words.js';
import { type Markup, markup, percent } from './html.js';
import { icon } from './symbols.js';

const FLOOR_Y = 62;
const SLA_Y = 22;
const TOP_Y = 9;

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
export function drawTrend({ signal, points, warning }: Trend): Markup {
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
      <figcaption><b>${SIGNAL_NAMES[signal]}</b> <span>latest: ${latest && pointWords(latest)}</span></figcaption>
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
