import type { RunEvent, RunIdentity, RunMilestone } from '../../src/clones/run-events.js';

/** An event of a trivial staging run on squad `team-0` and project `app-0`, unless `more` says otherwise. */
export const eventOf = (milestone: RunMilestone, more: Partial<RunIdentity & { at: number }> = {}): RunEvent => ({
  run_id: 'run-1',
  target: 'node-0',
  owner: 'team-0',
  project: 'app-0',
  env: 'staging',
  blast_radius: 'trivial',
  at: Date.now(),
  ...milestone,
  ...more,
});

export const STARTED: RunMilestone = { type: 'run_started' };

export const finished = (...anomalies: Extract<RunMilestone, { type: 'run_finished' }>['anomalies']): RunMilestone => ({
  type: 'run_finished',
  verdict: 'ABORTED',
  record: 'review-resilience/smith/runs/2027-01-05-node-0.json',
  anomalies,
});
