// This module looks over a new target before it is saved, and changes nothing. It refuses a fault that could never
// run, and notes what would stop a first run or weaken its proof.
import { aggregates } from '../adapters/alerting/series.js';
import { deniedKey } from '../adapters/faults/denied.js';
import { faultProblem } from '../adapters/faults/examine.js';
import { openSources } from '../adapters/sources/index.js';
import { written } from '../domain/alert-path/forecast.js';
import type { Target } from '../domain/target.js';
import type { ChosenAlert } from './alerts.js';
import { usage } from './request.js';

const LONG_FAULT_SECONDS = 900;

export function refuseSecretsManager(target: Target): void {
  const [key] = deniedKey(target) ?? [];
  if (!key) return;
  const fix = key === 'system' ? ' If it is none, say what it is with --key system=NAME.' : '';
  throw usage(`By its name, this is a secrets manager, which is never a target.${fix}`);
}

export async function refuseUnusableFault({ fault }: Target, home: string): Promise<void> {
  const problem = fault && (await faultProblem(fault, home));
  if (problem)
    throw usage(`${problem}\nIf the fault is for a worker on another host, --print gives the entry unchecked.`);
}

export async function notesOn(target: Target, { rule }: ChosenAlert, home: string): Promise<string[]> {
  const { probe, service } = openSources(target, home);
  const reads = Object.entries({ probe, 'service probe': service }).map(async ([name, source]) => {
    const sample = await source.read();
    const state = sample.status === 'unknown' ? sample.detail : `is ${sample.status} now`;
    return sample.status !== 'up' && `The ${name} ${state}. A run would stop before its inject.`;
  });
  return [
    ...(await Promise.all(reads)),
    !rule.healthy && `Prometheus could not evaluate ${rule.name} the last time that it tried.`,
    aggregates(rule.expression) &&
      `${rule.name} sums up several series. Trouble in any of them during the fault would raise the same alert.`,
    target.alert_sla_seconds > LONG_FAULT_SECONDS &&
      `${rule.name} is slow to fire, so a run can hold the fault for up to ${written(target.max_duration_seconds)}.`,
  ].filter((note) => note !== false);
}
