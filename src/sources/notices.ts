// This module reads a notice that is only text, such as a chat message or an incident's title, as the alerts in it and
// their states.

import { RE2JS } from 're2js';
import type * as z from 'zod';
import { text } from '../platform/yaml/fields.js';
import type { AlertState } from '../shared/readings.js';
import { mentions } from '../shared/text.js';
import {
  alertName,
  alertNamesIn,
  knownState,
  leastOf,
  type Sought,
  tellsOfRuleError,
  wordsSought,
} from './alert-fields.js';
import type { FoundAlert } from './source-kind.js';

// Three things can give a text a state: a monitor's mark, the user's own patterns, and its being no more than a plain
// statement. Any other text says nothing, whatever a source's other settings are.

/** RE2 takes time in proportion to the text and to this size, so no pattern can stall a run. */
const MAX_PROGRAM_SIZE = 500;

const compile = (pattern: string): RE2JS => RE2JS.compile(pattern, RE2JS.CASE_INSENSITIVE | RE2JS.MULTILINE);

function flawOf(pattern: string): string | undefined {
  try {
    const compiled = compile(pattern);
    if (compiled.programSize() > MAX_PROGRAM_SIZE) return 'must be simpler: write * or + in place of a large count';
    // "[ALARM]" is a class, which any text with an A in it fits.
    const isLoose = ['', ' ', ...'abcdefghijklmnopqrstuvwxyz'.split('')].some((letter) => compiled.test(letter));
    return isLoose ? String.raw`must not fit almost any text; write a bracket as \[, in single quotes` : undefined;
  } catch {
    return "must be a regular expression in RE2's syntax, which has no lookaround or backreference";
  }
}

const patternField = (): z.ZodOptional<z.ZodType<string>> =>
  text({ max: 200 })
    .superRefine((pattern, context) => {
      const message = flawOf(pattern);
      if (message) context.addIssue({ code: 'custom', message });
    })
    .optional();

/** The keys of every source that reads text. */
export const wordingFields = {
  firing_when: patternField().describe('An RE2 pattern for text that means firing.'),
  resolved_when: patternField().describe('An RE2 pattern for text that means resolved.'),
};

export interface Wording {
  firing_when?: string | undefined;
  resolved_when?: string | undefined;
}

/** Compiles a source's patterns once for a read. `resolved_when` wins where a text fits both. */
export function declaredBy({ firing_when, resolved_when }: Wording): (said: string) => AlertState | undefined {
  const [firing, resolved] = [firing_when, resolved_when].map((pattern) => (pattern ? compile(pattern) : undefined));
  return (said) => (resolved?.test(said) ? 'resolved' : firing?.test(said) ? 'firing' : undefined);
}

/** Takes out of a text what the patterns fit, which leaves what an alert's firing and resolved notices share. */
export function withoutWording({ firing_when, resolved_when }: Wording): (said: string) => string {
  const patterns = [resolved_when, firing_when].flatMap((pattern) => (pattern ? compile(pattern) : []));
  return (said) => patterns.reduce((rest, pattern) => pattern.matcher(rest).replaceFirst(' '), said);
}

/** A mark stands near the start of its line. */
const MARKED_LENGTH = 400;
/** A build server's "Triggered: deploy" is not Datadog's mark. */
const TRIGGERED = String.raw`(?:re-)?triggered(?!\W{1,4}(?:deploy|build|release)\b)`;
const WORD = `(firing|alerting|${TRIGGERED}|resolved|recovered|ok|pending|warn|no data)`;
const MARKS = [
  // "Triggered: ...", "[P1] Resolved in 5m: ...", "Status: firing"
  new RegExp(
    String.raw`^(?:\[\w+\] ?|#\d+:? )*(?:(?:status|state): ?)?${WORD}(?: in [\w ]{1,20})? ?(?:[:|]|- |$)`,
    'i',
  ),
  /^(FIRING|RESOLVED)\b/,
  // "[FIRING:2]", "[Triggered on {host:b}]"
  new RegExp(String.raw`\[${WORD}(?:[: ] ?\d[^\]]{0,30}| on \{[^\]]{0,300}|[:|][^\]]{0,30})?\]`, 'i'),
  /(?:\(|\b(?:status|state) ?[:=] ?)(firing|resolved)(?:\)|$|[ ,;])/i,
  // CloudWatch, Zabbix and OpenSearch
  /(?:^|\[|State: ?)(ALARM|PROBLEM|Problem)(?: ?[:\]|]|$)/,
  /^Monitor .+ just entered (alert) status\b/,
];
/** How Datadog and Grafana mark a test. */
const TEST = /\[TEST\]|\bTestAlert\b/;
const GREEN_CHECK = /^[\s*_•-]*(:(white_check_mark|heavy_check_mark|large_green_circle|green_circle):|✅|✔|🟢)/u;
const DECORATION = /:[a-z_][\w+-]{0,60}:|[*_`•]|\p{Extended_Pictographic}|\ufe0f/gu;
const COUNT =
  /\bfiring[: ] ?(\d+)(?![\w.-])|(?<![\w.-])(\d+) (?:alerts? |alert\(s\) )?(?:is |are )?firing\b(?! (?!alert)[a-z])/i;

/** How many alerts a heading says are firing. */
function countIn(heading: string): number | undefined {
  const [, after, before] = COUNT.exec(heading) ?? [];
  const count = after ?? before;
  return count === undefined ? undefined : Number(count);
}

function markIn(line: string): string | undefined {
  const bare = line.slice(0, MARKED_LENGTH).replace(DECORATION, '').trim();
  const count = countIn(bare);
  if (count === 0) return 'resolved';
  const mark = MARKS.map((form) => form.exec(bare)?.[1]).find(Boolean);
  return mark?.toLowerCase() ?? (count ? 'firing' : GREEN_CHECK.test(line) ? 'resolved' : undefined);
}

/** Below the heading, "Triggered:" or "OK: 3" is part of a description. */
const hasBodyMark = (line: string): boolean => ['firing', 'resolved', 'recovered'].includes(markIn(line) ?? '');

export function markedState(heading: string[], body: string[] = []): AlertState | undefined {
  if ((heading.length > 0 ? heading : body).some((line) => TEST.test(line))) return 'unrecognised';
  const marks = [...heading, ...body.filter(hasBodyMark)].flatMap((line) => markIn(line) ?? []);
  return leastOf(marks.map((mark) => (mark === 'warn' ? 'pending' : (knownState(mark) ?? 'firing'))));
}

const TROUBLE = 'down unreachable unhealthy failing offline firing'.split(' ');
const RECOVERY = 'up ok healthy online normal resolved recovered cleared'.split(' ');
const FILLER = 'is are went now on at in the host node server service instance target'.split(' ');
const RECOVERY_FILLER = 'was has been back to again'.split(' ');
const SIRENS = /\b(alert|critical)[*_]?[:\]]|:(fire|rotating_light|red_circle|warning|x):|[🔥🚨🔴⚠❌]\ufe0f?/giu;

const wordsIn = (said: string): string[] =>
  said.split(/(?:[\s*_`•()[\],:=!|]|\.(?!\w)|(?<!\w)-)+/).filter((word) => word !== '');

/**
 * The state of a text that is no more than "node-b is down", "NodeDown on node-b" or "node-b is back up". `names` are
 * what it may be about. One word besides could turn its sense, so then it says nothing.
 */
export function plainState(said: string, names: string[]): AlertState | undefined {
  const named = new Set(wordsIn(names.join(' ').toLowerCase()));
  const all = wordsIn(said.replace(SIRENS, ' '));
  const others = all
    .filter((word) => !named.has(word.toLowerCase()))
    .flatMap((word) => word.split(/(?<=[a-z])(?=[A-Z])/))
    .map((word) => word.toLowerCase());
  const areAllIn = (...lists: string[][]): boolean => others.every((word) => lists.flat().includes(word));
  if (others.some((word) => RECOVERY.includes(word)))
    return areAllIn(RECOVERY, RECOVERY_FILLER, TROUBLE, FILLER) ? 'resolved' : undefined;
  const tellsOfTrouble = all.some((word) => TROUBLE.includes(word.toLowerCase()) || alertNamesIn(word).length > 0);
  return tellsOfTrouble && areAllIn(TROUBLE, FILLER) ? 'firing' : undefined;
}

// One alert must fit all of `match`, so a notice that lists several is cut into them. Templates are free text: where
// the cut is in doubt the pieces are made too small, never too large.

/** The label of a line such as `*Host:* node-b`. */
const LABEL = /^([^:=]{1,40}?)(?::\W{0,2}(?:\s|$)|\s?=)/;
const TARGET_LABEL = /^\W{0,8}target\W{0,2} ?[:=][*_` ]*([\w-]+)[*_` ]*$/im;
/** Where a notice for a group turns to its firing alerts, or to its resolved ones. */
const SECTION = /^[*_# ]*(?:alerts )?(firing|resolved)(?: alerts)?[*_: ]*$/i;
/** A comma before a single word goes on with the same alert, as in "NodeDown on a, b". */
const NEXT_CLAUSE = /(?:[,;]| and| [|/]) (?=[^\s,;]+ [^\s,;])/;
const ANY_SEPARATOR = /[,;|] ?| and /;

export interface Notice {
  /** Lines that hold for every alert in it. */
  heading: string[];
  body: string[];
  /** Whether it is drawn in green, which is all that some templates change once an alert is over. */
  isGreen?: boolean;
}

export interface Search {
  /** Words that one alert must hold, all of them. */
  words: string[];
  /** What else a plain statement may name. */
  names: string[];
  /** Set where `words` is just the target's id: an alert with a `target` label is then for that target alone. */
  targetId?: string;
  /** What the user's patterns make of a text. */
  declared: (said: string) => AlertState | undefined;
}

/** What a source of messages, such as a channel or a mailbox, looks for in each. */
export function searchFor(spec: Wording & { match?: string[] | undefined }, { target, code }: Sought): Search {
  return {
    words: wordsSought(spec.match, { target, code }),
    names: [target.id],
    declared: declaredBy(spec),
    ...(!spec.match && !code && { targetId: target.id }),
  };
}

/** A stretch of a notice that has one state. */
interface Part {
  lines: string[];
  /** All of its lines if they are surely one alert; else smaller pieces, of which one must fit by itself. */
  pieces: string[][];
}

const labelOf = (line: string): string | undefined => LABEL.exec(line)?.[1];
const isLabelled = (line: string): boolean => LABEL.test(line);
const filled = (lines: string[]): string[] => lines.filter((line) => line.trim());
const saysAll = (text: string, words: string[]): boolean => words.every((word) => mentions(text, word));
const oneAlert = (lines: string[]): Part => ({ lines, pieces: [lines] });

function cutBefore(lines: string[], startsPart: (line: string, index: number) => boolean): string[][] {
  const parts: string[][] = [];
  for (const [index, line] of lines.entries()) {
    if (index === 0 || startsPart(line, index)) parts.push([]);
    parts.at(-1)?.push(line);
  }
  return parts;
}

function withHeading([first = '', ...rest]: string[]): Notice {
  const below = filled(rest);
  const count = countIn(first) ?? 0;
  // With one line too few below it, the first line is itself one of the alerts.
  if (count > 1 && below.length === count - 1) return { heading: [`[FIRING:${count}]`], body: [first, ...rest] };
  const introduces = /:\W{0,8}$/.test(first) || (!isLabelled(first) && below.every(isLabelled));
  const repeatsLabels = new Set(below.map((line) => line.split(':')[0])).size < below.length;
  return markIn(first) || (introduces && !repeatsLabels)
    ? { heading: [first], body: rest }
    : { heading: [], body: [first, ...rest] };
}

/** For text with no title. A later line such as "[RESOLVED] NodeDown" starts a notice of its own. */
export function noticesIn(text: string): Notice[] {
  const startsNotice = (line: string): boolean => /^[^[\p{L}]{0,8}(:\w+: ?){0,3}\[/u.test(line) && hasBodyMark(line);
  return cutBefore(text.trim().split(/\r?\n/), startsNotice).map(withHeading);
}

/** Cuts "Alert: A / Host: a / Alert: B / Host: b" where a label comes again; undefined if none does. */
function cutByLabels(lines: string[]): string[][] | undefined {
  const labels = lines.map(labelOf);
  const lastAt = new Map(labels.map((label, index) => [label, index]));
  const first = labels.findIndex((label, index) => label !== undefined && lastAt.get(label) !== index);
  if (first < 0) return undefined;
  const hasLabel = (index: number): boolean => labels[index] === labels[first];
  // In a regular template, each alert has as many lines before that label as the first one has.
  const isRegular = labels.every((_, index) => !hasLabel(index) || labels[index - first] === labels[0]);
  return cutBefore(lines, (_, index) => (isRegular ? hasLabel(index + first) : hasLabel(index) || hasLabel(index - 1)));
}

/** Cuts by labels; or else by paragraphs, lines or clauses, if that gives as many alerts as the heading counts. */
function partsIn(body: string[], count: number | undefined): Part[] {
  const lines = filled(body);
  if (lines.length === 0) return [];
  const labelled = cutByLabels(lines);
  if (labelled || count === 1) return (labelled ?? [lines]).map(oneAlert);
  const singly = (some: string[]): string[][] => some.map((line) => [line]);
  if (count === undefined)
    return [{ lines, pieces: [lines.filter(isLabelled), ...singly(lines.filter((line) => !isLabelled(line)))] }];
  const paragraphs = cutBefore(body, (line) => !line.trim()).map(filled);
  const clauses = singly(lines.length < count ? lines.flatMap((line) => line.split(NEXT_CLAUSE)) : lines);
  const exact = [paragraphs.filter((some) => some.length > 0), clauses].find((cut) => cut.length === count);
  return exact ? exact.map(oneAlert) : [{ lines, pieces: clauses }];
}

/** Each part of a section gets the section's title as its mark. */
function partsOfSection(lines: string[], count: number | undefined): Part[] {
  const title = SECTION.exec(lines[0] ?? '')?.[1];
  if (!title) return partsIn(lines, count);
  const parts = partsIn(lines.slice(1), /firing/i.test(title) ? count : undefined);
  return parts.map((part) => ({ ...part, lines: [title, ...part.lines] }));
}

/** Text that holds two alerts' names is not one alert, so its lines or clauses stand alone. */
function singleAlertsIn(lines: string[]): string[] {
  const isSingle = (text: string): boolean => alertNamesIn(text).length < 2;
  if (isSingle(lines.join('\n'))) return [lines.join('\n')];
  return lines.flatMap((line) => (isSingle(line) ? line : line.split(ANY_SEPARATOR))).filter(isSingle);
}

/** `node-a` and `node-b` are of one family, as are `web1` and `web2`. */
const familyOf = (host: string): string | undefined => /^([a-z][a-z\d-]*-|[a-z]+(?=\d))[a-z\d]+$/.exec(host)?.[1];

/** Whether a clause says `word` of another host of the family of `host`. Between two hosts, it could be either's. */
function isOfAnotherHost(clause: string, word: string, host: string): boolean {
  const hosts = [...clause.matchAll(/(?<![\w-])[a-z][a-z\d-]{1,62}/g)].filter(
    ([it]) => familyOf(it) === familyOf(host),
  );
  if (hosts.every(([it]) => it === host)) return false;
  const at = clause.indexOf(word);
  const isBetween = hosts.some(({ index }) => index < at) && hosts.some(({ index }) => index > at);
  return isBetween || hosts.every(([it]) => it !== host);
}

/** Whether some word is only ever said of another host than the one that is asked for, whatever the layout. */
function mixesHosts(text: string, matchWords: string[]): boolean {
  const clauses = text.split('\n').flatMap((line) => line.toLowerCase().split(NEXT_CLAUSE));
  const words = matchWords.map((word) => word.toLowerCase());
  const isAstray = (word: string, host: string): boolean => {
    const saying = clauses.filter((clause) => mentions(clause, word));
    return saying.length > 0 && saying.every((clause) => isOfAnotherHost(clause, word, host));
  };
  return words.filter(familyOf).some((host) => words.some((word) => word !== host && isAstray(word, host)));
}

function alertsInNotice(notice: Notice, plain: AlertState | undefined, search: Search): FoundAlert[] {
  const { words, targetId } = search;
  const count = countIn(notice.heading.join('\n'));
  const isList = (line: string): boolean =>
    count !== 1 && (alertNamesIn(line).length > 1 || (count !== undefined && NEXT_CLAUSE.test(line)));
  const heading = notice.heading.filter((line) => !isList(line));
  const sections = [notice.heading.filter(isList), ...cutBefore(notice.body, (line) => SECTION.test(line))];
  const parts = sections.flatMap((lines) => partsOfSection(lines, count));
  const fits = (text: string): boolean => saysAll(text, words) && !mixesHosts(text, words);

  return (parts.length > 0 ? parts : [oneAlert([])]).flatMap(({ lines, pieces }) => {
    const labelled = targetId && TARGET_LABEL.exec(lines.join('\n'))?.[1];
    if (labelled && labelled !== targetId) return [];
    const isAlone = count === 1 && parts.length <= 1;
    const texts = pieces.flatMap((piece) => {
      const whole = [...heading, ...piece];
      return (isAlone ? [whole.join('\n')] : [whole, piece, heading].flatMap(singleAlertsIn)).find(fits) ?? [];
    });
    if (texts.length === 0) return [];

    const said = [...heading, ...lines].join('\n');
    const own = markedState(notice.heading, lines) ?? (notice.isGreen ? 'resolved' : plain);
    const failure = tellsOfRuleError(said) ? 'rule_error' : undefined;
    const state = leastOf([own, search.declared(said), failure]);
    return texts.map((text) => ({
      state: state ?? 'unrecognised',
      beganAt: null,
      name: alertName(alertNamesIn(text)[0]),
      said,
      // A resolved notice often has other details than the firing one had, under the same heading.
      about: saysAll(heading.join('\n'), words) ? heading.join('\n') : text,
      ...(!state && { unmarked: text }),
    }));
  });
}

/** The alerts that hold all the words, in the notices of one message: each once, and not yet dated. */
export function alertsInMessage(notices: Notice[], search: Search): FoundAlert[] {
  const textOf = ({ heading, body }: Notice): string => [...heading, ...body].join('\n');
  const fitting = notices.filter((notice) => saysAll(textOf(notice), search.words));
  if (fitting.length === 0) return [];
  const plain = plainState(notices.map(textOf).join('\n'), [...search.words, ...search.names]);
  const alerts = fitting.flatMap((notice) => alertsInNotice(notice, plain, search));
  return [...new Map(alerts.map((alert) => [`${alert.state} ${alert.about}`, alert])).values()];
}
