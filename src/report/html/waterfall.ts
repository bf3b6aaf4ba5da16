// This module draws the path of an alert in the report, as a waterfall with the SLA as a line through it.

import type { Diagnosis } from '../../domain/alert-path/cause.js';
import type { AlertPath } from '../../domain/alert-path/path.js';
import { pathNotes, type Step, stepWords, waterfallOf } from '../../domain/alert-path/waterfall.js';
import { seconds } from '../../domain/text.js';
import { type Markup, markup, percent } from './html.js';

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
