// This module knows the words that monitors give an alert's state. A word that is not here is never taken for firing.

import type { AlertState } from '../../domain/readings.js';
import { word } from './snapshot-json.js';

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
