// This module works out which of Prometheus's rules a target's alert sources are waiting for.

import { isFields } from '../../domain/json.js';
import type { SourceSpec, Target } from '../../domain/target.js';
import { fits } from '../sources/matching.js';
import { fixedLabels, type Labels, type Rule } from './rules.js';
import { alertmanagerOf } from './servers.js';

/** The other kinds of source raise alerts by rules of their own. */
const DOWNSTREAM = ['slack', 'pagerduty', 'snapshot', 'command'];

export const isDownstream = ({ type }: SourceSpec): boolean => DOWNSTREAM.includes(type);
const downstreamOf = ({ alert_source }: Target): SourceSpec[] => alert_source.filter(isDownstream);

/** Whether any of its sources can show an alert that Prometheus raised. */
export const hearsPrometheus = (target: Target): boolean =>
  alertmanagerOf(target) !== undefined || downstreamOf(target).length > 0;

/** The words and values in the `match` of the sources that come after Alertmanager. */
const wordsOf = (target: Target): unknown[] =>
  downstreamOf(target).flatMap(({ match }) => (isFields(match) ? Object.values(match) : [match].flat()));

/** The rule's name, where the registry gives it. */
export function statedName(target: Target, rules: Rule[]): string | undefined {
  const words = new Set(wordsOf(target).map((word) => String(word).toLowerCase()));
  return alertmanagerOf(target)?.match?.alertname ?? rules.find(({ name }) => words.has(name.toLowerCase()))?.name;
}

/** The names of the labels in which an alert is not what the Alertmanager source matches. */
export function differencesFrom(target: Target, labels: Labels): string[] {
  const spec = alertmanagerOf(target);
  if (!spec) return [];
  if (!spec.match) return fits(labels, undefined, target.id) ? [] : ['target'];
  return Object.keys(spec.match).filter((name) => labels[name] !== spec.match?.[name]);
}

/** Whether these labels alone show an alert to be the target's. */
export const isWanted = (target: Target, labels: Labels): boolean =>
  fits(labels, alertmanagerOf(target)?.match, target.id);

/** The rules that can be told to be the target's before any of them fires, the likeliest first. */
export function likelyRules(target: Target, rules: Rule[], external: Labels): Rule[] {
  const name = statedName(target, rules);
  if (name === undefined) return rules.filter((rule) => isWanted(target, { ...external, ...fixedLabels(rule) }));
  const named = rules.filter((rule) => rule.name === name);
  const possible = named.filter((rule) => conflictingLabels(target, fixedLabels(rule)).length === 0);
  return possible.length > 0 ? possible : named;
}

/** Those of the differences that no further label could mend. */
export const conflictingLabels = (target: Target, labels: Labels): string[] =>
  differencesFrom(target, labels).filter((name) => name in labels);
