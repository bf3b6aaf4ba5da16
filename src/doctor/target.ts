// This module checks one target for `smith doctor`.

import { actionProblems, actionsOf } from '../adapters/actions/program.js';
import type { AlertSource } from '../adapters/sources/contract.js';
import { openSources } from '../adapters/sources/index.js';
import { alertSourceWarnings } from '../adapters/sources/open-alert-source.js';
import { CLOCK_SKEW_MS } from '../domain/readings.js';
import type { Target } from '../domain/target.js';
import { AT_BASELINE, checksOf, misconfigured, ok, unreachable, warn, type Check, type Outcome } from './check.js';
import { checkDenial, checkProbe } from './probes.js';
import { settingWarnings } from './timing.js';

function checkActions(target: Target, home: string): Outcome[] {
  const actions = actionsOf(target);
  const problems = actionProblems(target, home);
  return problems.length > 0
    ? problems.map(misconfigured)
    : [ok(`${actions.map(({ name }) => name).join(', ')} can be run.`)];
}

async function checkAlerts(source: AlertSource, warnings: () => Promise<string[]>): Promise<Outcome[]> {
  const reading = await source.read(Date.now() - CLOCK_SKEW_MS);
  if (reading.status === 'unknown') return [unreachable(`The source ${reading.detail}.`)];
  const open = reading.alerts.find(({ state }) => state !== 'resolved');
  const now = open ? warn(`A matching alert is ${open.state} now. ${AT_BASELINE}`) : ok('No matching alert is open.');
  return [now, ...(await warnings()).map(warn)];
}

/** Reads every source of a target, and runs none of its actions. */
export async function checkTarget(target: Target, home: string): Promise<Check[]> {
  const { probe, service, mustDeny, alerts } = openSources(target, home);
  const parts: (readonly [name: string, outcomes: Outcome[] | Promise<Outcome[]>])[] = [
    ['actions', checkActions(target, home)],
    ['probe', checkProbe('probe', probe, { target, home })],
    ['service_probe', checkProbe('service_probe', service, { target, home })],
    ...mustDeny.map((check, index) => {
      const isNamed = check.name !== target.must_deny?.[index]?.type;
      return [isNamed ? `must_deny: ${check.name}` : 'must_deny', checkDenial(check)] as const;
    }),
    ...alerts.map((source, index) => {
      const warnings = (): Promise<string[]> => alertSourceWarnings(target, index, home);
      return [`alerts: ${source.type}`, checkAlerts(source, warnings)] as const;
    }),
    ['timing', settingWarnings(target).map(warn)],
  ];
  return (await Promise.all(parts.map(async ([name, outcomes]) => checksOf(target.id, name, await outcomes)))).flat();
}
