import { actionProblems, actionsOf } from '../adapters/actions/program.js';
import type { AlertSource, DenialCheck, Probe } from '../adapters/sources/contract.js';
import { openSources } from '../adapters/sources/index.js';
import { alertSourceWarnings } from '../adapters/sources/open-alert-source.js';
import { readsMonitoring } from '../adapters/sources/open-probe.js';
import { CLOCK_SKEW_MS } from '../domain/readings.js';
import type { Target } from '../domain/target.js';
import { checksOf, misconfigured, ok, unreachable, warn, type Check, type Outcome } from './check.js';
import { settingWarnings, spacingWarnings, type ProbeRole } from './timing.js';

const AT_BASELINE = 'A run would stop at its baseline.';

function checkActions(target: Target, home: string): Outcome[] {
  const actions = actionsOf(target);
  const problems = actionProblems(target, home);
  return problems.length > 0
    ? problems.map(misconfigured)
    : [ok(`${actions.map(({ name }) => name).join(', ')} can be run.`)];
}

async function checkProbe(role: ProbeRole, probe: Probe, target: Target): Promise<Outcome[]> {
  const sample = await probe.read();
  if (sample.status === 'unknown') return [unreachable(`The source ${sample.detail}.`)];
  const warnings = readsMonitoring(target[role]) ? await spacingWarnings(role, probe, sample.sampledAt, target) : [];
  return [
    sample.status === 'up' ? ok('It is up.') : warn(`It is ${sample.status}. ${AT_BASELINE}`),
    ...warnings.map(warn),
  ];
}

async function checkDenial(check: DenialCheck): Promise<Outcome[]> {
  const sample = await check.readBaseline();
  if (sample.status === 'unknown') return [unreachable(`The check ${sample.detail}.`)];
  return [
    sample.status === 'denied' ? ok('It is denied.') : warn(`It gets through with no fault at all. ${AT_BASELINE}`),
  ];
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
    ['probe', checkProbe('probe', probe, target)],
    ['service_probe', checkProbe('service_probe', service, target)],
    ...mustDeny.map((check) => ['must_deny', checkDenial(check)] as const),
    ...alerts.map((source, index) => {
      const warnings = (): Promise<string[]> => alertSourceWarnings(target, index, home);
      return [`alerts: ${source.type}`, checkAlerts(source, warnings)] as const;
    }),
    ['timing', settingWarnings(target).map(warn)],
  ];
  return (await Promise.all(parts.map(async ([name, outcomes]) => checksOf(target.id, name, await outcomes)))).flat();
}
