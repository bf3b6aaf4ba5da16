import type { AlertState } from '../../domain/readings.js';
import { word } from './snapshot-json.js';
import { Unreadable } from './unreadable.js';

const WORDS: Partial<Record<AlertState, string[]>> = {
  firing: ['firing', 'active', 'alerting', 'triggered', 'open', 'acknowledged'],
  silenced: ['silenced', 'suppressed'],
  inhibited: ['inhibited'],
  muted: ['muted'],
  pending: ['pending'],
  resolved: ['resolved', 'recovered', 'closed', 'completed', 'deleted', 'inactive', 'ok'],
};

export const knownState = (value: unknown): AlertState | undefined =>
  (Object.keys(WORDS) as AlertState[]).find((state) => WORDS[state]?.includes(word(value)));

/** The state that a monitor's word stands for. A word that Smith does not know is never taken for firing. */
export function stateFrom(value: unknown): AlertState {
  const state = knownState(value);
  if (state) return state;
  throw new Unreadable(`gave an alert whose state is none of ${Object.keys(WORDS).join(', ')}`);
}

const HEADER = /\[(firing|alerting|triggered|resolved|recovered|ok|pending)\b[^\]\n]{0,40}\]/gi;
const NOTICE = /(?<![\w-])(resolved|recovered|silenced|suppressed|inhibited|muted|pending)(?![\w-])/i;

/**
 * The state that a notification's words give it. A header such as [FIRING:1] decides, so that "could not be resolved"
 * in a description does no harm. With no header, any word of a lesser state is believed.
 */
export function stateInText(text: string): AlertState {
  const headers = [...text.matchAll(HEADER)].map(([, name]) => stateFrom(name));
  if (headers.length > 0) return headers.find((state) => state !== 'firing') ?? 'firing';
  return knownState(NOTICE.exec(text)?.[1]) ?? 'firing';
}
