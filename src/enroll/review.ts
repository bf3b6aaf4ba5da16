// This module reviews a new target. It refuses a fault that could never run, and notes what would stop a first run or
// weaken its proof, and who must do what next. It shows no address and no label's value.

import { faultProblem } from '../faults/actions.js';
import { deniedKey } from '../faults/hard-deny.js';
import { actionProblems } from '../faults/program-check.js';
import { fields, paint, screen, warning, wrap } from '../platform/screen.js';
import type { Line } from '../registry/append-entry.js';
import { written } from '../rules/path/forecast.js';
import { misuse } from '../shared/errors.js';
import type { Target } from '../shared/target.js';
import { seconds } from '../shared/text.js';
import { openSources } from '../sources/open-sources.js';
import { flagHint } from './monitoring.js';
import type { ChosenAlert } from './pick-alert.js';
import { aggregates } from './rule-series.js';

const LONG_FAULT_SECONDS = 900;

export function refuseSecretsManager(target: Target): void {
  const [key] = deniedKey(target) ?? [];
  if (!key) return;
  const fix = key === 'system' ? ' If it is none, say what it is with --key system=NAME.' : '';
  throw misuse(`By its name, this is a secrets manager, which is never a target.${fix}`);
}

export async function refuseUnusableFault(target: Target, home: string): Promise<void> {
  const problem = target.fault ? await faultProblem(target.fault, home) : actionProblems(target, home).join('\n');
  if (problem)
    throw misuse(`${problem}\nIf the fault is for a worker on another host, --print gives the entry unchecked.`);
}

export async function notesOn(target: Target, { rule }: ChosenAlert, home: string): Promise<string[]> {
  const { probe, service } = openSources(target, home);
  const reads = Object.entries({ probe, service_probe: service }).map(async ([key, source]) => {
    if (!source) return false;
    const sample = await source.read();
    const state =
      sample.status === 'unknown' ? sample.detail : `is ${sample.status} now${sample.why ? `: it ${sample.why}` : ''}`;
    return (
      sample.status !== 'up' &&
      `The ${key.replace('_', ' ')} ${state}. A run would stop before its inject.${flagHint(state, key)}`
    );
  });
  return [
    ...(await Promise.all(reads)),
    aggregates(rule.expression) &&
      `${rule.name} sums up several series. Trouble in any of them during the fault would raise the same alert.`,
    target.alert_sla_seconds > LONG_FAULT_SECONDS &&
      `${rule.name} is slow to fire, so a run can hold the fault for up to ${written(target.max_duration_seconds)}.`,
  ].filter((note) => note !== false);
}

export interface Enrolled {
  target: string;
  file: string;
  owner: string;
  rule: string;
  fault: string;
  /** The names of the labels in the alert's `match`. */
  labels: string[];
  detect_sla_seconds: number;
  alert_sla_seconds: number;
  max_duration_seconds: number;
  assumed: Record<string, unknown>;
  notes: string[];
}

export function enrolled(target: Target, alert: ChosenAlert, assumed: Line[], notes: string[], file: string): Enrolled {
  const { id, owner, inject, detect_sla_seconds, alert_sla_seconds, max_duration_seconds } = target;
  return {
    target: id,
    file,
    owner,
    rule: alert.rule.name,
    fault: inject.name,
    labels: Object.keys(alert.match),
    detect_sla_seconds,
    alert_sla_seconds,
    max_duration_seconds,
    assumed: Object.fromEntries(assumed.map(({ key, value }) => [key, value])),
    notes,
  };
}

export function renderEnrolled(result: Enrolled): string {
  const { target, file, owner } = result;
  const assumed = Object.entries(result.assumed).map(([key, value]) => `${key}: ${String(value)}`);
  const steps = [
    `You: read the entry${assumed.length > 0 ? ', correct what was assumed,' : ''} and set enabled: true. "smith doctor ${target}" checks it.`,
    `${owner}: review it, and set owner_signoff: true.`,
    `Anybody: "smith dry-run ${target}", and then "smith run ${target}".`,
  ];
  return screen(
    `Enroll: ${target}`,
    fields([
      ['Added to', file],
      ['Fault', result.fault],
      ['Alert', `${result.rule}, matched by ${result.labels.join(', ')}`],
      ['Detection SLA', seconds(result.detect_sla_seconds)],
      ['Alert SLA', seconds(result.alert_sla_seconds)],
      ['Longest fault', seconds(result.max_duration_seconds)],
      ['Assumed', assumed.join(', ')],
    ]),
    result.notes.map(warning),
    [paint.bold('Next'), ...steps.map((step, index) => `${index + 1}. ${wrap(step, 3)}`)],
  );
}
