// This module defines the events that a run sends to the clones, and turns a run's outcome into the last of them.

import { judge } from '../claims/judge.js';
import type { Verdict } from '../evidence/record.js';
import type { GateId, Outcome } from '../run/run-request.js';
import type { BlastRadius, Env } from '../shared/target.js';

export type RunAnomaly = 'restore-unconfirmed' | 'blast-radius-exceeded' | 'failed-open' | 'probe-flapping';

export interface RunIdentity {
  run_id: string;
  target: string;
  owner: string;
  project: string;
  env: Env;
  blast_radius: BlastRadius;
}

export type RunMilestone =
  /** The run passed its gates. A refused run gives only `run_refused`, unless the refusal came later. */
  | { type: 'run_started' }
  | { type: 'run_refused'; gate: GateId }
  | { type: 'fault_live' }
  | { type: 'fault_ended' }
  /** `record` is a path from the root. */
  | { type: 'run_finished'; verdict: Verdict; record: string; anomalies: RunAnomaly[] };

/** What an experiment tells the clones of its scopes. Delivery is best effort, and an event may come twice. */
export type RunEvent = RunIdentity & RunMilestone & { at: number };

const ANOMALIES: Record<string, RunAnomaly> = {
  restore_unconfirmed: 'restore-unconfirmed',
  blast_radius_exceeded: 'blast-radius-exceeded',
  failed_open: 'failed-open',
  probe_flapped: 'probe-flapping',
};

export function closingMilestone(outcome: Outcome): RunMilestone {
  if (outcome.outcome !== 'recorded') return { type: 'run_refused', gate: outcome.gate };
  const { timeline, rules, verdict } = outcome.record;
  const anomalies = judge(timeline, rules).issues.flatMap(({ kind }) => ANOMALIES[kind] ?? []);
  return { type: 'run_finished', verdict, record: outcome.record_path, anomalies };
}
