// This module makes the name of a rule, group or receiver safe to show and record. People put addresses in names too.

import { sha256 } from '../platform/digest.js';
import { suggestion } from '../platform/yaml/schema-check.js';
import type { Rule } from '../rules/engines/engine.js';
import { alertName } from './alert-fields.js';

/** The dots, slashes and colons of names such as `k8s.rules.cpu`, `team/edge` and `node:down`, which make no address. */
const HARMLESS = /\.(rules?|alerts?|ya?ml|hook)\b\.?|(?<![:/])\/|(?<!:):(?=[a-z]+(?![a-z:]))/gi;

/** A name that could hold an address gives way to its hash, which still tells it from the others. */
export const shownName = (name: string): string =>
  alertName(name.replace(HARMLESS, ' ')) === undefined ? `#${sha256(name).slice(0, 8)}` : name;

/** The rule's name that a mistyped one is nearest to, if any is near. */
export function nearestName(typed: string, rules: Rule[]): string | null {
  const names = new Map(rules.map(({ name }) => [name.toLowerCase(), name]));
  const nearest = names.get(suggestion(typed, [...names.keys()]) ?? '');
  return nearest ? shownName(nearest) : null;
}
