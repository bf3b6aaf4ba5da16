// This module picks the one alert that a new target expects, of all that rules with its name could raise. If the probe
// or the `match` fitted a second one, another node's trouble during the fault could pass for this node's.
import { suggestion } from '../platform/yaml/schema-check.js';
import type { Labels, Rule } from '../rules/engines/engine.js';
import { fixedLabels } from '../rules/path/target-rules.js';
import { misuse, type SmithError } from '../shared/errors.js';
import { oneLine } from '../shared/text.js';
import { narrowed } from './rule-series.js';

/** A template that only copies a label of the series, such as `{{ $labels.instance }}`. */
const COPY = /^\{\{-?\s*(?:\$labels|\.Labels)\.(\w+)\s*-?\}\}$/;

export interface PossibleAlert {
  rule: Rule;
  series: Labels;
  /** Those that are known before it fires. */
  labels: Labels;
}

export interface ChosenAlert {
  rule: Rule;
  series: Labels;
  /** The labels that tell it from every other alert. */
  match: Labels;
  /** The rule's expression, for this series alone. */
  expression: string;
}

/** The label of the series from which the alert's label `name` gets its value. A rule's own labels replace a series'. */
const sourceOf = (rule: Rule, name: string): string | undefined =>
  Object.hasOwn(rule.labels, name) ? COPY.exec(rule.labels[name] ?? '')?.[1] : name;

export function possibleAlert(rule: Rule, series: Labels): PossibleAlert {
  const labels: Labels = {};
  for (const name of Object.keys({ ...series, ...rule.labels })) {
    const value = series[sourceOf(rule, name) ?? ''];
    if (value) labels[name] = value;
  }
  const fixed = Object.entries(fixedLabels(rule)).filter(([, value]) => value !== '');
  return { rule, series, labels: { ...labels, ...Object.fromEntries(fixed) } };
}

export const fitting = (alerts: PossibleAlert[], given: Labels): PossibleAlert[] =>
  alerts.filter(({ labels }) => Object.entries(given).every(([name, value]) => labels[name] === value));

export const valuesOf = (alerts: PossibleAlert[], name: string): string[] =>
  [...new Set(alerts.flatMap(({ labels }) => labels[name] ?? []))].sort();

const namesIn = (alerts: PossibleAlert[]): string[] => [
  ...new Set(alerts.flatMap(({ labels }) => Object.keys(labels))),
];

/** The labels in which these alerts differ, with the one that tells most of them apart first. */
export const tellingLabels = (alerts: PossibleAlert[]): string[] =>
  namesIn(alerts)
    .filter((name) => new Set(alerts.map(({ labels }) => labels[name])).size > 1)
    .sort((a, b) => valuesOf(alerts, b).length - valuesOf(alerts, a).length);

/** A value with a dot, colon or slash may be an address, and Smith shows none. */
export const mayBeShown = (value: string): boolean => /^[\p{L}\d_ -]{1,60}$/u.test(value);

function withValues(alerts: PossibleAlert[], name: string): string {
  const values = valuesOf(alerts, name);
  if (!values.every(mayBeShown)) return name;
  return `${name} (${values.slice(0, 8).join(', ')}${values.length > 8 ? ', …' : ''})`;
}

const refusal = (message: string): SmithError => misuse(oneLine(message));

function whyNoneFits(alerts: PossibleAlert[], given: Labels, rule: string): string {
  const known = namesIn(alerts).filter((name) => name !== 'alertname');
  const others =
    known.length > 0 ? `Its alerts have ${known.join(', ')}.` : 'Its alerts have none, so leave --label out.';
  for (const [name, value] of Object.entries(given)) {
    if (fitting(alerts, { [name]: value }).length > 0) continue;
    if (known.includes(name))
      return `No alert of ${rule} has that value in ${withValues(alerts, name)}. Check --label.`;
    if (alerts.some((alert) => Object.hasOwn(alert.rule.labels, name))) {
      return `${rule} fills in ${name} by a template, so Smith cannot tell which series a value belongs to. ${others}`;
    }
    const meant = suggestion(name, known);
    return `No alert of ${rule} has the label ${name}. ${meant ? `Did you mean ${meant}?` : others}`;
  }
  return `No one alert of ${rule} has all of those labels. Check each --label.`;
}

/** Of several series, a target is about the one that bears its name. */
export function labelNamedLike(alerts: PossibleAlert[], id: string): Labels {
  const name = tellingLabels(alerts).find((name) => fitting(alerts, { [name]: id }).length > 0);
  return name ? { [name]: id } : {};
}

/** `alerts` are of rules with one name, and there is at least one. */
export function chooseAlert(alerts: PossibleAlert[], given: Labels): ChosenAlert {
  const name = alerts[0]?.rule.name ?? '';
  const left = fitting(alerts, given);
  const [alert] = left;
  if (!alert) throw refusal(whyNoneFits(alerts, given, name));
  if (left.length > 1) {
    const choices = tellingLabels(left).map((label) => withValues(left, label));
    const fix =
      choices.length > 0
        ? `Name the one that the fault hits with --label NAME=VALUE. They differ in ${choices.join('; ')}.`
        : 'No label that Smith can foresee tells them apart. Give the rule one, or write the entry by hand.';
    throw refusal(`${name} can raise ${left.length} alerts, and any of them would count as this target's. ${fix}`);
  }
  const { rule, series, labels } = alert;
  const ofSeries = (names: string[]): string[] => names.filter((label) => series[sourceOf(rule, label) ?? '']);
  const named = ofSeries(Object.keys(given));
  // A series that is alone today is tied by all its labels, so that a node added later does not count for it.
  const tied = named.length > 0 ? named : ofSeries(Object.keys(labels));
  const match = Object.entries(labels).filter(([label]) => tied.includes(label) || label in fixedLabels(rule));
  const sources = tied.map((label) => sourceOf(rule, label) ?? '');
  return {
    rule,
    series,
    match: { alertname: rule.name, ...Object.fromEntries(match) },
    expression: narrowed(
      rule.expression,
      Object.fromEntries(Object.entries(series).filter(([label]) => sources.includes(label))),
    ),
  };
}
