// This module builds HTML from templates that escape every value, so that what users and sources wrote stays text.
import { escapeXml } from '../../domain/markup.js';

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
