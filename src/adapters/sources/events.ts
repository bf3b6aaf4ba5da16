import type { Fields } from '../../domain/json.js';
import { mentions } from '../../domain/naming.js';
import type { AlertState } from '../../domain/readings.js';
import { text } from '../config/fields.js';
import { isSigned } from '../slack/api.js';
import { fits, matchField, textsIn, valuesAt, type Match } from './matching.js';
import { knownState, stateFrom, stateInText } from './states.js';

// How a document found by a SIEM's search is read as an alert.

export const eventFields = { match: matchField, state_field: text().optional() };

const TARGET_FIELDS = ['target', 'labels.target'];
const STATE_FIELDS = ['state', 'status', 'alert.state', 'alert.status', 'kibana.alert.status'];

/** A search engine finds `proxy-10` for `proxy-1`, so what it returns is compared again. */
export function isForTarget(event: Fields, match: Match, targetId: string): boolean {
  const texts = textsIn(event);
  // A SIEM may take in the channel where Smith announces its runs.
  if (texts.some(isSigned)) return false;
  if (match) return fits(event, match, targetId);
  const named = TARGET_FIELDS.flatMap((path) => valuesAt(event, path)).filter((value) => typeof value === 'string');
  return named.length > 0 ? named.includes(targetId) : texts.some((said) => mentions(said, targetId));
}

export function stateOfEvent(event: Fields, stateField: string | undefined): AlertState {
  if (stateField) return stateFrom(valuesAt(event, stateField)[0]);
  const states = STATE_FIELDS.flatMap((path) => valuesAt(event, path)).flatMap((value) => knownState(value) ?? []);
  if (states.length === 0) return stateInText(textsIn(event).join('\n'));
  return states.find((state) => state !== 'firing') ?? 'firing';
}
