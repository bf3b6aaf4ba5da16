// This module reads what every alert source has in common: an alert's name, state and time, and whether it fits a
// `match`.

import * as z from 'zod';
import { sha256 } from '../platform/digest.js';
import { Unreadable } from '../platform/http/failure.js';
import { oneOrMore, text } from '../platform/yaml/fields.js';
import { instantOf, readDate } from '../shared/dates.js';
import { type Fields, isFields } from '../shared/json.js';
import type { AlertState } from '../shared/readings.js';
import { word } from './strict-json.js';

// A name goes into records, so one that could hold an address is left out.
const PLAIN_NAME = /^(?:[\p{L}\p{N}_ ()[\]%<>=,'+-]|[:.](?= )){1,100}$/u;
/** Cloud hosts are named after their address, as in `ip-10-0-0-1`. */
const DASHED_ADDRESS = /\d+([-_]\d+){3}/;
const CAMEL_CASE = /(?<![a-zA-Z\d.-])[A-Z][A-Za-z\d]{0,60}?[a-zA-Z\d][A-Z][a-z][A-Za-z\d]{0,60}/g;
/** What tells `NodeDown` from `WireGuard`. */
const TROUBLE =
  /Down|High|Low|Fail|Err|Un[a-z]|Miss|Absent|Full|Fill|Latency|Slow|Too|No[tA-Z]|Crash|Expir|Stuck|Lag|Lost|Dead|Out|Off|Usage|Load|Pressure|Degraded|Alert|Burn|Restart|Throttl/;

export const alertName = (name: unknown): string | undefined =>
  typeof name === 'string' && PLAIN_NAME.test(name) && !DASHED_ADDRESS.test(name) ? name : undefined;

/** The different words in a text that are written as alerts' names are, such as `NodeDown`. A thrown error is not one. */
export const alertNamesIn = (text: string): string[] =>
  [...new Set(text.match(CAMEL_CASE))].filter((name) => TROUBLE.test(name) && !/(Error|Exception)$/.test(name));

export const labelsHash = (labels: Record<string, string>): string =>
  sha256(JSON.stringify(Object.entries(labels).sort(([a], [b]) => (a < b ? -1 : 1)))).slice(0, 16);

const isScalar = (value: unknown): boolean => ['string', 'number', 'boolean'].includes(typeof value);

const MATCH_MEANING =
  "What one alert must have: a map of labels or fields, or for text a list of words. Default: the target's id.";

/** `match: {name: value}`. An empty one would count every alert, so it is refused. */
export const matchField = z
  .record(z.string(), text())
  .refine((match) => Object.keys(match).length > 0, 'must hold at least one name and value, or be left out')
  .optional()
  .describe(MATCH_MEANING);

export type Match = z.output<typeof matchField>;

/** The values at a dotted path, whether the document nests it, spells it as one key, or holds lists on the way. */
export function valuesAt(document: unknown, path: string): unknown[] {
  if (Array.isArray(document)) return document.flatMap((item) => valuesAt(item, path));
  if (!isFields(document)) return [];
  return Object.entries(document).flatMap(([key, value]) => {
    if (key === path) return [value].flat();
    return path.startsWith(`${key}.`) ? valuesAt(value, path.slice(key.length + 1)) : [];
  });
}

type Pair = [path: string, expected: string];

/** Paths that go through one list must all hold in one item of it: two alerts cannot each give half of a match. */
function holdsAll(document: unknown, pairs: Pair[]): boolean {
  if (Array.isArray(document)) return document.some((item) => holdsAll(item, pairs));
  if (!isFields(document)) return false;
  const heldBy = ([key, value]: [string, unknown]): Pair[] => {
    const holds = (expected: string): boolean =>
      [value].flat().some((one) => isScalar(one) && String(one) === expected);
    const below = pairs.filter(([path]) => path.startsWith(`${key}.`));
    const rest = below.map(([path, expected]): Pair => [path.slice(key.length + 1), expected]);
    const here = pairs.filter(([path, expected]) => path === key && holds(expected));
    return below.length > 0 && holdsAll(value, rest) ? [...here, ...below] : here;
  };
  return new Set(Object.entries(document).flatMap(heldBy)).size === pairs.length;
}

/**
 * Whether an alert's labels fit `match`. With none, a label must be the target's id, and that label must be `target`
 * if there is one: an alert for another target can well mention this one.
 */
export function fits(labels: Fields, match: Match, targetId: string): boolean {
  if (match) return holdsAll(labels, Object.entries(match));
  return 'target' in labels ? holdsAll(labels, [['target', targetId]]) : Object.values(labels).includes(targetId);
}

/** What a source is asked for. */
export interface Sought {
  target: { id: string };
  code?: string | undefined;
}

/** The label, summary and description of a posted drill, of which a template may show only one. */
const DRILL = /\bsmith_drill\b|This is a drill, and nothing is broken|This is the drill \S+, which Smith sent/;

/** A drill has a real alert's labels, and its notice can come late or from another installation. It is no fault's alert. */
export const tellsOfDrill = (said: string): boolean => DRILL.test(said);

/** A code stands in for the target's id, anywhere in the `whole` alert. A `match` must hold either way. */
export function isSought(labels: Fields, whole: unknown, match: Match, { target, code }: Sought): boolean {
  if (code === undefined) return fits(labels, match, target.id) && !textsIn(whole).some(tellsOfDrill);
  return textsIn(whole).some((said) => said.includes(code)) && (!match || fits(labels, match, target.id));
}

/** The words that a text must all hold. */
export const wordsSought = (match: string[] | undefined, { target, code }: Sought): string[] =>
  code === undefined ? (match ?? [target.id]) : [...(match ?? []), code];

/** For sources that hold only text: words that must all be in it. Of a map of labels, the values are the words. */
export const wordsField = z
  .preprocess((value) => (isFields(value) ? Object.values(value) : value), oneOrMore(text()))
  .optional()
  .describe(MATCH_MEANING);

/** Every text in a document, or only those under `keys`. */
export function textsIn(document: unknown, keys?: string[]): string[] {
  if (Array.isArray(document)) return document.flatMap((item) => textsIn(item, keys));
  if (!isFields(document)) return typeof document === 'string' ? [document] : [];
  return Object.entries(document).flatMap(([key, value]) =>
    typeof value === 'string' && keys && !keys.includes(key) ? [] : textsIn(value, keys),
  );
}

const ADDRESS = /https?:\/\/[^\s|<>`"]*[^\s|<>`"'.,;:!?)\]*_]/gi;

/** A link's address can name any target, so it is dropped, unless it or its host is one of the words asked for. */
export function withoutAddresses(text: string, words: string[]): string {
  const plain = (address: string): string => address.toLowerCase().replace(/\/$/, '');
  return text.replace(ADDRESS, (address) => {
    const url = URL.canParse(address) && !address.includes('?') ? new URL(address) : undefined;
    const forms = [address, ...(url ? [url.host + url.pathname, url.host, url.hostname] : [])].map(plain);
    return words.filter((word) => /[.:]/.test(word) && forms.includes(plain(word))).join(' ');
  });
}

// A state whose word is not here is never taken for firing.

/** From the state that proves least to the one that proves most. */
const WORDS: [AlertState, string[]][] = [
  ['resolved', ['resolved', 'recovered', 'closed', 'completed', 'deleted', 'inactive', 'untracked', 'normal', 'ok']],
  ['rule_error', ['error', 'nodata', 'no data', 'no_data']],
  ['unrecognised', []],
  ['silenced', ['silenced', 'suppressed']],
  ['inhibited', ['inhibited']],
  ['muted', ['muted']],
  ['unrouted', []],
  ['pending', ['pending']],
  ['unacknowledged', []],
  ['firing', ['firing', 'active', 'alerting', 'triggered', 'open', 'acknowledged']],
];

export const knownState = (value: unknown): AlertState | undefined =>
  WORDS.find(([, words]) => words.includes(word(value)))?.[0];

/** Where signs disagree, the one that proves least is believed. */
export const leastOf = (states: (AlertState | undefined)[]): AlertState | undefined =>
  WORDS.find(([state]) => states.includes(state))?.[0];

const BLIND_RULE =
  /(?<![a-z])Datasource(Error|NoData)(?![a-z])|grafana_state_reason\W{1,8}(\w+, ?)?(Error|No ?Data)|Alerting \((Error|NoData)\)/i;

/** Grafana fires when it cannot evaluate a rule: under a name of its own, or under the rule's with a reason beside it. */
export const tellsOfRuleError = (said: string): boolean => BLIND_RULE.test(said);

// A time that could mean two instants is refused: what is misdated by hours could count as evidence.

/** As seconds this is the year 5138 and as milliseconds 1973, so no real time can be taken for the other unit. */
const MILLISECONDS_FROM = 1e11;

function fromEpoch(value: number): number {
  const ms = Math.round(value < MILLISECONDS_FROM ? value * 1000 : value);
  return ms >= MILLISECONDS_FROM && ms < MILLISECONDS_FROM * 100 ? ms : NaN;
}

function fromText(text: string, key: string): number {
  const date = readDate(text);
  if (typeof date === 'string' || date.dateOnly) return NaN;
  if (date.offsetMinutes !== null) return instantOf(date);
  throw new Unreadable(`gave a time with no offset in ${key}; end it with Z or one such as +01:00`);
}

/** Epoch milliseconds from a date with its time and offset, or from epoch seconds or milliseconds. Null if absent. */
export function timeFrom(value: unknown, key: string): number | null {
  if (value === undefined || value === null || value === '') return null;
  const written = typeof value === 'string' || typeof value === 'number' ? String(value).trim() : '';
  const ms = /^\d+(\.\d+)?$/.test(written) ? fromEpoch(Number(written)) : fromText(written, key);
  if (!Number.isNaN(ms)) return ms;
  throw new Unreadable(`gave a time in ${key} that is neither ISO 8601 nor epoch seconds or milliseconds`);
}
