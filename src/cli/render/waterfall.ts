// This module draws the path of an alert in the terminal, as a waterfall with the SLA as a line through it.

import type { AlertPath } from '../../domain/alert-path/path.js';
import { pathNotes, type Step, stepWords, waterfallOf } from '../../domain/alert-path/waterfall.js';
import { oneLine, seconds } from '../../domain/text.js';
import { paint, wrap } from './screen.js';

/** With the labels, a row fits 80 columns. */
const CELLS = 20;
const NAME_WIDTH = 17;

function bar({ from, to, reached }: Step, length: number, slaSeconds: number, isTimed: boolean): string {
  const cellOf = (at: number): number => Math.min(CELLS - 1, Math.floor((at / length) * CELLS));
  const deadline = cellOf(slaSeconds);
  const cells = Array.from({ length: CELLS }, (_, cell) => {
    if (cell < cellOf(from) || cell > cellOf(to)) return paint.dim(cell === deadline ? '│' : '·');
    if (!reached) return paint.red('░');
    return isTimed && to > slaSeconds && cell >= deadline ? paint.red('█') : '█';
  });
  return cells.join('');
}

export function waterfallLines(path: AlertPath, slaSeconds: number): string[] {
  const waterfall = waterfallOf(path, slaSeconds);
  const notes = pathNotes(path).map((note) => wrap(note, 0));
  if (!waterfall || !path.rule) return notes;
  const { steps, resolved, length } = waterfall;
  const rows = [...steps, ...(resolved ? [resolved] : [])].map((step) => {
    const { took, at } = stepWords(step);
    const drawn = bar(step, length, slaSeconds, step !== resolved);
    return `${step.name.padEnd(NAME_WIDTH)}${drawn} ${at.padStart(7)} ${took.padStart(8)}  ${paint.dim(step.note)}`.trimEnd();
  });
  return [
    `${paint.bold(`Path of ${oneLine(path.rule.name)}`)} ${paint.dim(`(│ is the SLA, ${seconds(slaSeconds)})`)}`,
    ...rows,
    ...notes,
  ];
}
