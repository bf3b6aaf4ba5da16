// This module lists what `validate` and `doctor` warn of: entries that load and can run, but are probably mistakes.
// A warning blocks nothing and changes no exit code, so a registry that was valid stays valid.
import type { Target } from '../../domain/target.js';
import { isUnset, namedVariables } from '../actions/program.js';
import { weakTwin } from '../evidence/twin.js';
import type { Root } from '../root/root.js';
import { promqlMistakes } from '../sources/prometheus-advice.js';
import { unexpandedPlaceholders } from './placeholders.js';
import type { Flaw } from './problem.js';
import { scheduleOutsideHours } from './schedule-hours.js';

export interface WarningContext {
  root: Root;
  /** Every valid target, by its id. */
  targets: ReadonlyMap<string, Target>;
}

/** Looks at one valid target, without contacting anything. The paths of its flaws start at the entry. */
export type WarningRule = (target: Target, context: WarningContext) => Flaw[];

const variablesNotSet: WarningRule = (target) =>
  namedVariables(target)
    .filter(({ name }) => isUnset(name))
    .map(({ path, name }) => ({
      path,
      message: `The variable ${name} is unset or empty here, so the program would run without it.`,
      fix: 'Set it wherever a worker runs, or remove it from env.',
    }));

export const WARNING_RULES: WarningRule[] = [
  variablesNotSet,
  unexpandedPlaceholders,
  scheduleOutsideHours,
  promqlMistakes,
  weakTwin,
];
