// This module turns a run's outcome into the last event that the clones get of it.
import type { RunAnomaly, RunMilestone } from './events.js';
import type { Outcome } from './run.js';
import type { IssueKind } from './verdict/issues.js';
import { judge } from './verdict/judge.js';

const ANOMALIES: Partial<Record<IssueKind, RunAnomaly>> = {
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
