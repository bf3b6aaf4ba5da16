// This module reads a notice that is only text, such as a chat message or an incident's title, as the alerts in it.

import { mentions } from '../../domain/naming.js';
import type { AlertState } from '../../domain/readings.js';
import type { Found } from './alert-kind.js';
import { alertName, namesIn } from './alert-name.js';
import { cutBefore, entriesIn, listsSeveral, singleAlertsIn } from './notice-entries.js';
import { countIn, isReminder, markedState, unmarkedState, type Wanted } from './notice-state.js';
import { tellsOfRuleError } from './states.js';

/** Where a notice for a group turns to its firing alerts, or to its resolved ones. */
const SECTION = /^[*_# ]*(?:alerts )?(firing|resolved)(?: alerts)?[*_: ]*$/i;
const TARGET_LABEL = /^\W*target\W{0,2} ?[:=][*_` ]*([\w-]+)[*_` ]*$/im;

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

export type NoticedAlert = Omit<Found, 'beganAt'> & { isReminder: boolean };

/** One alert, as the lines that are its own and those that it shares with the rest. */
interface Part {
  heading: string[];
  entry: string[];
  /** The lines that may tell its state. */
  context: string[];
  isAlone: boolean;
}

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
    return entries
      .filter((entry) => entry.length > 0)
      .map((entry) => ({ heading: shared, entry, context: [...mark, ...(areWhole ? entry : body)], isAlone }));
  });
  return parts.length > 0 ? parts : [{ heading: shared, entry: [], context: [], isAlone: count === 1 }];
}

function fittingText({ heading, entry, context, isAlone }: Part, { words, targetId }: Search): string | undefined {
  const labelled = targetId && TARGET_LABEL.exec(context.join('\n'))?.[1];
  if (labelled && labelled !== targetId) return undefined;
  const lines = [...heading, ...entry];
  const candidates = isAlone
    ? [lines.join('\n')]
    : [lines, entry, heading].flatMap((candidate) => singleAlertsIn(candidate));
  return candidates.find((text) => words.every((word) => mentions(text, word)));
}

function stateOf(notice: Notice, { context }: Part, search: Search): AlertState {
  const said = [...notice.heading, ...context].join('\n');
  const state = markedState(notice.heading, context) ?? (notice.isGreen ? 'resolved' : unmarkedState(said, search));
  return state !== 'resolved' && tellsOfRuleError(said) ? 'rule_error' : state;
}

/** The alerts in a notice that hold all the words, each once. */
export function alertsInNotice(notice: Notice, search: Search): NoticedAlert[] {
  const alerts = partsOf(notice).flatMap((part) => {
    const text = fittingText(part, search);
    if (text === undefined) return [];
    // A resolved notice often has other details than the firing one had, under the same heading.
    const heading = part.heading.join('\n');
    const about = search.words.every((word) => mentions(heading, word)) ? heading : text;
    const said = [heading, ...part.context].join('\n');
    const name = alertName(namesIn(text)[0]);
    return [{ state: stateOf(notice, part, search), name, said, about, isReminder: isReminder(notice.heading) }];
  });
  return [...new Map(alerts.map((alert) => [`${alert.state} ${alert.about}`, alert])).values()];
}

/** A reminder says that an alert fires, and not since when. */
export const datedAt = ({ isReminder, ...alert }: NoticedAlert, at: number | null): Found =>
  isReminder && at !== null ? { ...alert, beganAt: null, noticedAt: at } : { ...alert, beganAt: at };
