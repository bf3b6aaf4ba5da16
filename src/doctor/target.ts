// This module checks one target for `smith doctor`.

import { actionProblems, actionsOf } from '../adapters/actions/program.js';
import { openSources } from '../adapters/sources/index.js';
import type { EarlierFault } from '../adapters/sources/quiet.js';
import type { Target } from '../domain/target.js';
import { checkAlertSources } from './alerts.js';
import { checksOf, misconfigured, ok, warn, type Check, type CheckResult } from './check.js';
import { checkDenial, checkProbe } from './probes.js';
import { settingWarnings } from './timing.js';

function checkActions(target: Target, home: string): CheckResult[] {
  const actions = actionsOf(target);
  const problems = actionProblems(target, home);
  return problems.length > 0
    ? problems.map(misconfigured)
    : [ok(`${actions.map(({ name }) => name).join(', ')} can be run.`)];
}

/** Reads every source of a target, and runs none of its actions. */
export async function checkTarget(target: Target, home: string, earlier = (): EarlierFault[] => []): Promise<Check[]> {
  const { probe, service, mustDeny, alerts } = openSources(target, home);
  const alertOutcomes = checkAlertSources(alerts, { target, home }, earlier);
  const parts: (readonly [name: string, outcomes: CheckResult[] | Promise<CheckResult[]>])[] = [
    ['actions', checkActions(target, home)],
    ['probe', checkProbe('probe', probe, { target, home })],
    ['service_probe', checkProbe('service_probe', service, { target, home })],
    ...mustDeny.map((check, index) => {
      const isNamed = check.name !== target.must_deny?.[index]?.type;
      return [isNamed ? `must_deny: ${check.name}` : 'must_deny', checkDenial(check)] as const;
    }),
    ...alerts.map(({ name }, index) => [`alerts: ${name}`, alertOutcomes.then((each) => each[index] ?? [])] as const),
    ['timing', settingWarnings(target).map(warn)],
  ];
  return (await Promise.all(parts.map(async ([name, outcomes]) => checksOf(target.id, name, await outcomes)))).flat();
}
