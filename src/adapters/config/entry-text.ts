// This module writes a registry entry as text, in each style that a list of targets can have.
import { Document, visit } from 'yaml';
import { oneLine } from '../../domain/text.js';

/** A key of an entry, with the comment that goes above it. */
export interface Line {
  key: string;
  value: unknown;
  comment?: string;
}

export const entryOf = (lines: Line[]): Record<string, unknown> =>
  Object.fromEntries(lines.map(({ key, value }) => [key, value]));

const commentOf = ({ comment }: Line): string[] => (comment ? [`# ${oneLine(comment)}`] : []);

function blockOf({ key, value }: Line): string[] {
  // Older parsers take `no` and `on` for booleans, and other tools read the registry too.
  const document = new Document({ [key]: value }, { compat: 'yaml-1.1' });
  visit(document, { Map: (_, map, path) => void (map.flow = path.length > 3) });
  return document.toString({ lineWidth: 0, singleQuote: true }).trimEnd().split('\n');
}

/** The entry as an item of a list with dashes. `dash` holds the spaces before and after it. */
export function blockEntry(lines: Line[], dash: string): string[] {
  const indent = ' '.repeat(dash.length);
  const text = lines.flatMap((line) => [...commentOf(line), ...blockOf(line)]);
  return text.map((line, index) => (index === 0 ? dash : indent) + line);
}

/** The entry as an item of a list in brackets. */
export function flowEntry(lines: Line[]): string[] {
  const text = lines.flatMap((line) => [...commentOf(line), `${line.key}: ${JSON.stringify(line.value)},`]);
  return ['{', ...text.map((line) => `  ${line}`), '}'];
}

/** JSON has no comments. */
export const jsonEntry = (lines: Line[]): string[] => JSON.stringify(entryOf(lines), null, 2).split('\n');
