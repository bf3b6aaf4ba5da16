import type { AlertState } from '../../domain/readings.js';
import { Unreadable } from '../unreadable.js';
import { word } from './snapshot-json.js';

const WORDS: Record<AlertState, string[]> = {
  firing: ['firing', 'active', 'alerting', 'triggered', 'open', 'acknowledged'],
  silenced: ['silenced', 'suppressed'],
  inhibited: ['inhibited'],
  muted: ['muted'],
  pending: ['pending'],
  resolved: ['resolved', 'recovered', 'closed', 'completed', 'inactive', 'ok'],
};

/** The state that a monitor's word stands for. A word that Smith does not know is never taken for firing. */
export function stateFrom(value: unknown): AlertState {
  const state = (Object.keys(WORDS) as AlertState[]).find((name) => WORDS[name].includes(word(value)));
  if (state) return state;
  throw new Unreadable(`gave an alert whose state is none of ${Object.keys(WORDS).join(', ')}`);
}
