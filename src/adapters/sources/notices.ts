// This module says what became of the notices in one reading, while their text is still at hand:
// whether a later notice resolved each, and whether the target's sources of states would show its alert at all.

import { isFields } from '../../domain/json.js';
import { mentions } from '../../domain/naming.js';
import type { SourceSpec } from '../../domain/target.js';
import type { FoundAlert } from './alert-kind.js';

/** What differs between an alert's firing notice and its resolved one. */
const STATE_WORDS = new Set(
  `firing alerting triggered re-triggered alarm alert alerts problem critical warn pending resolved recovered ok
   is are was went has down up back now no longer again in unreachable unhealthy healthy failing offline online`.split(
    /\s+/,
  ),
);

/** Numbers on their own are counts, times and measurements. An address is not one of them. */
function wordsOf(about = ''): Set<string> {
  const words = about.replace(/(?<!\w):[a-z_]+:/g, '').match(/[\p{L}\p{N}]+([._-][\p{L}\p{N}]+)*/gu) ?? [];
  const isName = (word: string): boolean => /^\p{L}|^\d+(\.\d+){3}$/u.test(word) && !STATE_WORDS.has(word);
  return new Set(words.map((word) => word.toLowerCase()).filter(isName));
}

const isWithin = (some: Set<string>, all: Set<string>): boolean => [...some].every((word) => all.has(word));
const timeOf = ({ noticedAt, beganAt }: FoundAlert): number => noticedAt ?? beganAt ?? NaN;

/** A group's heading names only what its alerts share, so either notice may say more than the other. */
export function withEndings(notices: FoundAlert[]): FoundAlert[] {
  // An index can hold thousands of notices of a few alerts, so each alert is compared once.
  const endings = new Map<string, { at: number; words: Set<string> }>();
  for (const notice of notices.filter(({ state }) => state === 'resolved')) {
    const words = wordsOf(notice.about);
    const key = [...words].join();
    if (timeOf(notice) > (endings.get(key)?.at ?? 0)) endings.set(key, { at: timeOf(notice), words });
  }
  const all = [...endings.values()];
  return notices.map((notice) => {
    if (notice.state === 'resolved' || all.length === 0) return notice;
    const own = wordsOf(notice.about);
    const hasEnded = all.some(({ at, words }) => at > timeOf(notice) && (isWithin(own, words) || isWithin(words, own)));
    return hasEnded ? { ...notice, hasEnded } : notice;
  });
}

function askedBy({ match }: SourceSpec, targetId: string): string[] {
  const words: unknown[] = Array.isArray(match) ? match : isFields(match) ? Object.values(match) : [targetId];
  return words.map(String);
}

/** Whether a source of states would list a notice's alert if it were open. Only then does its quiet clear the notice. */
export function isInSight(notice: FoundAlert, own: SourceSpec, ofStates: SourceSpec, targetId: string): boolean {
  const name = isFields(ofStates.match) ? ofStates.match.alertname : undefined;
  const isSaid = (word: string): boolean => mentions(notice.said ?? '', word);
  if (typeof name === 'string' && notice.name && !isSaid(name)) return false;
  const asked = askedBy(ofStates, targetId);
  // Two sources that are as narrow as each other are taken to ask for the same alert, each in its own words.
  return askedBy(own, targetId).length >= asked.length || asked.every((word) => word === name || isSaid(word));
}
