// This module defines the events that a run sends to the clones.
import type { GateId } from './gate-id.js';
import type { Verdict } from './record.js';
import type { BlastRadius, Env } from './target.js';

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
