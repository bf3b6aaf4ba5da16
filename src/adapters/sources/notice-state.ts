// This module says what state a notice's words give an alert. A monitor's own mark, such as [FIRING:1], decides, so that
// "could not be resolved" in a description does no harm. Words that Smith does not know give `unrecognised`.

import { mentions } from '../../domain/naming.js';
import type { AlertState } from '../../domain/readings.js';
import { knownState, leastOf } from './states.js';

/** A mark stands near the start of its line. */
const MARKED_LENGTH = 400;
const MARKS = 'firing|alerting|(?:re-)?triggered|alarm|resolved|recovered|ok|pending|warn|no data';
const IN_BRACKETS = new RegExp(
  String.raw`\[(?:re-)?(${MARKS})(?:[: ] ?\d[^\]]{0,30}| on \{[^\]]{0,300}|[:|][^\]]{0,30})?\]`,
  'i',
);
const LEADING = new RegExp(
  String.raw`^(?:\[\w+\] ?|#\d+:? )*(?:(?:status|state): ?)?(${MARKS})(?: in [\w ]{1,20})? ?(?:[:|]|- |$)`,
  'i',
);
const SHOUTED = /^(FIRING|RESOLVED)\b/;
const ASIDE = /(?:\(|\b(?:status|state) ?[:=] ?)(firing|resolved)(?:\)|$|[ ,;])/i;
const DECORATION = /:[a-z_][\w+-]{0,60}:|[*_`•]|\p{Extended_Pictographic}|\ufe0f/gu;
const ALL_CLEAR = /^[\s*_•-]*(:(white_check_mark|heavy_check_mark|large_green_circle|green_circle):|✅|✔|🟢)/u;
const COUNT =
  /\bfiring[: ] ?(\d+)(?![\w.-])|(?<![\w.-])(\d+) (?:alerts? |alert\(s\) )?(?:is |are )?firing\b(?! (?!alert)[a-z])/i;
/** The test notices of Datadog and Grafana, and a build server's use of the word. */
const NO_ALERT = /\[TEST\]|\bTestAlert\b|[Tt]riggered\W{1,4}([Dd]eploy|[Bb]uild|[Rr]elease)\b/;

const LESSER = /(?<![\w-])(resolved|recovered|silenced|suppressed|inhibited|muted|pending)(?![\w-])/i;
const OVER = /\b((is|are|back|now) (up|ok|healthy|online|normal)|no longer|cleared|back to normal)\b|\[\W{0,4}up\]/i;
const TROUBLE =
  /\b(is|are|went) (down|firing|unreachable|unhealthy|failing|offline)\b(?!\?)|^\W{0,8}(alert|critical|problem)\W{0,2}[:\]]|\bentered alert status\b/im;
const ROUTINE =
  /(?<![\w-])(deploy(s|ed|ing)?|deployment (of|to)|released?|rollout|pipeline|merged|maintenance|finished|succeeded|successful(ly)?|passed|acknowledged|silence (created|added|expired)|no alerts?|not firing|error evaluating|(was|been) (updated|created|edited|deleted))(?![\w-])/i;

/** What a source's settings say of the notices that count. */
export interface Wanted {
  /** Words that one alert must hold, all of them. */
  words: string[];
  /** Whether the settings pick out alerts so well that a notice needs no mark of its state. */
  vouched: boolean;
}

/** One name in lower case, such as `node-b`, says where, and not that anything is wrong there. */
export const picksAlerts = (words: string[] = []): boolean =>
  words.length > 1 || words.some((word) => /[A-Z ]/.test(word));

/** How many alerts a heading says are firing. */
export function countIn(heading: string): number | undefined {
  const [, after, before] = COUNT.exec(heading) ?? [];
  const count = after ?? before;
  return count === undefined ? undefined : Number(count);
}

function markIn(line: string): string | undefined {
  const bare = line.slice(0, MARKED_LENGTH).replace(DECORATION, '').trim();
  const mark = (LEADING.exec(bare) ?? SHOUTED.exec(bare) ?? IN_BRACKETS.exec(bare) ?? ASIDE.exec(bare))?.[1];
  const count = countIn(bare);
  if (count === 0) return 'resolved';
  return mark?.toLowerCase() ?? (count ? 'firing' : ALL_CLEAR.test(line) ? 'resolved' : undefined);
}

const stateOfMark = (mark: string): AlertState => (mark === 'warn' ? 'pending' : (knownState(mark) ?? 'firing'));

/** Below the heading, "Triggered:" or "OK: 3" is part of a description. */
const isBodyMark = (mark: string | undefined): boolean => ['firing', 'resolved', 'recovered'].includes(mark ?? '');

export const hasMark = (line: string): boolean => markIn(line) !== undefined;
export const hasBodyMark = (line: string): boolean => isBodyMark(markIn(line));

/** Datadog's reminder of an alert that began at some earlier time. */
export const isReminder = (heading: string[]): boolean => heading.some((line) => /\bre-triggered\b/i.test(line));

export function markedState(heading: string[], body: string[] = []): AlertState | undefined {
  if (heading.some((line) => NO_ALERT.test(line))) return 'unrecognised';
  const marks = [...heading.map(markIn), ...body.map(markIn).filter(isBodyMark)];
  return leastOf(marks.map((mark) => (mark === undefined ? undefined : stateOfMark(mark))));
}

/** For a notice with no mark. The words that were asked for are part of the alert's name, and say nothing of its state. */
export function unmarkedState(said: string, { words, vouched }: Wanted): AlertState {
  const found = (pattern: RegExp): string | undefined =>
    said.match(new RegExp(pattern, 'gi'))?.find((text) => !words.some((word) => mentions(word, text)));
  const lesser = knownState(found(LESSER));
  if (lesser === 'resolved' || found(OVER)) return 'resolved';
  if (found(ROUTINE) || !(vouched || TROUBLE.test(said.replace(DECORATION, '')))) return 'unrecognised';
  return lesser ?? 'firing';
}
