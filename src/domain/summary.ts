import type { RunRecord, SignalResult } from './record.js';
import type { TargetCard } from './target.js';
import { plural, seconds } from './text.js';
import type { Timeline } from './timeline.js';

/** A label and its value: what the terminal, Slack, Linear and Temporal's UI all lay out in their own way. */
export type Fact = [label: string, value: string];

function abortThresholds(card: TargetCard): string {
  const tolerance = card.failover_tolerance_seconds > 0 ? ` for ${seconds(card.failover_tolerance_seconds)}` : '';
  return [
    `the service is ${card.abort_threshold === 'down' ? 'down' : 'degraded or down'}${tolerance}`,
    ...(card.must_deny_type ? ['a must_deny request gets through'] : []),
    'a source is lost',
    `or ${seconds(card.max_duration_seconds)} have passed`,
  ].join(', ');
}

export function cardFacts(card: TargetCard): Fact[] {
  return [
    ['Target', `${card.id} [${card.env}], ${card.system}, owned by ${card.owner}`],
    ['Hypothesis', card.hypothesis],
    ['Fault', `${card.inject_action}, undone by ${card.restore_action}`],
    ['Blast radius', `${card.blast_radius}${card.blast_radius === 'trivial' ? '' : ', so a person must approve'}`],
    ['Detection SLA', `${seconds(card.detect_sla_seconds)} (${card.probe_type})`],
    ['Alert SLA', `${seconds(card.alert_sla_seconds)} (${card.alert_sources.join(', ')})`],
    ['Failover', card.expects_failover ? 'claimed: the service stays up' : 'not claimed'],
    ['Abort when', abortThresholds(card)],
  ];
}

function signalFact({ fired, within_sla, elapsed_s }: SignalResult, slaSeconds: number, timeline: Timeline): string {
  const sla = `SLA ${seconds(slaSeconds)}`;
  const { fault_at, restore } = timeline;
  const isPastSla = fault_at !== null && restore !== null && restore.started_at >= fault_at + slaSeconds * 1000;
  if (!fired) return isPastSla ? `not seen (${sla})` : 'not judged: the run stopped first';
  return `${within_sla ? 'in time' : 'late'}, after ${seconds(elapsed_s ?? 0)} (${sla})`;
}

function failoverFact({ claimed, held, samples, longest_gap_s }: RunRecord['failover']): string {
  if (!claimed) return 'not claimed';
  if (held === null) return 'not judged';
  return `${held ? 'held' : 'did not hold'} (${plural(samples, 'sample')}, longest gap ${seconds(longest_gap_s ?? 0)})`;
}

function restoredFact({ restore_confirmed, restored_by, timeline }: RunRecord): string {
  if (restore_confirmed === null) return 'nothing was injected';
  if (!restore_confirmed) return 'NOT CONFIRMED: the fault may still be live';
  const by = restored_by === 'workflow' ? '' : `, by ${restored_by === 'recover' ? 'recovery' : `the ${restored_by}`}`;
  return `yes, confirmed${by}${timeline.restore?.witnessed ? '' : ' (the probe could not witness it)'}`;
}

export const verdictText = ({ verdict, abort_reason }: RunRecord): string =>
  abort_reason ? `${verdict} (${abort_reason})` : verdict;

export function resultFacts(record: RunRecord): Fact[] {
  const { alert, rules, timeline } = record;
  const delivery = alert.fired && !alert.delivery_checked ? '; delivery not checked' : '';
  const alerts = alert.sources.map(
    (source) => `${source.source}: ${signalFact(source, rules.alert_sla_seconds, timeline)}`,
  );
  const signals: Fact[] = [
    ['Detection', signalFact(record.detection, rules.detect_sla_seconds, timeline)],
    ['Alerting', alerts.join('; ') + delivery],
    ['Failover', failoverFact(record.failover)],
  ];
  return [...(record.restore_confirmed === null ? [] : signals), ['Restored', restoredFact(record)]];
}
