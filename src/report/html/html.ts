// This module builds HTML from templates that escape every value, and holds the shapes that the report's drawings
// share.

import { escapeXml } from '../../shared/markup.js';

/** Markup that is safe to put in a page. Only `markup` makes it, so no text gets there unescaped. */
export interface Markup {
  readonly source: string;
}

type Part = Markup | string | number | false | null | undefined | Part[];

function sourceOf(part: Part): string {
  if (typeof part === 'string') return escapeXml(part);
  if (typeof part === 'number') return String(part);
  if (Array.isArray(part)) return part.map(sourceOf).join('');
  return part ? part.source : '';
}

const unindented = new WeakMap<TemplateStringsArray, string[]>();

/** A template tag that escapes every value, and drops the template's own line breaks and indentation. */
export function markup(template: TemplateStringsArray, ...parts: Part[]): Markup {
  let pieces = unindented.get(template);
  if (!pieces) {
    pieces = template.map((piece) => piece.replace(/\n\s*/g, ''));
    unindented.set(template, pieces);
  }
  return { source: pieces.reduce((source, piece, index) => source + piece + sourceOf(parts[index]), '') };
}

export const percent = (fraction: number): string => `${Math.round(fraction * 1000) / 10}%`;

/** Each has a shape of its own, so that none depends on its colour. */
export type Sign = 'good' | 'bad' | 'warn' | 'stale' | 'unsure' | 'none';

/** Drawn once, around the origin, and used all over the page. */
export const SYMBOLS = markup`
  <svg class="defs" aria-hidden="true"><defs>
    <g id="good"><circle r="8"/><path class="cut" d="M-3.6 .2l2.5 2.6l4.7-5.4"/></g>
    <g id="bad"><rect x="-7.5" y="-7.5" width="15" height="15" rx="2.5"/><path class="cut" d="M-3-3l6 6m0-6l-6 6"/></g>
    <g id="warn"><path d="M0-8.5L9 7.5H-9z"/><path class="cut" d="M0-2.5v4m0 3.2v.1"/></g>
    <g id="stale"><path class="line" d="M0-7a7 7 0 1 0 .01 0M0-3.5V.5l2.8 1.6"/></g>
    <g id="unsure"><path d="M0-9L9 0L0 9L-9 0z"/><path class="cut" d="M-3 0h6"/></g>
    <g id="none"><circle class="line" r="7" stroke-dasharray="2.2 3.3"/></g>
    <pattern id="overdue" width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">
      <rect class="bad" width="2.5" height="6"/>
    </pattern>
  </defs></svg>`;

export const icon = (sign: Sign): Markup =>
  markup`<svg class="icon ${sign}" viewBox="-9 -9 18 18" aria-hidden="true"><use href="#${sign}"/></svg>`;

export const badge = (sign: Sign, label: string): Markup => markup`<b class="badge ${sign}">${icon(sign)}${label}</b>`;
