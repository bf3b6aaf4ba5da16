// This module reads a notice that is only text, such as a chat message or an incident's title, as the alerts in it.

import { mentions } from '../../domain/naming.js';
import type { AlertState } from '../../domain/readings.js';
import type { FoundAlert } from './alert-kind.js';
import { alertName, alertNamesIn } from './alert-name.js';
import { cutBefore, entriesIn, listsSeveral, mixesHosts, singleAlertsIn } from './notice-entries.js';
import { countIn, isReminder, markedState, unmarkedState, type Wanted } from './notice-state.js';
import { tellsOfRuleError } from './states.js';

/** Where a notice for a group turns to its firing alerts, or to its resolved ones. */
const SECTION = /^[*_# ]*(?:alerts )?(firing|resolved)(?: alerts)?[*_: ]*$/i;
const TARGET_LABEL = /^\W{0,8}target\W{0,2} ?[:=][*_` ]*([\w-]+)[*_` ]*$/im;

export interface Notice {
  /** Lines that hold for every alert in it. */
  heading: string[];
  body: string[];
  /** Whether it is drawn in green, which is all that some templates change once an alert is over. */
  isGreen?: boolean;
}

export interface Search extends Wanted {
  /** Set where `words` is just the target's id: an alert with a `target` label is then for that target alone. */
  targetId?: string;
}

export type NoticedAlert = Omit<FoundAlert, 'beganAt'> & { isReminder: boolean };

/** A stretch of a notice that has one state: one alert, or lines that could not be told apart for sure. */
interface Part {
  /** The lines that it shares with the rest. */
  heading: string[];
  /** The pieces of it, one of which must hold the words that the heading lacks. */
  entries: string[][];
  lines: string[];
  isAlone: boolean;
}

const saysAll = (text: string, words: string[]): boolean => words.every((word) => mentions(text, word));

function partsOf(notice: Notice): Part[] {
  const count = countIn(notice.heading.join('\n'));
  const shared = notice.heading.filter((line) => !listsSeveral(line, count));
  const listed = notice.heading.filter((line) => !shared.includes(line));
  const sections = cutBefore(notice.body, (line) => SECTION.test(line));
  const parts = [listed, ...sections].flatMap((lines) => {
    const title = lines.filter((line) => SECTION.test(line));
    const isResolved = title.some((line) => /resolved/i.test(line));
    const body = lines.filter((line) => !title.includes(line));
    const { entries, areWhole } = entriesIn(body, isResolved ? undefined : count);
    const mark = title.map(() => (isResolved ? 'Resolved' : 'Firing'));
    const isAlone = count === 1 && entries.length === 1 && !isResolved;
    const groups = areWhole ? entries.map((entry) => [entry]) : [entries];
    return groups
      .filter((group) => group.some((entry) => entry.length > 0))
      .map((group) => ({ heading: shared, entries: group, lines: [...mark, ...group.flat()], isAlone }));
  });
  return parts.length > 0 ? parts : [{ heading: shared, entries: [[]], lines: [], isAlone: count === 1 }];
}

function fittingTexts({ heading, entries, lines, isAlone }: Part, { words, targetId }: Search): string[] {
  const labelled = targetId && TARGET_LABEL.exec(lines.join('\n'))?.[1];
  if (labelled && labelled !== targetId) return [];
  const fits = (text: string): boolean => saysAll(text, words) && !mixesHosts(text, words);
  return entries.flatMap((entry) => {
    const whole = [...heading, ...entry];
    const candidates = isAlone ? [whole.join('\n')] : [whole, entry, heading].flatMap((some) => singleAlertsIn(some));
    return candidates.find(fits) ?? [];
  });
}

function stateOf(notice: Notice, { lines }: Part, search: Search): AlertState {
  const said = [...notice.heading, ...lines].join('\n');
  const state = markedState(notice.heading, lines) ?? (notice.isGreen ? 'resolved' : unmarkedState(said, search));
  return state !== 'resolved' && tellsOfRuleError(said) ? 'rule_error' : state;
}

/** The alerts in a notice that hold all the words, each once. */
export function alertsInNotice(notice: Notice, search: Search): NoticedAlert[] {
  if (!saysAll([...notice.heading, ...notice.body].join('\n'), search.words)) return [];
  const alerts = partsOf(notice).flatMap((part) => {
    const texts = fittingTexts(part, search);
    if (texts.length === 0) return [];
    const heading = part.heading.join('\n');
    const said = [heading, ...part.lines].join('\n');
    const common = { state: stateOf(notice, part, search), said, isReminder: isReminder(notice.heading) };
    // A resolved notice often has other details than the firing one had, under the same heading.
    const aboutAll = saysAll(heading, search.words) ? heading : undefined;
    return texts.map((text) => ({ ...common, name: alertName(alertNamesIn(text)[0]), about: aboutAll ?? text }));
  });
  return [...new Map(alerts.map((alert) => [`${alert.state} ${alert.about}`, alert])).values()];
}

/** A reminder says that an alert fires, and not since when. */
export const datedAt = ({ isReminder, ...alert }: NoticedAlert, at: number | null): FoundAlert =>
  isReminder && at !== null ? { ...alert, beganAt: null, noticedAt: at } : { ...alert, beganAt: at };
