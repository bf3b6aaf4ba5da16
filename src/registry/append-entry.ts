// This module adds an entry to the bytes of a registry. It only ever inserts, at one place, because the file is
// reviewed and its layout and comments are its owners'. A YAML library would write the whole file again.

import {
  Document,
  isMap,
  isScalar,
  isSeq,
  type Pair,
  parseAllDocuments,
  type ParsedNode,
  visit,
  type YAMLMap,
  type YAMLSeq,
} from 'yaml';
import { decodeText, encodingOf } from '../platform/decode.js';
import { withPlainSpaces } from '../platform/yaml/yaml-file.js';
import { oneLine } from '../shared/text.js';

/** A key of an entry, with the comment that goes above it. */
export interface Line {
  key: string;
  value: unknown;
  comment?: string;
}

export const entryOf = (lines: Line[]): Record<string, unknown> =>
  Object.fromEntries(lines.map(({ key, value }) => [key, value]));

const commentOf = ({ comment }: Line): string[] =>
  comment ? comment.split('\n').map((line) => `# ${oneLine(line)}`) : [];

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
function flowEntry(lines: Line[]): string[] {
  const text = lines.flatMap((line) => [...commentOf(line), `${line.key}: ${JSON.stringify(line.value)},`]);
  return ['{', ...text.map((line) => `  ${line}`), '}'];
}

/** JSON has no comments. */
const jsonEntry = (lines: Line[]): string[] => JSON.stringify(entryOf(lines), null, 2).split('\n');

/** `text` has `\n` line ends. */
interface Insertion {
  at: number;
  text: string;
}

const lineStart = (text: string, offset: number): number => text.slice(0, offset).lastIndexOf('\n') + 1;
const indentAt = (text: string, offset: number): string => /^ */.exec(text.slice(lineStart(text, offset)))?.[0] ?? '';

function insertLines(text: string, at: number, lines: string[]): Insertion {
  return { at, text: `${at === lineStart(text, at) ? '' : '\n'}${lines.join('\n')}\n` };
}

/** The start of whatever follows `offset` at the top level, leaving the comments above a key with that key. */
function endOfSection(text: string, offset: number, nextKey: ParsedNode | undefined): number {
  if (!nextKey) {
    const marker = text.slice(offset).search(/^(\.\.\.|---)(\s|$)/m);
    return marker === -1 ? text.length : offset + marker;
  }
  const end = lineStart(text, nextKey.range[0]);
  const above = text.slice(offset, end).split(/(?<=\n)/);
  const kept = above.slice(above.findLastIndex((line) => !/^(#.*|\s*)\r?\n$/.test(line)) + 1);
  const at = end - kept.join('').length;
  return at === lineStart(text, at) ? at : text.indexOf('\n', at) + 1;
}

function intoBrackets(text: string, list: YAMLSeq.Parsed, entry: string[]): Insertion {
  const last = list.items.at(-1);
  const indent = indentAt(text, list.range[0]);
  const lines = entry.map((line) => `\n${indent}  ${line}`).join('');
  return last ? { at: last.range[1], text: `,${lines}` } : { at: list.range[0] + 1, text: `${lines}\n${indent}  ` };
}

function intoMapping(text: string, top: YAMLMap.Parsed, lines: Line[]): Insertion | undefined {
  const pairs: Pair<ParsedNode, ParsedNode | null>[] = top.items;
  const index = pairs.findIndex(({ key }) => isScalar(key) && key.source === 'targets');
  const indent = indentAt(text, top.range[0]);
  const pair = pairs[index];
  if (isSeq(pair?.value) && pair.value.flow) {
    return intoBrackets(text, pair.value, top.flow ? jsonEntry(lines) : flowEntry(lines));
  }
  if (top.flow) return undefined;
  if (!pair) {
    const section = [`${indent}targets:`, ...blockEntry(lines, `${indent}  - `)];
    return insertLines(text, endOfSection(text, top.range[1], undefined), section);
  }
  const at = endOfSection(text, pair.value?.range[1] ?? pair.key.range[1], pairs[index + 1]?.key);
  if (!isSeq(pair.value)) return insertLines(text, at, blockEntry(lines, `${indent}  - `));
  const [dash = ''] = /^ *- */.exec(text.slice(lineStart(text, pair.value.range[0]))) ?? [];
  return insertLines(text, at, ['', ...blockEntry(lines, dash.replace(/-$/, '- '))]);
}

function insertionFor(text: string, lines: Line[]): Insertion | undefined {
  const documents = parseAllDocuments(text, { schema: 'failsafe', uniqueKeys: false });
  const top = documents.map(({ contents }) => contents).find((contents) => isMap(contents));
  return top
    ? intoMapping(text, top, lines)
    : insertLines(text, text.length, ['targets:', ...blockEntry(lines, '  - ')]);
}

function encode(text: string, encoding: string): Buffer {
  if (encoding === 'utf-8') return Buffer.from(text);
  const bytes = Buffer.from(text, 'utf16le');
  return encoding === 'utf-16be' ? bytes.swap16() : bytes;
}

/** Undefined where there is no place for it. Read the result again before trusting it: YAML has many styles. */
export function withEntry(bytes: Buffer, lines: Line[]): Buffer | undefined {
  const saved = decodeText(bytes);
  // Both changes keep the length, so places still hold.
  const insertion = insertionFor(withPlainSpaces(saved.replace(/\r(?!\n)/g, '\n')), lines);
  if (!insertion) return undefined;
  const encoding = encodingOf(bytes);
  const lineEnd = /\r\n?|\n/.exec(saved)?.[0] ?? '\n';
  // Counted from the end, since the start may have a byte-order mark.
  const at = bytes.length - encode(saved.slice(insertion.at), encoding).length;
  const inserted = encode(insertion.text.replaceAll('\n', lineEnd), encoding);
  return Buffer.concat([bytes.subarray(0, at), inserted, bytes.subarray(at)]);
}
