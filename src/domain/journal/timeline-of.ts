// This module reads a run's timeline out of its state, ready for the verdict.

import { plural } from '../text.js';
import type { Restorer, Stop, Timeline } from '../timeline.js';
import { emptyTrace } from './alert-log.js';
import type { Evidence } from './evidence.js';
import type { JournalState } from './state.js';

const RESCUES: Record<Exclude<Restorer, 'workflow'>, string> = {
  guard: 'The workflow was terminated or reset, so its guard ended the run.',
  failsafe: 'The failsafe had to end the run before its workflow did.',
  recover: 'The run was stranded, and was ended by recovery.',
};

/** Only a run that its own workflow saw through to the end is judged on its evidence alone. */
function stopOf({ stop: line, restoration }: JournalState, recorder: Restorer): Stop {
  const { stop, by } = line ?? { stop: { reason: 'interrupted' }, by: recorder };
  // It is the failsafe's own job to end a fault at its maximum duration.
  const actors = stop.reason === 'max_duration' ? [recorder] : [by, restoration?.by, recorder];
  const rescuer = actors.find((actor) => actor !== undefined && actor !== 'workflow');
  const isUnexplained =
    ['observed', 'max_duration'].includes(stop.reason) || (stop.reason === 'interrupted' && !stop.detail);
  return rescuer && isUnexplained ? { reason: 'interrupted', detail: RESCUES[rescuer] } : stop;
}

function baselineCaveats({ baseline, inject }: JournalState): string[] {
  const samples = new Set(baseline.map(({ checked_at }) => checked_at)).size;
  if (!inject || samples >= baseline.length) return [];
  return [`The baseline's ${baseline.length} reads of the probe gave ${plural(samples, 'distinct sample')}.`];
}

export type Signals = Pick<Timeline, 'probe' | 'service' | 'must_deny' | 'denials' | 'alerts' | 'clock_steps'>;

export const signalsOf = (evidence: Evidence): Signals => ({
  probe: evidence.probe.spans,
  service: evidence.service.spans,
  must_deny: evidence.mustDeny.spans,
  denials: evidence.denials.map(({ trace }) => trace),
  alerts: evidence.alerts.map(({ trace }) => trace),
  clock_steps: evidence.clockSteps,
});

export function timelineOf(state: JournalState, recorder: Restorer): Timeline {
  const { evidence, pinned } = state;
  const alerts = pinned.alert_sources.map(emptyTrace);
  const sureAt = evidence?.sureAt ?? null;
  return {
    inject_at: evidence?.injectAt ?? null,
    fault_at: evidence && sureAt !== null ? evidence.earliestAt : null,
    fault_sure_at: sureAt,
    ...(evidence
      ? signalsOf(evidence)
      : { probe: [], service: [], must_deny: [], denials: [], alerts, clock_steps: [] }),
    ...state.imported?.evidence,
    traffic: evidence ? { baseline: state.baselineLoad.summary(), fault: evidence.load.summary() } : null,
    skews: state.skews.skews,
    caveats: [...(evidence ? pinned.caveats : []), ...baselineCaveats(state)],
    stop: stopOf(state, recorder),
    restore: state.restoration ?? null,
  };
}
