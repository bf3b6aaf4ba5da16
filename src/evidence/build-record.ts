// This module judges a timeline, and lays the result out as a run record.

import { judge, rulesOf } from '../claims/judge.js';
import { detectionSpan } from '../claims/spans.js';
import type { Span, Timeline } from '../claims/timeline.js';
import type { TargetCard } from '../shared/target.js';
import { iso } from '../shared/text.js';
import type { RunRecord } from './record.js';

export type RunFacts = Pick<
  RunRecord,
  | 'run_id'
  | 'timestamp'
  | 'baseline'
  | 'requested_by'
  | 'approved_by'
  | 'signatures'
  | 'game_day'
  | 'zone'
  | 'announced'
  | 'definition_hash'
  | 'scripts_hash'
  | 'file_digests'
  | 'alert_path'
  | 'other_alert_paths'
  | 'alert_path_unknown'
>;

function transitionsOf({ probe, inject_at, restore }: Timeline): RunRecord['probe_transitions'] {
  if (inject_at === null) return [];
  const detected = detectionSpan(probe, inject_at);
  const noteOn = (span: Span): string =>
    span.unknown?.detail ?? (span === detected ? 'fault detected' : 'while the fault was live');
  const transitions = probe
    .filter((span, index) => span === detected || span.status !== (probe[index - 1]?.status ?? 'up'))
    .map((span) => ({ at: iso(span.from), status: span.status, note: noteOn(span) }));
  if (restore?.confirmed && transitions.length > 0) {
    transitions.push({ at: iso(restore.finished_at), status: 'up', note: 'recovery confirmed' });
  }
  return transitions;
}

/** `findingId` is kept only if the run raises a finding. */
export function buildRecord(card: TargetCard, facts: RunFacts, timeline: Timeline, findingId: string): RunRecord {
  const rules = rulesOf(card);
  const { issues, severity, suggested_next, ...judged } = judge(timeline, rules);
  const { run_id, timestamp, baseline, ...provenance } = facts;
  return {
    schema_version: rules.version,
    run_id,
    target: card.id,
    ...(card.drill && { drill: card.drill }),
    env: card.env,
    system: card.system,
    owner: card.owner,
    project: card.project,
    blast_radius: card.blast_radius,
    timestamp,
    hypothesis: card.hypothesis,
    baseline,
    inject_action: card.inject_action,
    restore_action: card.restore_action,
    probe_transitions: transitionsOf(timeline),
    ...judged,
    ...provenance,
    restored_by: timeline.restore?.by ?? null,
    finding_id: severity ? findingId : null,
    rules,
    timeline,
  };
}
