// This module holds the parts that every screen is made of. They clean the text that they are given, so nothing from a
// registry or a source can repaint a terminal.
import picocolors from 'picocolors';
import type { Verdict } from '../evidence/record.js';
import { oneLine } from '../shared/text.js';

const wantsColour =
  !process.env.NO_COLOR &&
  process.env.TERM !== 'dumb' &&
  process.stdout.isTTY === true &&
  process.stderr.isTTY === true;
export const paint = picocolors.createColors(wantsColour);

const WIDTH = Math.min(process.stdout.columns || 100, 100);
const RULE = paint.dim('─'.repeat(Math.min(WIDTH, 78)));

/** A heading between rules, and sections with a blank line between them. Empty sections are left out. */
export function screen(title: string, ...sections: string[][]): string {
  const body = sections.filter((lines) => lines.length > 0).map((lines) => lines.join('\n'));
  return [RULE, paint.bold(`🕴️ Smith — ${oneLine(title)}`), RULE, body.join('\n\n'), RULE].join('\n');
}

export const mark = (passed: boolean): string => (passed ? paint.green('[✓]') : paint.red('[✗]'));
export const warning = (text: string): string => `${paint.yellow('[!]')} ${wrap(text, 4)}`;

export const verdictCell = (verdict: Verdict, text: string = verdict): Cell => ({
  text,
  colour: { PASS: paint.green, FAIL: paint.red, ABORTED: paint.yellow }[verdict],
});

/** Cleans text and, on a terminal, folds it to start each further line at column `indent`. */
export function wrap(text: string, indent: number): string {
  const clean = oneLine(text);
  if (!process.stdout.isTTY) return clean;
  const room = Math.max(WIDTH - indent - 1, 30);
  const lines = clean.match(new RegExp(`\\S.{0,${room - 1}}(?= |$)|\\S+`, 'g')) ?? [];
  return lines.join(`\n${' '.repeat(indent)}`);
}

/** A cell is cleaned first and coloured afterwards, so that users' text cannot carry escape codes. */
export type Cell = string | { text: string; colour: (text: string) => string };

const textOf = (cell: Cell): string => (typeof cell === 'string' ? cell : cell.text);
const coloured = (cell: Cell, text: string): string => (typeof cell === 'string' ? text : cell.colour(text));

/** Labelled values in two columns. Rows with no value are left out. */
export function fields(rows: [label: string, value: Cell | null | undefined][]): string[] {
  const width = Math.max(...rows.map(([label]) => label.length)) + 2;
  return rows.flatMap(([label, value]) =>
    value ? [paint.dim(label.padEnd(width)) + coloured(value, wrap(textOf(value), width))] : [],
  );
}

export function table(headings: string[], rows: Cell[][]): string[] {
  const all = [headings.map((text): Cell => ({ text, colour: paint.dim })), ...rows];
  const widths = headings.map((_, column) => Math.max(...all.map((row) => oneLine(textOf(row[column] ?? '')).length)));
  return all.map((row) =>
    row
      .map((cell, column) =>
        coloured(cell, oneLine(textOf(cell)).padEnd(column < row.length - 1 ? (widths[column] ?? 0) : 0)),
      )
      .join('  '),
  );
}
