// This module judges a timeline, and lays the result out as a run record.

import type { RunRecord } from './record.js';
import type { TargetCard } from './target.js';
import { iso } from './text.js';
import type { Span, Timeline } from './timeline.js';
import { judge, rulesOf } from './verdict/judge.js';
import { detectionSpan } from './verdict/signals.js';

export type RunFacts = Pick<
  RunRecord,
  | 'run_id'
  | 'timestamp'
  | 'baseline'
  | 'requested_by'
  | 'approved_by'
  | 'signatures'
  | 'game_day'
  | 'announced'
  | 'definition_hash'
  | 'scripts_hash'
  | 'alert_path'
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
    schema_version: 2,
    run_id,
    target: card.id,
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
