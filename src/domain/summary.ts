// This module words a target's card and a run's result, once for every place that shows them.

import type { BaseRecord, RunRecord, SignalResult } from './record.js';
import type { TargetCard } from './target.js';
import { plural, seconds } from './text.js';
import type { Timeline, Traffic } from './timeline.js';

/** A label and its value: what the terminal, Slack, Linear and Temporal's UI all lay out in their own way. */
export type Fact = [label: string, value: string];

function abortThresholds(card: TargetCard): string {
  const tolerance =
    card.failover_tolerance_seconds > 0 ? ` for ${seconds(card.failover_tolerance_seconds)} in all` : '';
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
    ...(card.fault_expiry ? [['Expires', card.fault_expiry] satisfies Fact] : []),
    ['Blast radius', `${card.blast_radius}${card.blast_radius === 'trivial' ? '' : ', so a person must approve'}`],
    ...(card.signed_approval
      ? [['Signatures', 'one person signs the request, and another the approval'] satisfies Fact]
      : []),
    ['Detection SLA', `${seconds(card.detect_sla_seconds)} (${card.probe_type})`],
    ['Alert SLA', `${seconds(card.alert_sla_seconds)} (${card.alert_sources.join(', ')})`],
    ...(card.resolve_sla_seconds === undefined
      ? []
      : [['Resolve SLA', `${seconds(card.resolve_sla_seconds)} after the restore`] satisfies Fact]),
    ['Failover', card.expects_failover ? 'claimed: the service stays up' : 'not claimed'],
    ['Abort when', abortThresholds(card)],
  ];
}

function signalFact(
  { fired, within_sla, elapsed_s, resolution_s = 0 }: SignalResult,
  slaSeconds: number,
  timeline: Timeline,
): string {
  const sla = `SLA ${seconds(slaSeconds)}`;
  const { fault_at, restore } = timeline;
  const isPastSla = fault_at !== null && restore !== null && restore.started_at >= fault_at + slaSeconds * 1000;
  if (!fired) return isPastSla ? `not seen (${sla})` : 'not judged: the run stopped first';
  const resolution = resolution_s >= 0.05 ? `, timed to within ${seconds(resolution_s)}` : '';
  return `${within_sla ? 'in time' : 'late'}, after ${seconds(elapsed_s ?? 0)} (${sla}${resolution})`;
}

function resolveFacts({ resolve, rules }: RunRecord): Fact[] {
  if (!resolve) return [];
  const { within_sla, elapsed_s } = resolve;
  const when =
    elapsed_s === null ? 'not seen' : `${within_sla ? 'in time' : 'late'}, ${seconds(elapsed_s)} after the restore`;
  return [['Resolved', `${when} (SLA ${seconds(rules.resolve_sla_seconds ?? 0)})`]];
}

function failoverFact({ claimed, held, samples, longest_gap_s }: RunRecord['failover']): string {
  if (!claimed) return 'not claimed';
  if (held === null) return 'not judged';
  return `${held ? 'held' : 'did not hold'} (${plural(samples, 'sample')}, longest gap ${seconds(longest_gap_s ?? 0)})`;
}

function denialFact({ name, held, denied, answers }: RunRecord['must_deny'][number]): string {
  if (held === false) return `${name}: FAILED OPEN (${answers.at(-1)})`;
  return `${name}: ${held ? 'held' : 'not judged'} (${plural(denied, 'denial')}${denied > 0 ? `: ${answers.join(', ')}` : ''})`;
}

function loadFact({ requests, failures, p50_ms, p95_ms }: Traffic['fault']): string {
  return `${plural(requests, 'request')}, ${failures} failed${p50_ms === null ? '' : `, p50 ${p50_ms} ms, p95 ${p95_ms} ms`}`;
}

function restoredFact({ restore_confirmed, restored_by, timeline }: RunRecord): string {
  if (restore_confirmed === null) return 'nothing was injected';
  if (!restore_confirmed) return `${NOT_RESTORED}: recovery is not confirmed, and the fault may still be live`;
  const by = restored_by === 'workflow' ? '' : `, by ${restored_by === 'recover' ? 'recovery' : `the ${restored_by}`}`;
  return `yes, confirmed${by}${timeline.restore?.witnessed ? '' : ' (the probe could not witness it)'}`;
}

/** It comes before the verdict, wherever a person sees that. */
export const NOT_RESTORED = 'NOT RESTORED';

export function verdictText({ verdict, abort_reason, restore_confirmed }: BaseRecord): string {
  const text = abort_reason ? `${verdict} (${abort_reason})` : verdict;
  return restore_confirmed === false ? `${NOT_RESTORED}, after ${text}` : text;
}

export function resultFacts(record: RunRecord): Fact[] {
  // A workflow that replays a history of 0.1.0 passes a record with neither of the last two.
  const { alert, rules, timeline, must_deny = [], service } = record;
  const delivery = alert.fired && !alert.delivery_checked ? '; delivery not checked' : '';
  const alerts = alert.sources.map((source, index) => {
    const name = timeline.alerts[index]?.name;
    return `${source.source}: ${signalFact(source, rules.alert_sla_seconds, timeline)}${name ? `, as ${name}` : ''}`;
  });
  const signals: Fact[] = [
    ['Detection', signalFact(record.detection, rules.detect_sla_seconds, timeline)],
    ['Alerting', alerts.join('; ') + delivery],
    ...resolveFacts(record),
    ['Failover', failoverFact(record.failover)],
    ...must_deny.map((check): Fact => ['Must deny', denialFact(check)]),
    ...(service
      ? [['Service', `${loadFact(service.fault)} (baseline: ${loadFact(service.baseline)})`] satisfies Fact]
      : []),
  ];
  return [...(record.restore_confirmed === null ? [] : signals), ['Restored', restoredFact(record)]];
}
