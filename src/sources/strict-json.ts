// This module parses a snapshot's JSON strictly, and looks up the format's keys however they are spelled.
import { decodeText } from '../platform/decode.js';
import { Unreadable } from '../platform/http/failure.js';
import { type Fields, isFields } from '../shared/json.js';

/** What a file looks like while it is being written in place. */
export class Incomplete extends Unreadable {}

const KEY_OR_BRACE = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}]/g;

const lineAt = (json: string, index: number): number => json.slice(0, index).split('\n').length;

/** JSON.parse keeps the last of two equal keys in silence. */
function refuseRepeatedKeys(json: string): void {
  const open: Set<string>[] = [];
  for (const { 0: token, 1: quoted = '', 2: colon, index } of json.matchAll(KEY_OR_BRACE)) {
    if (token === '{') open.push(new Set());
    if (token === '}') open.pop();
    if (!colon) continue;
    const key = quoted.includes('\\') ? (JSON.parse(quoted) as string) : quoted.slice(1, -1);
    if (open.at(-1)?.has(key)) {
      throw new Unreadable(`gave JSON that repeats a key, on line ${lineAt(json, index)}`);
    }
    open.at(-1)?.add(key);
  }
}

/** What other languages' writers and people put in JSON. For most of these, `JSON.parse` gives no position. */
const NOT_JSON: [RegExp, string][] = [
  [/```/, 'a Markdown fence'],
  [/\/[/*]|#/, 'a comment'],
  [/\b(NaN|Infinity|None)\b/, 'NaN, Infinity or None; write null'],
  [/,\s*[}\]]/, 'a comma after the last item'],
];

function whyInvalid(json: string, error: unknown): string {
  const withoutTexts = json.replace(/"[^"\\\n]*(?:\\.[^"\\\n]*)*"?/g, '""');
  for (const [pattern, what] of NOT_JSON) {
    const index = withoutTexts.search(pattern);
    if (index !== -1) return `, on line ${lineAt(withoutTexts, index)}: it has ${what}`;
  }
  const position = /at position (\d+)/.exec(String(error))?.[1];
  return position ? `, on line ${lineAt(json, Number(position))}` : '';
}

export function parseSnapshotJson(bytes: Buffer): unknown {
  let json: string | undefined;
  let document: unknown;
  try {
    json = decodeText(bytes);
    document = JSON.parse(json);
  } catch (error) {
    if (json === undefined || json.includes('\0')) {
      throw new Incomplete('gave bytes that are not text in UTF-8, or in UTF-16 with a byte-order mark');
    }
    if (!json.trim()) throw new Incomplete('is empty');
    throw new Incomplete(`gave text that is not valid JSON${whyInvalid(json, error)}`);
  }
  refuseRepeatedKeys(json);
  return document;
}

const plain = (key: string): string => key.replace(/[\s_-]/g, '').toLowerCase();

/** One of the format's own keys, however it is spelled: `checked_at`, `checkedAt` or `CheckedAt`. */
export function snapshotField(fields: Fields, name: string): unknown {
  const keys = Object.keys(fields).filter((key) => plain(key) === plain(name));
  if (keys.length > 1) throw new Unreadable(`gave ${name} twice, in different spellings`);
  return keys[0] === undefined ? undefined : (fields[keys[0]] ?? undefined);
}

export const word = (value: unknown): string => (typeof value === 'string' ? value.trim().toLowerCase() : '');

export function requireFields(value: unknown, what: string): Fields {
  if (isFields(value)) return value;
  throw new Unreadable(`gave ${what} that is not a JSON object`);
}
