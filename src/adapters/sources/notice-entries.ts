// This module cuts a notice into the alerts that it lists, since one alert must fit all of `match`.
// Templates are free text, so where the cut is in doubt the pieces are made too small, never too large.

import { mentions } from '../../domain/naming.js';
import { alertNamesIn } from './alert-name.js';

const KEY = /^([^:=]{1,40}?)(?::\W{0,2}(?:\s|$)|\s?=)/;
/** A comma before a single word goes on with the same alert, as in "NodeDown on a, b". */
const NEXT_CLAUSE = /(?:[,;]| and| [|/]) (?=[^\s,;]+ [^\s,;])/;
const ANY_SEPARATOR = /[,;|] ?| and /;

/** The label of a line such as `*Host:* node-b`, with its decoration. */
const keyOf = (line: string): string | undefined => KEY.exec(line)?.[1];

export const isKeyed = (line: string): boolean => keyOf(line) !== undefined;

export function cutBefore(lines: string[], startsPart: (line: string, index: number) => boolean): string[][] {
  const parts: string[][] = [];
  for (const [index, line] of lines.entries()) {
    if (index === 0 || startsPart(line, index)) parts.push([]);
    parts.at(-1)?.push(line);
  }
  return parts;
}

const filled = (lines: string[]): string[] => lines.filter((line) => line.trim());

/** The alerts of a template that gives each several lines; undefined if no label comes twice. */
function recordsIn(body: string[]): string[][] | undefined {
  const lines = filled(body);
  const keys = lines.map(keyOf);
  const lastAt = new Map(keys.map((key, index) => [key, index]));
  const repeated = keys.find((key, index) => key !== undefined && lastAt.get(key) !== index);
  if (repeated === undefined) return undefined;
  // Each record has as many lines before that label as the first one has.
  const lead = keys.indexOf(repeated);
  const starts = keys.flatMap((key, index) => (key === repeated ? [index - lead] : []));
  const isRegular = starts.every((start) => start >= 0 && keys[start] === keys[0]);
  if (isRegular) return cutBefore(lines, (_, index) => keys[index + lead] === repeated);
  return cutBefore(lines, (line, index) => keyOf(line) === repeated || keys[index - 1] === repeated);
}

export interface NoticeEntries {
  entries: string[][];
  /** Whether each entry is all that is said of its alert, and not just some of its lines. */
  areWhole: boolean;
}

/** `count` is how many alerts the heading says there are. */
export function entriesIn(body: string[], count: number | undefined): NoticeEntries {
  const records = recordsIn(body);
  if (records) return { entries: records, areWhole: true };
  const lines = filled(body);
  if (count === 1) return { entries: [lines], areWhole: true };
  if (count === undefined) {
    const others = lines.filter((line) => !isKeyed(line)).map((line) => [line]);
    return { entries: [lines.filter(isKeyed), ...others].filter((entry) => entry.length > 0), areWhole: false };
  }
  const paragraphs = cutBefore(body, (line) => !line.trim())
    .map(filled)
    .filter((paragraph) => paragraph.length > 0);
  if (paragraphs.length === count) return { entries: paragraphs, areWhole: true };
  const pieces = lines.length < count ? lines.flatMap((line) => line.split(NEXT_CLAUSE)) : lines;
  return { entries: pieces.map((piece) => [piece]), areWhole: pieces.length === count };
}

/** Where a text has the host `place`, and where it has others of its family, as `node-a` is to `node-b`. */
function hostsIn(text: string, place: string): { own: number[]; others: number[] } {
  const familyOf = (host: string): string | undefined => /^([a-z][a-z\d-]*-|[a-z]+(?=\d))[a-z\d]+$/.exec(host)?.[1];
  const family = familyOf(place);
  const hosts = family
    ? [...text.matchAll(/(?<![\w-])[a-z][a-z\d-]{1,62}/g)].filter(([host]) => familyOf(host) === family)
    : [];
  const at = (isOwn: boolean): number[] =>
    hosts.filter(([host]) => (host === place) === isOwn).map(({ index }) => index);
  return { own: at(true), others: at(false) };
}

/** Whether a clause says `word` of another host, and not of `place`. */
function isOfAnotherHost(clause: string, word: string, place: string): boolean {
  const { own, others } = hostsIn(clause, place);
  if (others.length === 0 || own.length === 0) return others.length > 0;
  // Between two hosts, it could be either's.
  const [at, hosts] = [clause.indexOf(word), [...own, ...others]];
  return hosts.some((host) => host < at) && hosts.some((host) => host > at);
}

/** Whether some word is only ever said of another host than the one that is asked for, whatever the layout. */
export function mixesHosts(text: string, wanted: string[]): boolean {
  const clauses = text
    .toLowerCase()
    .split('\n')
    .flatMap((line) => line.split(NEXT_CLAUSE));
  const words = wanted.map((word) => word.toLowerCase());
  const isAstray = (word: string, place: string): boolean => {
    const saying = clauses.filter((clause) => mentions(clause, word));
    return saying.length > 0 && saying.every((clause) => isOfAnotherHost(clause, word, place));
  };
  return words.some((place) => words.some((word) => word !== place && isAstray(word, place)));
}

export const listsSeveral = (line: string, count: number | undefined): boolean =>
  count !== 1 && (alertNamesIn(line).length > 1 || (count !== undefined && NEXT_CLAUSE.test(line)));

/** Text that holds two alerts' names is not one alert, so its clauses stand alone. */
export function singleAlertsIn(lines: string[]): string[] {
  const isSingle = (text: string): boolean => alertNamesIn(text).length < 2;
  const whole = lines.join('\n');
  return isSingle(whole)
    ? [whole]
    : lines.flatMap((line) => (isSingle(line) ? line : line.split(ANY_SEPARATOR))).filter(isSingle);
}
